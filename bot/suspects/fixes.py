"""Evidence that only a fix leaves: it reverts or cites the culprit, reworks its files, or quotes the error."""

import re

from bot.suspects.changes import Change, read_changes
from bot.suspects.clues import Clues, Sort
from bot.suspects.evidence import Family, Scoreboard
from bot.suspects.places import Paths, Span
from bot.suspects.reverts import claimed_reverts
from workers.diagnosis.signature import basename

_FIX_TITLE = re.compile(
    r"\b(?:fix\w*|unbreak|repair\w*|restore\w*|revert\w*|roll\w* ?back|workaround)\b", re.IGNORECASE
)
_MOST_PATHS = 40


def _cites(change: Change, culprit: Change) -> bool:
    if any(culprit.sha.startswith(sha) for sha in re.findall(r"\b[0-9a-f]{7,40}\b", change.message)):
        return True
    pull = re.match(r"PR #(\d+)", culprit.title)
    return bool(pull and re.search(rf"(?:#|/pull/){pull[1]}\b", change.message))


def add_culprit(evidence: Scoreboard, span: Span, paths: Paths, sha: str) -> None:
    """Suspect as the fix those commits that revert the culprit `sha`, cite it, or change its files."""
    [culprit] = read_changes(span.repository, "-1", sha)
    short = culprit.sha[:10]
    reverting = [c for c in span.changes if any(culprit.sha.startswith(named) for named in claimed_reverts(c.message))]
    evidence.add(Family.MESSAGE, 30.0, {c.sha: (1.0, f"reverts the culprit, {short}") for c in reverting[:1]})
    citing = (change for change in span.changes if change not in reverting and _cites(change, culprit))
    evidence.add(Family.MESSAGE, 5.0, {c.sha: (1.0, f"its message cites the culprit, {short}") for c in citing})
    for path in list(culprit.paths)[:_MOST_PATHS]:
        fits = {c.sha: (1.0, f"changes {path}, as the culprit did") for c in paths.changes.get(path, ())}
        evidence.add(Family.FILE, 0.6 / len(culprit.paths), fits)


def add_quotations(evidence: Scoreboard, span: Span, clues: Clues) -> None:
    """Suspect as the fix those commits whose messages quote a name, phrase or file of the error."""
    quotable = [
        (n.text, n.weight)
        for n in clues.needles
        if n.sort is Sort.PHRASE or not n.text.isalpha() or not n.text.islower()
    ]
    quotable += [(basename(named.path), named.weight / 2) for named in clues.files if "." in basename(named.path)]
    for text, weight in quotable:
        fits = {c.sha: (1.0, f'its message quotes "{text}"') for c in span.changes if text in c.message}
        evidence.add(Family.MESSAGE, 2 * weight, fits)


def favour_repairs(evidence: Scoreboard, span: Span) -> None:
    """Strengthen the suspects that are reverts, or whose titles speak of a fix."""
    for change in span.changes:
        if claimed_reverts(change.message):
            evidence.scale(change.sha, 3.0, "is a revert")
        elif _FIX_TITLE.search(change.title):
            evidence.scale(change.sha, 2.0, "its title speaks of a fix")
