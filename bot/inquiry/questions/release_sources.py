"""What were the two releases built from, and which of the commits between them are suspects?"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bot.history.flag_defaults import flag_defaults
from bot.history.release_suspects import as_one_list, changed_patches, rank_between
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

_SLOWER = Failure(kind="perf", error="The metric is worse", signature="metric")


def source(shelf: Shelf, artifact: Artifact, *, good: bool = False) -> ReleaseSource:
    kept, results = shelf.case.history.releases.sources, shelf.case.results_of(shelf.subject(artifact))
    stamp = next((each.installed.stamp for each in results if each.installed and artifact.kind == "nightly"), None)
    read = partial(source_of, artifact=artifact, good=good, stamp=stamp)
    return shelf.case.need(f"the source of {artifact.name}", kept, artifact.version, read)


def defaults_in_source(shelf: Shelf, artifact: Artifact) -> dict[str, str]:
    """Empty where the sources are not to be had."""
    case, is_own = shelf.case, shelf.name == (shelf.asked.name or "jax")
    with suppress(Halted):
        if case.request.consumer and shelf.asked.reads_xla and is_own and artifact.kind != "nightly":
            read = partial(flag_defaults, release=source(shelf, artifact))
            return case.need(f"XLA's flags in {artifact.name}", case.history.releases.defaults, artifact.version, read)
    return {}


def find_sources(shelf: Shelf, triage: Triage) -> Triage:
    # The clone is that of the package that was asked about.
    if (pair := triage.pair) is None or shelf.name != (shelf.asked.name or "jax"):
        return triage
    if shelf.case.request.consumer is None:
        remedy = f"give clones of {triage.package} and of XLA as --consumer and --upstream"
        return triage.noting(f"No commits are suspected, for lack of the sources; {remedy}.")
    return triage.but(sources=(source(shelf, pair.good, good=True), source(shelf, pair.bad)))


def with_suspects(shelf: Shelf, triage: Triage, clues: RunClues) -> Triage:
    """One list for both repositories. A ranking that cannot be made leaves the other standing."""
    if triage.sources is None:
        return triage
    (good, bad), known, notes = triage.sources, shelf.case.history.releases.suspects, []
    diagnosis = Diagnosis(failures=shelf.target.failures or (_SLOWER,))
    ranked = partial(rank_between, good=good, bad=bad, diagnosis=diagnosis, clues=clues)

    def read(what: str, reader: Callable[[Sources], list[ReleaseSuspect]]) -> list[ReleaseSuspect]:
        try:
            return shelf.case.need(what, known, f"{what} {good.tree} {bad.tree}", reader)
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
    suspects = as_one_list(in_xla, in_consumer, patches, triage.side, may_be_xla=may_be_xla)
    return triage.but(suspects=suspects).noting(*notes)
