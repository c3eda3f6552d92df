"""Tell a fault of the user's commands from a failure that is older than the range."""

from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import steps_of
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Halted
from bot.record.bisection import Progress
from bot.record.history import XLA, Subject
from bot.record.verdict import Verdict
from workers.diagnosis import Diagnosis, cannot_start

_IGNORED = (
    "The good end fails too, but as far as can be told the commands never looked at the XLA under trial, so they test "
    "the same thing at every commit. Have the build use `$XLA_DIR`, and the test use what the build made."
)


def require_command(track: Track) -> None:
    """Stop early if the command cannot start at either end. At the bad end alone, a commit may have removed it."""
    if _start_failure(track.case, track.best(track.end)[0]) and not track.case.request.is_nightly:
        track.visit(0, "Checking that the command exists")
        if diagnosis := _start_failure(track.case, track.best(0)[0]):
            raise _not_startable(track.case, diagnosis)


def check_commands(case: Case, verdict: Verdict) -> Verdict:
    """The verdict, unless the failure that it finds everywhere comes from the commands themselves."""
    side = verdict.good_side
    require_sound_machine(case, verdict)
    if not (side and side.failures and verdict.kind in ("already_broken", "cleared")) or verdict.cause:
        return verdict
    if diagnosis := _start_failure(case, side.subject):
        raise _not_startable(case, diagnosis)
    if any(trial.result and trial.result.ignored_xla for trial in case.by_subject[side.subject]):
        return verdict.but(kind="inconclusive", cause="commands", reason=_IGNORED, candidates=(), suspects=())
    return verdict


def require_sound_machine(case: Case, verdict: Verdict) -> None:
    """An error that looks like the machine's, and does not come and go with anything, is the machine's."""
    target = case.bisection.target
    if target and target.infrastructure and verdict.kind in ("already_broken", "flaky") and not verdict.proven_on:
        # Its failures say nothing of any commit, so the range is as wide as at the start.
        line = case.history.lines.get(XLA)
        whole = Progress(line=XLA, candidates=list(range(1, line.size + 1))) if line else Progress()
        raise Halted(whole, f"The machine failed, not the commit ({target.key.error[:300]}); repair it, then retry.")


def _start_failure(case: Case, subject: Subject) -> Diagnosis | None:
    steps = (step for trial in case.by_subject.get(subject, ()) if trial.result for _, step in steps_of(trial.result))
    return next(
        (step.diagnosis for step in steps if step.diagnosis and cannot_start(step.diagnosis, step.exit_code)), None
    )


def _not_startable(case: Case, diagnosis: Diagnosis) -> Halted:
    reason = (
        f"The command cannot be run at either end ({diagnosis.key.error[:200]}); "
        "it runs in a checkout of committed files, so correct its name or give its absolute path."
    )
    return case.halt(reason, setup_error=True)
