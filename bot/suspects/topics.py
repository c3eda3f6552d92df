"""Evidence from subject matter: rare words that an error shares with a commit's title and file names."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from posixpath import basename

from bot.suspects.changes import Change
from bot.suspects.clues import Clues
from bot.suspects.evidence import Family, Scoreboard

_WORD = re.compile(r"[A-Z]{2,}+(?![a-z])|[A-Z]?[a-z]{2,}|[A-Z]+(?=[A-Z][a-z])")
_PLAIN = frozenset(
    _WORD.findall(
        "the and for not with from this that was are has have but when which while into than then all any can cannot"
        " could should must does did been only more some something went wrong bad got get set use used using out too"
        " error fail failed failure fatal check ret test build message exit code value result expected actual found"
        " assert assertion runtime internal invalid argument unimplemented exception true false none null status"
        " missing header undeclared undefined symbol member named such target package call type function file line"
        " commit change fix add remove update broken timed signal xla std absl const int"
    )
)
_MOST_PATHS = 12


def words_of(text: str) -> set[str]:
    """The telling words of a text or an identifier, in lower case and without a plural's s."""
    words = (word.lower() for word in _WORD.findall(text))
    return {word.removesuffix("s") for word in words if len(word) > 2 and word not in _PLAIN} - _PLAIN


def _subject_of(change: Change) -> set[str]:
    names = [basename(path).partition(".")[0] for path in change.paths] if len(change.paths) <= _MOST_PATHS else []
    return words_of(" ".join([change.title, *names]))


def add_topics(evidence: Scoreboard, changes: Sequence[Change], clues: Clues) -> None:
    """Suspect the commits whose titles and file names share rare words with the error."""
    failure = clues.failure
    if failure.kind in ("perf", "infra", "fetch"):
        return
    names = [basename(named.path).partition(".")[0] for named in clues.files[:2]]
    said = " ".join(failure.symbols) if failure.kind == "compile" else failure.message
    wanted = words_of(" ".join([said, failure.test or "", *names]))
    shared = {change.sha: wanted & _subject_of(change) for change in changes} if wanted else {}
    counts = Counter(word for words in shared.values() for word in words)
    # Scaled so that sharing two words that no other commit has scores about 1.
    rarity = {word: math.log(len(changes) / count) / (2 * math.log(len(changes) + 1)) for word, count in counts.items()}
    scores = {sha: sum(rarity[word] for word in sorted(words)) for sha, words in shared.items()}
    fits = {
        sha: (score**3, f"its title or file names share words with the error: {', '.join(sorted(shared[sha]))}")
        for sha, score in scores.items()
        if score > 0.15
    }
    evidence.add(Family.MESSAGE, 0.5, fits)
