"""What were the two releases built from, and which of the commits between them are suspects?"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bot.history.flag_defaults import flag_defaults
from bot.history.release_suspects import changed_patches, rank_between
from bot.history.releases import source_of
from bot.history.sources import Sources
from bot.inquiry.hunting.shelf import Shelf
from bot.inquiry.signals import Halted
from bot.record.history import CONSUMER, XLA
from bot.record.releases import ReleaseSource, ReleaseSuspect
from bot.record.triage import Triage
from bot.suspects import RunClues
from workers.diagnosis import Diagnosis, Failure
from workers.trial import Artifact

_MOST_SUSPECTS = 30
_SLOWER = Failure(kind="perf", error="The metric is worse", signature="metric")
# XLA's share of the belief, by the side that a mixed run showed. jaxlib also has code from jax's own repository.
_XLA_SHARE = {"xla": 0.95, None: 0.6, "jax": 0.0}


def source(shelf: Shelf, artifact: Artifact, *, good: bool = False) -> ReleaseSource:
    known, trials = shelf.case.history.releases.sources, shelf.case.by_subject.get(shelf.subject(artifact), ())
    installed = (trial.result.installed for trial in trials if trial.result and trial.result.installed)
    stamp = next((each.stamp for each in installed), None) if artifact.kind == "nightly" else None
    return shelf.case.need(
        f"the source of {artifact.name}",
        known.get(artifact.version),
        partial(source_of, artifact=artifact, good=good, stamp=stamp),
        partial(known.setdefault, artifact.version),
    )


def defaults_in_source(shelf: Shelf, artifact: Artifact) -> dict[str, str]:
    """Empty where the sources are not to be had."""
    known = shelf.case.history.releases.defaults
    with suppress(Halted):
        if (
            shelf.case.request.consumer
            and shelf.asked.reads_xla
            and shelf.name == (shelf.asked.name or "jax")
            and artifact.kind != "nightly"
        ):
            return shelf.case.need(
                f"XLA's flags in {artifact.name}",
                known.get(artifact.version),
                partial(flag_defaults, release=source(shelf, artifact)),
                partial(known.setdefault, artifact.version),
            )
    return {}


def find_sources(shelf: Shelf, triage: Triage) -> Triage:
    if (pair := triage.pair) is None:
        return triage
    if shelf.name != (shelf.asked.name or "jax"):
        return triage  # The clone is another package's.
    if shelf.case.request.consumer is None:
        return triage.noting(
            f"No commits are suspected, for lack of the sources; give clones of {triage.package} and of XLA "
            "as --consumer and --upstream."
        )
    return triage.but(sources=(source(shelf, pair.good, good=True), source(shelf, pair.bad)))


def with_suspects(shelf: Shelf, triage: Triage, clues: RunClues) -> Triage:
    """One list for both repositories. A ranking that cannot be made leaves the other standing."""
    if triage.sources is None:
        return triage
    (good, bad), known, notes = triage.sources, shelf.case.history.releases.suspects, []
    ranked = partial(
        rank_between, good=good, bad=bad, diagnosis=Diagnosis(failures=shelf.failures or (_SLOWER,)), clues=clues
    )

    def read(what: str, reader: Callable[[Sources], list[ReleaseSuspect]]) -> list[ReleaseSuspect]:
        key = f"{what} {good.tree} {bad.tree}"
        try:
            return shelf.case.need(what, known.get(key), reader, partial(known.setdefault, key))
        except Halted as halted:
            notes.append(halted.reason)
            return []

    in_xla, may_be_xla = [], triage.side != "jax" and good.xla != bad.xla
    if may_be_xla and shelf.asked.reads_xla:
        in_xla = read("the diffs of XLA", partial(ranked, name=XLA))
    elif may_be_xla:
        notes.append("XLA's commits are left out of the suspects; give a clone of XLA as --upstream.")
    in_consumer = read("the diffs of the consumer", partial(ranked, name=CONSUMER))
    patches = read("the patches of the releases", lambda sources: changed_patches(sources, good, bad, triage.backend))
    share = _XLA_SHARE[triage.side] if good.xla != bad.xla else 0
    weighed = [
        suspect.but(probability=suspect.probability * weight)
        for listed, weight in ((in_xla, share), (in_consumer, 1 - share), (patches, 1 / max(1, len(patches)) ** 0.5))
        for suspect in listed
    ]
    return triage.but(suspects=_merged(weighed)[:_MOST_SUSPECTS]).noting(*notes)


def _merged(suspects: list[ReleaseSuspect]) -> tuple[ReleaseSuspect, ...]:
    """Likeliest first, with each commit once and chances that add up to no more than one."""
    total, merged = max(1.0, sum(suspect.probability for suspect in suspects)), dict[str, ReleaseSuspect]()
    for suspect in suspects:
        known = merged.get(suspect.commit.sha, suspect.but(probability=0, reasons=()))
        chance = known.probability + suspect.probability / total
        merged[suspect.commit.sha] = known.but(probability=chance, reasons=(*suspect.reasons, *known.reasons))
    return tuple(sorted(merged.values(), key=lambda suspect: -suspect.probability))
