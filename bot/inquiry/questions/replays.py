"""Which of the programs that the test gives XLA is at fault? One trial captures them, replays them, and reduces it."""

from collections.abc import Sequence

from bot.inquiry.dispatch.ask import sample
from bot.inquiry.hunting.mixing import installed_in
from bot.inquiry.hunting.shelf import Shelf
from bot.record.history import Replay
from bot.record.triage import Switch, Triage
from workers.trial import Replayed

# A shell reports a death by a signal with an exit code above this.
_SIGNALS = 128


def replay(shelf: Shelf, triage: Triage, switches: Sequence[Switch] = (), cure: Switch | None = None) -> Replayed:
    """Compare the bad release with the good one, or else with itself under a `cure`."""
    case, failure = shelf.case, triage.failure
    assert triage.failing
    reference = installed_in(case, shelf.subject(triage.releases.good)) if triage.releases and not cure else None
    failing = shelf.subject(triage.failing)
    if not (reference or cure) or triage.side == "jax" or not triage.backend:
        return Replayed()
    runs = [run for run in case.runs_of(failing) if run.exit_code]
    asked = Replay(
        reference=reference,
        flags=(cure and cure.flag) or "",
        switches=tuple(switch.flag for switch in switches if switch.flag),
        error=failure.error if failure else "",
        crashed=bool(failure and failure.kind == "crash" and runs and runs[0].exit_code > _SIGNALS),
        timed=triage.only_timed,
        is_xla=triage.side == "xla" or cure is not None,
    )
    subject = failing.but(replay=asked)
    sample(case, [subject], shelf.target, 1, "Replaying the test's programs")
    results = (trial.result.replayed for trial in case.trials if trial.subject == subject and trial.result)
    return next(filter(None, results), Replayed())


def with_replayed(triage: Triage, replayed: Replayed) -> Triage:
    """A crash in replay, or a fault whose cure also cures the test, is the test's own failure in XLA alone."""
    flags = {switch.flag for switch in triage.switches if switch.flag}
    # With no cure on either side, it is enough that XLA is known to be at fault.
    is_alike = not flags.isdisjoint(replayed.cures) if flags or replayed.cures else triage.side == "xla"
    if replayed.fault is None and replayed.not_replayed:
        return triage.noting(f"A program could not be replayed, as {' or '.join(replayed.not_replayed)}.")
    if not (replayed.reproducer and (replayed.fault == "crash" or is_alike or not triage.releases)):
        return triage
    is_jax = triage.package == "jax" and triage.releases
    return triage.but(reproducer=replayed.reproducer, side="xla" if is_jax else triage.side)
