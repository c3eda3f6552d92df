"""Rank the commits between two releases, in XLA and in the consumer."""

from bot.history.sources import Sources
from bot.record.history import CONSUMER, XLA
from bot.record.releases import ReleaseSource, ReleaseSuspect
from bot.suspects import RunClues, rank
from workers.diagnosis import Diagnosis

# A patch is a deliberate change to the release's XLA, so one that came or went is likelier than most commits.
_CHANCE_OF_A_PATCH = 0.1


def rank_between(
    sources: Sources, name: str, good: ReleaseSource, bad: ReleaseSource, diagnosis: Diagnosis, clues: RunClues
) -> list[ReleaseSuspect]:
    """`name` is XLA or CONSUMER. The good release may lie on a branch of its own, so this starts where the two part."""
    if name == XLA:
        repository = sources.open(sources.request.settings.upstream, good.xla, bad.xla)
        older, newer = (repository.resolve(each.xla, "The release's XLA pin") for each in (good, bad))
    else:
        repository, older, newer = sources.consumer, good.tree, bad.tree
    start = repository.merge_base(older, newer)
    if start is None or start == newer:
        return []
    return [
        ReleaseSuspect(
            repository=name,
            commit=repository.describe(suspect.commit),
            probability=suspect.probability,
            reasons=suspect.reasons,
        )
        for suspect in rank(repository, start, newer, diagnosis, clues).suspects
    ]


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
