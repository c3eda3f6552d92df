"""Log and history in, ranked commits out. A ranking only steers the search; it never decides."""

from bot.record.history import Ranking
from bot.suspects.reverts import reverts
from workers.diagnosis import Diagnosis
from workers.git.repository import Repository


def rank(repository: Repository, good: str, bad: str, diagnosis: Diagnosis) -> Ranking:
    size = len(repository.log(f"{good}..{bad}", "--"))
    return Ranking(prior=tuple(1 / size for _ in range(size)))


def rank_fixes(
    repository: Repository, older: str, newer: str, diagnosis: Diagnosis, culprit: str | None = None
) -> Ranking:
    return rank(repository, older, newer, diagnosis)


__all__ = ["rank", "rank_fixes", "reverts"]
