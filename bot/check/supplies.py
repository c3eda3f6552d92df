"""What XLA needs from the consumer: repositories that the consumer supplies, and dependencies that both pin."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bot.check.build_files import BUILD_FILES, declared, rule_named
from bot.check.labels import Loaded, Target
from bot.check.model import Kind
from bot.check.need import Need, Use
from bot.check.timeline import Timeline
from bot.check.uses import Consumer
from workers.git.snapshot import Snapshot
from workers.patches import touched_paths
from workers.pins.archives import origin_of
from workers.pins.bazel import holder_of
from workers.pins.dependencies import dependency_pins
from workers.pins.model import DependencyPin
from workers.pins.starlark import BazelFiles, is_starlark, parse
from workers.pins.urls import is_hash

_LOAD = re.compile(r'^load\(\s*"([^"]+)"', re.MULTILINE)
_LABEL = re.compile(r'"((?:@[\w.-]+)?//[\w./+-]*)[:"]')
# A macro that makes a label of a repository's name fails as its package loads, whatever is being built.
_NAMES_A_REPOSITORY = re.compile(r'\w*repo_name\("([\w.-]+)"\)|\bLabel\("@([\w.-]+)(?://|")')
_RUNS_XLAS_WORKSPACE = re.compile(r'xla//:workspace\d\.bzl|bazel_dep\(\s*name = "xla"')
_ALWAYS_THERE = {"bazel_tools", "local_config_platform", "xla", "local_xla", "tsl", "local_tsl"}


@dataclass(frozen=True)
class Unasked(Need):
    """XLA does not ask for something that the consumer lacks. It is met until `holder` has the words."""

    wanted: str
    holder: str
    words: str
    lack: str
    kind: Kind = "repository"

    @property
    def name(self) -> str:
        return self.wanted

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.holder,)

    def is_met(self, timeline: Timeline, position: int) -> bool:
        return self.words not in timeline.text(self.holder, position)

    def fate(self, timeline: Timeline, position: int, lost: int | None, replacement: Need | None) -> str:
        return self.lack


def _is_bazel(path: str) -> bool:
    return path.endswith(".bzl") or posixpath.basename(path) in BUILD_FILES


class Supplies:
    def __init__(self, consumer: Consumer, timeline: Timeline) -> None:
        self._consumer, self._timeline = consumer, timeline
        snapshot = consumer.snapshot
        snapshot.fetch(paths := [path for path in snapshot.entries if is_starlark(path)])
        self._texts = {path: snapshot.text(path) for path in paths if path not in snapshot.oversized}

    def repositories(self, pin_file: str) -> Iterator[Use]:
        """What the files of XLA that the consumer reaches newly load or name, and the consumer does not supply."""
        timeline, end = self._timeline, self._timeline.last
        changed = {path for at in range(1, end + 1) for path in timeline.changed_at(at) if _is_bazel(path)}
        patched = {path for patch in self._consumer.patches for path in touched_paths(patch)}
        removed = b"\n".join(re.findall(rb"^-.*", b"\n".join(it.content for it in self._consumer.patches), re.M))
        for holder in sorted(changed):
            for label, words in _asked_in(timeline.text(holder, end)).items():
                if words in timeline.text(holder, 0) or (holder in patched and words.encode() in removed):
                    continue
                if (lack := self._lack(label, pin_file)) and holder in self._reached:
                    file, line, what = lack
                    need = Unasked(label, holder, words, f"is now needed by `{holder}`, and {what}")
                    yield Use(need, label, file, line, certain=self._reached[holder])

    def _lack(self, label: str, pin_file: str) -> tuple[str, int, str] | None:
        """Where the consumer would have to supply it, and what is wrong there."""
        repository, _, inside = label.removeprefix("@").partition("//")
        path = inside.replace(":", "/").lstrip("/")
        if stand_in := self._stand_ins.get(repository):
            file, line, texts = stand_in
            folders = (text for text in texts if text in self._consumer.snapshot.entries)
            has_it = path in texts or any(f"{folder}/{path}" in self._consumer.snapshot.entries for folder in folders)
            return None if has_it or not path else (file, line, "the consumer's stand-in lacks it")
        # A target in a BUILD file's text may have the same name, but it lies deeper than a rule in a function.
        defined = re.compile(
            rf'(?:^ {{0,8}}name = |\(name = |_name = |\(|use_repo\([^)]*)"{re.escape(repository)}"', re.M
        )
        if repository in _ALWAYS_THERE or self._has_all_of_xlas or defined.search(self._definitions):
            return None
        return pin_file, 1, "the consumer defines no such repository"

    @cached_property
    def _has_all_of_xlas(self) -> bool:
        """Whether XLA defines its own repositories, or is not built from the consumer's workspace at all."""
        return not self._entries or any(map(_RUNS_XLAS_WORKSPACE.search, self._texts.values()))

    @cached_property
    def _definitions(self) -> str:
        """The text in which a repository that the consumer has is named: its own files, and XLA's that it loads."""
        loaded = (use.need.source.file for use in self._entries if isinstance(use.need, Loaded))
        return "\n".join([*self._texts.values(), *(self._timeline.text(it, self._timeline.last) for it in loaded)])

    @cached_property
    def _entries(self) -> list[Use]:
        return [use for use in self._consumer.uses if isinstance(use.need, Target | Loaded) and "@" in use.name]

    @cached_property
    def _stand_ins(self) -> dict[str, tuple[str, int, set[str]]]:
        """Repositories whose `files` or `path` the consumer writes out: the place, and all texts in that argument."""
        found = {}
        for path, text in self._texts.items():
            tree = parse(text) if re.search(r"\b(?:files = \{|path = )", text) else None
            for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)) if tree else ():
                given = {word.arg: word.value for word in call.keywords}
                name, content = given.get("name"), given.get("files") or given.get("path")
                if isinstance(name, ast.Constant) and isinstance(content, ast.Dict | ast.Constant):
                    texts = {str(node.value) for node in ast.walk(content) if isinstance(node, ast.Constant)}
                    if isinstance(content, ast.Dict) or content.value in self._consumer.snapshot.entries:
                        found[str(name.value)] = path, call.lineno, texts
        return found

    @cached_property
    def _reached(self) -> dict[str, bool]:
        """XLA's files that Bazel may load for the consumer at the new pin, and whether it surely does."""
        timeline, end, reached = self._timeline, self._timeline.last, dict[str, bool]()

        def load(path: str | None, surely: bool) -> None:
            if path and (path not in reached or surely > reached[path]):
                reached[path] = surely
                for label in _LOAD.findall(timeline.text(path, end)):
                    if source := Target.parse(label, posixpath.dirname(path)):
                        load(source.file, surely)

        waiting = []
        for use in self._entries:
            if isinstance(use.need, Target):
                load(timeline.first(use.need.builds, end), use.certain)
                waiting.append(use.need)
            else:
                load(use.need.paths[0], use.certain)
        seen = set(waiting)
        for target in waiting:
            load(build := timeline.first(target.builds, end), False)
            if build and target.target in declared(text := timeline.text(build, end)):
                rule = rule_named(text, target.target)
                labels = (Target.parse(label, target.package) for label in (*rule.deps, rule.actual or ""))
                waiting += (new := [label for label in labels if label and label not in seen])
                seen.update(new)
        # Macros add dependencies of their own.
        for path in [path for path in reached if path.endswith(".bzl")]:
            for label in _LABEL.findall(re.sub(r"^load\([^)]*\)", "", timeline.text(path, end), flags=re.MULTILINE)):
                if package := Target.parse(f"{label}:all", posixpath.dirname(path)):
                    load(timeline.first(package.builds, end), False)
        return reached

    def dependencies(self, base: Snapshot | None) -> Iterator[Use]:
        """The consumer's own pins that stay as they were in `base`, while XLA's pin of the same thing moves."""
        timeline, end = self._timeline, self._timeline.last
        changed = {path for at in range(1, end + 1) for path in timeline.changed_at(at)}
        if not (own := _own_pins(self._consumer.snapshot)):
            return
        before = _own_pins(base) if base else own
        pins = (dependency_pins(timeline.xla, timeline.commits[at], changed).values() for at in (0, end))
        old, new = ({_project_at(pin.url): pin for pin in each if pin.url} for each in pins)
        for name in sorted(own.keys() & before.keys() & old.keys() & new.keys() - self._stand_ins.keys()):
            (file, revision), was, now = own[name], old[name].revision, new[name].revision
            if was != now and before[name][1] == revision and not self._arrives_at(revision, name, new[name]):
                lack = f"stays at `{_short(revision)}`, while XLA moves its own from `{_short(was)}` to `{_short(now)}`"
                lines = self._consumer.snapshot.text(file).split("\n")
                line = next((number for number, text in enumerate(lines, 1) if revision in text), 1)
                yield Use(Unasked(name, new[name].file, now, lack, "dependency"), name, file, line, certain=False)

    def _arrives_at(self, revision: str, name: str, pin: DependencyPin) -> bool:
        """Whether XLA's new `pin` is the consumer's `revision`, though one may be a hash and the other a version."""
        if is_hash(revision) and pin.revision.startswith(revision):
            return True
        # XLA gives the version of a hash in a comment beside it, or in its own `bazel_dep`.
        timeline, paths = self._timeline, (pin.file, "MODULE.bazel")
        old, new = ({it for path in paths for it in timeline.text(path, at).split("\n")} for at in (0, timeline.last))
        lines = [line for line in new - old if pin.revision in line or f'"{name}"' in line]
        version = re.compile(rf"(?<![^\W_])(?<!\.)v?{re.escape(revision.removeprefix('v'))}(?!\w|\.\d)")
        return any(map(version.search, [pin.revision, *lines]))


