"""Evidence from subject matter: rare words that an error shares with a commit's title and file names."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from posixpath import basename

from bot.suspects.changes import Change
from bot.suspects.clues import Clues
from bot.suspects.evidence import Family, Fits, Scoreboard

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
# Operations that nearly every program has.
_COMMON_OPCODES = {
    *("parameter", "constant", "tuple", "get-tuple-element", "call", "copy", "bitcast", "fusion", "custom-call"),
    *("add", "subtract", "multiply", "and", "or", "not", "compare", "select", "convert", "broadcast", "reshape"),
}
# Words of a switch's name that say nothing about its subject.
_SWITCH_WORDS = {"cpu", "gpu", "jax", "hlo", "enable", "disable", "experimental", "unsupported", "allow", "level"}


def words_of(text: str) -> set[str]:
    """The telling words of a text or an identifier, in lower case and without a plural's s."""
    words = (word.lower() for word in _WORD.findall(text))
    return {word.removesuffix("s") for word in words if len(word) > 2 and word not in _PLAIN} - _PLAIN


def _subject_of(change: Change) -> set[str]:
    names = [basename(path).partition(".")[0] for path in change.paths] if len(change.paths) <= _MOST_PATHS else []
    return words_of(" ".join([change.title, *names]))


class Topics:
    """The words of each commit's title and file names."""

    def __init__(self, changes: Sequence[Change]) -> None:
        self._words = {change.sha: _subject_of(change) for change in changes}

    def sharing(self, wanted: set[str]) -> dict[str, tuple[float, str]]:
        """The commits that have some of these words, each with a score and the words.

        Sharing two words that no other commit has scores about 1.
        """
        shared = {sha: sorted(wanted & words) for sha, words in self._words.items() if wanted & words}
        counts, size = Counter(word for words in shared.values() for word in words), len(self._words)
        rarity = {word: math.log(size / count) / (2 * math.log(size + 1)) for word, count in counts.items()}
        return {sha: (sum(map(rarity.__getitem__, words)), ", ".join(words)) for sha, words in shared.items()}

    def about(self, text: str, what: str) -> Fits:
        """The commits that share the rarest words with a short name or hint. The best fit is 1."""
        scores = {sha: found for sha, found in self.sharing(words_of(text) - _SWITCH_WORDS).items() if found[0] > 0.05}
        best = max((score for score, _ in scores.values()), default=1)
        return {
            sha: ((score / best) ** 3, f"its title or file names have {words}, {what}")
            for sha, (score, words) in scores.items()
        }


def _add_error_words(evidence: Scoreboard, topics: Topics, clues: Clues) -> None:
    failure = clues.failure
    names = [basename(named.path).partition(".")[0] for named in clues.files[:2]]
    said = " ".join(failure.symbols) if failure.kind == "compile" else failure.message
    fits = {
        sha: (score**3, f"its title or file names share words with the error: {words}")
        for sha, (score, words) in topics.sharing(words_of(" ".join([said, failure.test or "", *names]))).items()
        if score > 0.15
    }
    evidence.add(Family.MESSAGE, 1.0, fits, vague=True)


def add_topics(evidence: Scoreboard, changes: Sequence[Change], clues: Clues) -> None:
    """Suspect the commits that share rare words with the error, a switch, an opcode or a hint."""
    topics = Topics(changes)
    if clues.failure.kind not in ("perf", "infra", "fetch"):
        _add_error_words(evidence, topics, clues)
    for switch in clues.switches:
        fits = topics.about(switch.name, f"as in {switch.name}; {switch.relation}")
        evidence.add(Family.MESSAGE, switch.weight, fits, vague=True)
    uncommon = {opcode: origin for opcode, origin in clues.opcodes.items() if opcode not in _COMMON_OPCODES}
    for opcode, origin in uncommon.items():
        fits = topics.about(opcode, origin if opcode.isalpha() else f"as in {opcode}, {origin}")
        evidence.add(Family.OPERATION, 1.5 / len(uncommon), fits, vague=True)
    for hint in clues.hints:
        evidence.add(Family.MESSAGE, 2.0, topics.about(hint, f'as in the hint "{hint[:60]}"'), vague=True)
        said = re.compile(rf"(?<![^\W_]){re.escape(hint)}(?![^\W_])", re.IGNORECASE)
        fits = {c.sha: (1.0, f'its message has the hint "{hint[:60]}"') for c in changes if said.search(c.message)}
        evidence.add(Family.MESSAGE, 1.0, fits, vague=True)
