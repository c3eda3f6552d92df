"""Evidence from errors inside a dependency: the commits that move its pin, patch it or change its flags."""

import re
from collections import defaultdict

from bot.suspects.changes import Change, Diffs
from bot.suspects.clues import Clues
from bot.suspects.evidence import Family, Scoreboard
from bot.suspects.places import Paths

_RECIPE = re.compile(r"(?:^|/)third_party/(?!tsl/third_party/)(.+)/[^/]*(?:\.bzl|\.patch|\.tpl|\.BUILD|BUILD\.bazel)$")
_PIN_FILE = re.compile(r"(?:^|/)(?:workspace\d?\.bzl|revision\.bzl|repo\.bzl|WORKSPACE|MODULE\.bazel)$")
_SETTINGS = re.compile(r"\.bazelrc$|^(?:\.bazelversion|WORKSPACE|MODULE\.bazel|workspace\d\.bzl)$|/crosstool/")
_XLA_UPDATE = re.compile(r"\b(?:open)?xla[ _-](?:pin|dependency|commit|hash)\b", re.IGNORECASE)
_FILLERS = {"com", "org", "google", "github", "archive", "project", "raw", "local", "config", "rules", "py", "common"}
_OWN_NAMES = {"xla", "tsl"}
_HOSTED_IN = {"mlir": "llvm", "abseil": "absl"}


def is_recipe(path: str) -> bool:
    """Whether a path says how a dependency is fetched, patched or built."""
    return bool(_RECIPE.search(path))


def moves_xla(change: Change) -> bool:
    """Whether a consumer's commit changes which XLA it builds."""
    if any((recipe := _RECIPE.search(path)) and recipe[1] == "xla" for path in change.paths):
        return True
    return any(map(_PIN_FILE.search, change.paths)) and bool(_XLA_UPDATE.search(change.title))


def _words(name: str) -> set[str]:
    words = set(re.findall(r"[a-z][a-z\d]+", name.lower())) - _FILLERS - _OWN_NAMES
    return {_HOSTED_IN.get(word, word) for word in words}


def _involved(clues: Clues) -> dict[str, float]:
    """The words that name a dependency in the error, each weighted by how surely the error lies in it."""
    failure = clues.failure
    named = [(file.dependency, file.weight) for file in clues.files if file.dependency]
    named += [(name, 0.5) for name in re.findall(r"@([\w.-]+)//", failure.message)]
    named += [(name, 0.3) for name in re.findall(r"\b(\w+)::", failure.error) if name != "absl"]
    named += [(name, 2.0) for name in re.findall(r"\b(LLVM) ERROR: ", failure.error)]
    if failure.kind == "patch":
        named += [(file.path.rpartition("/")[0].rpartition("third_party/")[2], 1.0) for file in clues.files[:1]]
    weights: dict[str, float] = defaultdict(float)
    for name, weight in named:
        for word in _words(name):
            weights[word] = max(weights[word], weight)
    return weights


def add_build_settings(evidence: Scoreboard, paths: Paths, clues: Clues) -> None:
    """Suspect changes of flags and toolchains, where code that did not change has stopped compiling."""
    failure = clues.failure
    foreign = any(_words(file.dependency or "") or file.path.startswith("/usr/") for file in clues.files[:1])
    if failure.kind == "compile" and (foreign or "[-Werror" in failure.error):
        cause = "lies outside this repository" if foreign else "is a warning made fatal"
        fits = {
            change.sha: (1.0, f"changes the build settings in {path}, and the error {cause}")
            for path, changes in paths.changes.items()
            if _SETTINGS.search(path)
            for change in changes
        }
        evidence.add(Family.FILE, 0.5, fits)


def _lasting_patches(paths: Paths, word: str) -> dict[str, tuple[float, str]]:
    """The commits after which one end of the range has a patch of this dependency and the other has not."""
    fits = {}
    for path, changes in paths.changes.items():
        if path.endswith(".patch") and (recipe := _RECIPE.search(path)) and word in _words(recipe[1]):
            events = [change for change in changes if change.paths[path] in "AD" and not change.moves(path)]
            if len(events) % 2:
                verb = "adds" if events[-1].paths[path] == "A" else "removes"
                fits[events[-1].sha] = (1.0, f"{verb} the patch {path}, and the error involves {word}")
    return fits


def add_dependencies(
    evidence: Scoreboard, paths: Paths, clues: Clues, diffs: Diffs | None = None, fixing: bool = False
) -> None:
    """Suspect the commits that move or patch a dependency that the error involves."""
    for word, weight in _involved(clues).items():
        fits = {
            sha: (1.0, f"moves the pin of {name} in {path}, and the error involves {word}")
            for sha, projects in (diffs.fetched if diffs else {}).items()
            for name, path in projects.items()
            if word in _words(name)
        }
        for path, changes in paths.changes.items():
            recipe, pins = _RECIPE.search(path), bool(_PIN_FILE.search(path))
            in_folder = bool(recipe and word in _words(recipe[1]))
            for change in changes if in_folder or pins else ():
                if in_folder or word in _words(change.title):
                    fit = (1.0 if pins and in_folder else 0.4, f"changes {path}, and the error involves {word}")
                    fits[change.sha] = max(fits.get(change.sha, fit), fit)
        evidence.add(Family.FILE, weight, fits)
        # A pin may move daily, but a patch seldom comes or goes, and each is there to mend something.
        evidence.add(Family.FILE, 2 * weight, _lasting_patches(paths, word))
        if fixing:
            # A fault in a dependency is mended there, and arrives with a newer version.
            evidence.add(Family.FILE, 3 * weight, {sha: fit for sha, fit in fits.items() if fit[0] == 1})