def _short(revision: str) -> str:
    return revision[:12] if is_hash(revision) else revision


def _asked_in(text: str) -> dict[str, str]:
    """What a file needs from other repositories as it loads, each with the words that ask for it."""
    code = re.sub(r"(?m)^\s*#.*", "", text)
    loads = {label: f'"{label}"' for label in _LOAD.findall(code) if label.startswith("@")}
    return loads | {f"@{found[1] or found[2]}": found[0] for found in _NAMES_A_REPOSITORY.finditer(code)}


def _project_at(url: str) -> str:
    """Two pins are of one thing if they fetch it from repositories of one name, whatever Bazel calls them."""
    return posixpath.basename(url).lower()


def _own_pins(snapshot: Snapshot) -> dict[str, tuple[str, str]]:
    """The file and the revision of each repository that the consumer fetches itself."""
    files, pins = BazelFiles(snapshot), dict[str, tuple[str, str]]()
    snapshot.fetch(paths := [path for path in snapshot.entries if is_starlark(path)])
    for path in sorted(paths, key=lambda path: path.count("/")):
        if path not in snapshot.oversized and re.search(r"url|remote|bazel_dep", snapshot.text(path)):
            for call in files.module(path).calls:
                # Where XLA is a module too, Bazel takes the newer of two versions by itself.
                is_own_choice = call.function == "bazel_dep" and 'name = "xla"' not in snapshot.text(path)
                url, revision = origin_of(call)
                if url and revision:
                    pins.setdefault(_project_at(url), (holder_of(files, files.module(path), revision), revision))
                elif is_own_choice and call.text("version"):
                    pins.setdefault(call.text("name"), (path, call.text("version")))
    return pins
