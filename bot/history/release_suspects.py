"""Rank the commits between two releases, in XLA and in the consumer."""

from bot.history.sources import Sources
from bot.record.history import CONSUMER, XLA
from bot.record.releases import ReleaseSource, ReleaseSuspect
from bot.suspects import RunClues, rank
from workers.diagnosis import Diagnosis
from workers.git.repository import Repository

# A patch is a deliberate change to the release's XLA, so one that came or went is likelier than most commits.
_CHANCE_OF_A_PATCH = 0.1


def rank_xla(
    sources: Sources, good: ReleaseSource, bad: ReleaseSource, diagnosis: Diagnosis, clues: RunClues
) -> list[ReleaseSuspect]:
    xla = sources.open(sources.request.settings.upstream, good.xla, bad.xla)
    older, newer = (xla.resolve(each.xla, "The release's XLA pin") for each in (good, bad))
    return _ranked(XLA, xla, older, newer, diagnosis, clues)


def rank_consumer(
    sources: Sources, good: ReleaseSource, bad: ReleaseSource, diagnosis: Diagnosis, clues: RunClues
) -> list[ReleaseSuspect]:
    return _ranked(CONSUMER, sources.consumer, good.tree, bad.tree, diagnosis, clues)


def changed_patches(sources: Sources, good: ReleaseSource, bad: ReleaseSource) -> list[ReleaseSuspect]:
    """For each patch that only one of the two releases has, the consumer's commit that last wrote it."""
    suspects = []
    for own, other, words in ((bad, good, "the bad release has"), (good, bad, "only the good release has")):
        for key in (key for key in own.patches if key not in other.patches):
            name = sources.history.patches[key].name
            reasons = (f"wrote the XLA patch {name}, which {words}",)
            suspects += [
                ReleaseSuspect(repository=CONSUMER, commit=commit, probability=_CHANCE_OF_A_PATCH, reasons=reasons)
                for commit in sources.consumer.log("-1", own.tree, "--", name)
            ]
    return suspects


def _ranked(
    name: str, repository: Repository, good: str, bad: str, diagnosis: Diagnosis, clues: RunClues
) -> list[ReleaseSuspect]:
    """The good release may lie on a branch of its own, so the range starts where the two part."""
    start = repository.merge_base(good, bad)
    if start is None or start == bad:
        return []
    return [
        ReleaseSuspect(
            repository=name,
            commit=repository.describe(suspect.commit),
            probability=suspect.probability,
            reasons=suspect.reasons,
        )
        for suspect in rank(repository, start, bad, diagnosis, clues).suspects
    ]
