"""Evidence from where an error is: the files that the log names, their companions, and the failing line."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from posixpath import basename, dirname

from bot.suspects.changes import Change
from bot.suspects.clues import Clues
from bot.suspects.evidence import Family, Scoreboard
from workers.config.grouping import grouped
from workers.diagnosis.matching import MISSING_HEADER
from workers.git.errors import skipping_unreadable
from workers.git.repository import Repository

_VERBS = {"A": "adds", "D": "removes or moves"}
_COMMON_NAME = re.compile(r"BUILD.*|WORKSPACE.*|workspace\d?\.bzl|__init__\.py|CMakeLists\.txt|main\.\w+|utils?\.\w+")
_UNSHIPPED = re.compile(r"(?:^|/)(?:\.github|build_tools|ci|docs|examples|benchmarks?|testlib|tools)/|_benchmark\.")
# From this `path_fit` on, a path is taken to be the one in the log. Two parts of their ends then agree.
SAME_FILE = 0.4
_MOVED = 0.1
_BLAMED_FILES = 3
_BLAMED_LINES = 20
_BLAME_ROW = re.compile(r"^([0-9a-f]{40}) \d+ (\d+)(?: \d+)?$", re.MULTILINE)


def path_fit(logged: str, path: str) -> float:
    """How surely a path in a log is this path of the repository, from 0 to 1, by how much of their ends agree."""
    first, second = logged.split("/")[::-1], path.split("/")[::-1]
    shared = next((i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), None)
    common = bool(_COMMON_NAME.fullmatch(first[0]))
    if shared is None:
        return 0.0 if common and min(len(first), len(second)) == 1 and logged != path else 1.0
    if shared == 0 or logged.startswith("/usr/"):
        return 0.0
    return (0.3 if shared > 2 else 0.0) if common else min(0.2 * shared, 0.8)


def stem(path: str) -> str:
    """A file's name without its ending, and without what marks a test."""
    return basename(path).partition(".")[0].removesuffix("_test").removeprefix("test_")


class Paths:
    """The range's changes, by path."""

    def __init__(self, changes: Sequence[Change], moves_matter: bool = True) -> None:
        """A file's move can break a build, but hardly a running program."""
        self.moves_matter = moves_matter
        self.changes: dict[str, list[Change]] = defaultdict(list)
        for change in changes:
            for path in change.paths:
                self.changes[path].append(change)
        self._by_stem = grouped(self.changes, stem)

    def matching(self, logged: str) -> dict[str, float]:
        """The changed paths that best fit a path in the log, each with its fit."""
        fits = {path: path_fit(logged, path) for path in self._by_stem.get(stem(logged), ())}
        best = max(fits.values(), default=0)
        return {path: fit for path, fit in fits.items() if fit == best > 0}

    def companions(self, logged: str) -> Iterator[str]:
        """The changed paths that go with a file: its header, source, test or template."""
        # A test's name often adds a word to its subject's.
        stems = [stem(logged), stem(logged).rpartition("_")[0]] if is_test(logged) else [stem(logged)]
        for path in (path for each in stems if each for path in self._by_stem.get(each, ())):
            name = basename(path)
            if name != basename(logged) and path_fit(f"{dirname(logged)}/{name}", path) >= SAME_FILE:
                yield path


def _breadth(change: Change) -> float:
    """A factor that weakens commits of over 30 files, since a sweep is less about each of them."""
    return float(min(1.0, 30 / len(change.paths)) ** 0.3)


def touching(paths: Paths, fits: dict[str, float], relation: str, decisive: str = "") -> dict[str, tuple[float, str]]:
    """The commits that change these paths. The kinds of change in `decisive`, as git's letters, count most."""
    found: dict[str, tuple[float, str]] = {}
    for path, fit in fits.items():
        for change in paths.changes[path]:
            status = change.paths[path]
            strength = fit * (4 if status in decisive else _breadth(change))
            reason = f"{_VERBS.get(status, 'changes')} {path}, {relation}"
            if change.moves(path) and not paths.moves_matter:
                strength, reason = fit * _MOVED * _breadth(change), f"moves {path}, {relation}"
            found[change.sha] = max(found.get(change.sha, (0.0, "")), (strength, reason))
    return found


