"""How likely each commit is to change what a program does, before any clue. An ordinary change of source is 1.

The factors follow how often XLA's commits of each sort are reverted; benchmarks/README.md has the rates.
"""

import re
from collections.abc import Mapping, Sequence

from bot.suspects.backends import backend_in
from bot.suspects.changes import Change
from bot.suspects.defaults import Flip
from bot.suspects.dependencies import is_recipe, moves_xla
from bot.suspects.evidence import Fits
from bot.suspects.places import is_shipped
from workers.config.grouping import grouped

_SOURCE = re.compile(r"\.(?:cc?|cpp|cu|cuh|h|hpp|inc|td|proto|py)$")
_PIPELINE = re.compile(r"_compiler\.cc$")
_TITLES = (
    (re.compile(r"^Automated Code Change"), 0.15),
    (re.compile(r"\b(?:NFC|no-op|clean ?up|typos?|rename|unused|comments?)\b", re.IGNORECASE), 0.4),
    (re.compile(r"\b(?:enable|by default|turn on|switch)\b", re.IGNORECASE), 2.5),
    (re.compile(r"\bfix", re.IGNORECASE), 0.5),
)
_NOT_SHIPPED, _NO_SOURCE, _XLA_PIN, _FLIP, _NEW_PIPELINE = 0.05, 0.2, 5.0, 6.0, 2.0
_ORDINARY_LINES, _MOST_LINES = 40, 1000
_SHARED_CODE, _OTHER_BACKEND = 0.25, 0.03


def _by_content(change: Change, lines: Mapping[str, int], backend: str | None) -> tuple[float, str]:
    shipped = [path for path in change.paths if is_shipped(path)]
    sources = {path: lines.get(path, 1) for path in shipped if _SOURCE.search(path) and not change.moves(path)}
    if sources:
        risk = (min(max(sum(sources.values()), 1), _MOST_LINES) / _ORDINARY_LINES) ** 0.3
        risk *= _NEW_PIPELINE if any(map(_PIPELINE.search, sources)) else 1
        named = max(sources, key=lambda path: (bool(backend) and backend_in(path) == backend, sources[path]))
        return risk, f"changes {named}" + (f" and {len(sources) - 1} more of the sources" if len(sources) > 1 else "")
    if recipe := next(filter(is_recipe, shipped), None):
        return 1.0, f"changes {recipe}"
    if shipped:
        return _NO_SOURCE, f"changes {shipped[0]}, but no line of source"
    return _NOT_SHIPPED, "changes only tests, tools or documents"


def _by_backend(change: Change, names: list[str], backend: str | None) -> float:
    """A factor for what a commit has to do with the failing backend, by the names of its files or flags."""
    touched = set(map(backend_in, names))
    if not backend or backend in touched or moves_xla(change):
        return 1.0
    foreign = (touched and None not in touched) or backend_in(change.title) not in (None, backend)
    return _OTHER_BACKEND if foreign else _SHARED_CODE


def _risk(change: Change, lines: Mapping[str, int], flips: list[Flip], backend: str | None) -> tuple[float, str]:
    if moves_xla(change):
        return _XLA_PIN, "moves the pin of XLA, or changes its patches"
    risk, reason = _by_content(change, lines, backend)
    risk *= next((factor for pattern, factor in _TITLES if pattern.search(change.title)), 1)
    names = [path for path in change.paths if is_shipped(path) and (_SOURCE.search(path) or is_recipe(path))]
    if flips:
        # One file has the flags of every backend, but a flag's name tells which one it is for.
        risk, reason, names = max(risk, _FLIP), str(flips[0]), [*names, *(flip.name for flip in flips)]
    if backend and backend in map(backend_in, names):
        reason += f"; {backend.upper()} is the failing backend"
    return risk * _by_backend(change, names, backend), reason


def risks_of(
    changes: Sequence[Change], lines: Mapping[str, Mapping[str, int]], flips: Sequence[Flip], backend: str | None
) -> Fits:
    """Each commit's risk, with what it changes in words. `lines` counts changed lines by commit and path."""
    relevant = (flip for flip in flips if not backend or backend_in(flip.name) in (None, backend))
    standing = grouped((flip for flip in relevant if flip.stands and flip.new), lambda flip: flip.sha)
    return {c.sha: _risk(c, lines.get(c.sha, {}), standing.get(c.sha, []), backend) for c in changes}


def backend_risks(changes: Sequence[Change], backend: str | None) -> Fits:
    """Risks by the backend alone, for a build or a fix: any sort of commit may break the one or be the other."""
    risks = {}
    for change in changes:
        own = next((path for path in change.paths if backend and backend_in(path) == backend), None)
        reason = f"changes {own}; {backend.upper()} is the failing backend" if own and backend else ""
        risks[change.sha] = _by_backend(change, list(change.paths), backend), reason
    return risks
