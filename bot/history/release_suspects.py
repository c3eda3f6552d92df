"""Rank the commits between two releases, in XLA and in the consumer."""

from bot.history.sources import Sources
from bot.record.history import CONSUMER, XLA
from bot.record.releases import ReleaseSource, ReleaseSuspect
from bot.record.triage import Side
from bot.suspects import RunClues, rank
from bot.suspects.backends import backend_in
from bot.suspects.places import is_shipped
from workers.diagnosis import Diagnosis
from workers.patches import touched_paths

# A patch is a deliberate change to the release's XLA, so a new one is likelier than most commits.
_CHANCE_OF_A_PATCH = 0.1
# XLA's share of the belief, by the side that a mixed run showed. jaxlib also has code from jax's own repository.
_XLA_SHARE = {"xla": 0.95, None: 0.6, "jax": 0.0}
_MOST_SUSPECTS = 30

Suspects = list[ReleaseSuspect]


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


def changed_patches(
    sources: Sources, good: ReleaseSource, bad: ReleaseSource, backend: str | None
) -> list[ReleaseSuspect]:
    """For each patch that only the bad release has, the consumer's commit that last wrote it.

    A patch that only the good release has was mostly picked from XLA, so the bad one has its change all the same.
    """
    suspects = []
    for key in bad.patches:
        patch = sources.history.patches[key]
        shipped = [path for path in touched_paths(patch) if is_shipped(path)]
        if key not in good.patches and any(not backend or backend_in(path) in (None, backend) for path in shipped):
            reasons = (f"wrote the XLA patch {patch.name}, which only the bad release has",)
            suspects += [
                ReleaseSuspect(repository=CONSUMER, commit=commit, probability=_CHANCE_OF_A_PATCH, reasons=reasons)
                for commit in sources.consumer.log("-1", bad.tree, "--", patch.name)
            ]
    return suspects


def as_one_list(
    in_xla: Suspects, in_consumer: Suspects, patches: Suspects, side: Side | None, *, may_be_xla: bool
) -> tuple[ReleaseSuspect, ...]:
    """Likeliest first, with each commit once and chances that add up to no more than one."""
    share = _XLA_SHARE[side] if may_be_xla else 0
    lists = (in_xla, share), (in_consumer, 1 - share), (patches, max(1, len(patches)) ** -0.5)
    weighed = [(suspect, suspect.probability * weight) for listed, weight in lists for suspect in listed]
    total, merged = max(1.0, sum(chance for _, chance in weighed)), dict[str, ReleaseSuspect]()
    for suspect, chance in weighed:
        known = merged.get(suspect.commit.sha, suspect.but(probability=0, reasons=()))
        reasons = (*suspect.reasons, *known.reasons)
        merged[suspect.commit.sha] = known.but(probability=known.probability + chance / total, reasons=reasons)
    return tuple(sorted(merged.values(), key=lambda suspect: -suspect.probability))[:_MOST_SUSPECTS]