def add_files(evidence: Scoreboard, paths: Paths, clues: Clues, fixing: bool) -> None:
    """Suspect the commits that change a file of the log, and more weakly its companions."""
    for named in clues.files:
        missing = clues.failure.message.startswith(MISSING_HEADER) and named is clues.files[0]
        decisive = "D" if missing != fixing else "A"
        fits = touching(paths, paths.matching(named.path), named.relation, decisive)
        lost = missing and any(strength > 1 for strength, _ in fits.values())
        evidence.add(Family.FILE, named.weight * (8.0 if lost else 2.4), fits)
        name = basename(named.path)
        companions = dict.fromkeys(paths.companions(named.path), 1.0)
        evidence.add(Family.FILE, named.weight * 0.25, touching(paths, companions, f"which goes with {name}"))


@dataclass(frozen=True)
class Span:
    """The range being ranked. With `fixing`, the search is for a fix, so the older end is the one that fails."""

    repository: Repository
    older: str
    newer: str
    changes: Sequence[Change]
    fixing: bool

    @property
    def failing(self) -> str:
        """The end at which the log's line numbers hold."""
        return self.older if self.fixing else self.newer


def _blame(span: Span, path: str, line: int) -> Iterator[tuple[str, int]]:
    """The commits that last wrote the lines around `line`, or for a fix those that first change them."""
    window = f"-L{max(1, line - _BLAMED_LINES)},{line + _BLAMED_LINES}"
    arguments = ["--porcelain", "--first-parent", "--no-textconv", "--ignore-revs-file=", window]
    arguments += ["--reverse"] * span.fixing + [f"{span.older}..{span.newer}", "--", path]
    shas = [change.sha for change in span.changes]
    # Looking forward, git names the last commit that still has the line.
    blamed = dict(zip([span.older, *shas] if span.fixing else shas, shas, strict=False))
    with skipping_unreadable():  # the file is gone, or shorter
        for sha, number in _BLAME_ROW.findall(span.repository.run("blame", *arguments)):
            if sha in blamed:
                yield blamed[sha], abs(int(number) - line)


def add_lines(evidence: Scoreboard, span: Span, paths: Paths, clues: Clues) -> None:
    """Suspect the commits that wrote the failing line or lines near it, by `git blame`."""
    located = [
        (named, path, named.line)
        for named in clues.files
        for path, fit in list(paths.matching(named.path).items())[:1]
        if named.line and fit >= SAME_FILE
    ]
    for named, path, line in located[:_BLAMED_FILES]:
        fits: dict[str, tuple[float, str]] = {}
        for sha, distance in _blame(span, path, line):
            where = f"within {distance} of " if distance else ""
            reason = f"{'changes' if span.fixing else 'wrote'} {'a line ' * bool(distance)}{where}line {line} of {path}"
            fits[sha] = max(fits.get(sha, (0.0, "")), (1 / (1 + distance / 2), reason))
        # Bazel gives the line at which a rule starts, not the one at fault.
        evidence.add(Family.LINE, named.weight * (2.0 if basename(path).startswith("BUILD") else 6.0), fits)


def is_test(path: str) -> bool:
    """Whether a path is a test or documentation, where a change seldom breaks a consumer."""
    return bool(re.search(r"(?:^|[/_:])tests?(?:[/_.]|$)|\.md$", path))


@lru_cache(maxsize=1 << 14)
def is_shipped(path: str) -> bool:
    """Whether a path may be part of what a consumer runs: not a test, a benchmark, a tool or a document."""
    return not is_test(path) and not _UNSHIPPED.search(path)
