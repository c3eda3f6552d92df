"""Tell a fault of the user's commands from a failure that is older than the range."""

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import REPEAT_RUNS, sample
from bot.inquiry.evidence.judge import Target
from bot.inquiry.hunting.track import Track
from bot.inquiry.signals import Halted
from bot.record.bisection import Progress
from bot.record.history import XLA, Subject
from bot.record.verdict import Verdict
from workers.config.errors import UserError
from workers.diagnosis import cannot_start

_IGNORED = (
    "The good end fails too, but as far as can be told the commands never looked at the XLA under trial, so they test "
    "the same thing at every commit. Have the build use `$XLA_DIR`, and the test use what the build made."
)


def require_command(track: Track) -> None:
    """Stop early if the command cannot start at either end. At the bad end alone, a commit may have removed it."""
    if start_failure(track.case, track.best(track.end)[0]) and not track.case.request.is_nightly:
        track.visit(0, "Checking that the command exists")
        _require_start(track.case, track.best(0)[0])


def check_commands(case: Case, verdict: Verdict) -> Verdict:
    """The verdict, unless the failure that it finds everywhere comes from the commands themselves."""
    side = verdict.good_side
    require_sound_machine(case, verdict)
    if not (side and side.failures and verdict.kind in ("already_broken", "cleared")) or verdict.cause:
        return verdict
    _require_start(case, side.subject)
    if any(result.ignored_xla for result in case.results_of(side.subject)):
        return verdict.but(kind="inconclusive", cause="commands", reason=_IGNORED, candidates=(), suspects=())
    return verdict


def require_sound_machine(case: Case, verdict: Verdict) -> None:
    """An error that looks like the machine's, and does not come and go with anything, is the machine's."""
    target = case.bisection.target
    if target and target.infrastructure and verdict.kind in ("already_broken", "flaky") and not verdict.proven_on:
        # Its failures say nothing of any commit, so the range is as wide as at the start.
        line = case.history.lines.get(XLA)
        whole = Progress(line=XLA, candidates=list(range(1, line.size + 1))) if line else Progress()
        reason = f"The machine failed, not the commit ({target.key.error[:300]}); repair it, then retry."
        raise Halted(reason, progress=whole)


def start_failure(case: Case, subject: Subject) -> str | None:
    """The error of a command that did not even start."""
    failed = ((step.diagnosis, step.exit_code) for trial in case.trials_of(subject) for _, step in trial.steps)
    return next((log.key.error[:200] for log, code in failed if log and cannot_start(log, code)), None)


def _require_start(case: Case, subject: Subject) -> None:
    if error := start_failure(case, subject):
        remedy = "it runs in a checkout of committed files, so correct its name or give its absolute path"
        raise UserError(f"The command cannot be run at either end ({error}); {remedy}.")


def learn_output(case: Case, good: Subject | None) -> None:
    """For `--same-output`: run the good end first, and make sure that its output can be compared at all."""
    if not case.request.same_output:
        return
    if good is None:
        raise UserError("--same-output compares with the good end's output; give --good.")
    [seen] = sample(case, [good], Target(has_test=True, step="test"), REPEAT_RUNS, "Taking the good end's output")
    runs = case.runs_of(good)[:REPEAT_RUNS]
    if not any(run.output and not run.exit_code for run in runs):
        how = f"fails ({seen.failure.error[:200]})" if seen.failure else "is skipped"
        raise UserError(f"The good end {how}, so it has no output to compare with; give another.")
    if differing := next((run.diagnosis for run in runs if run.diagnosis), None):
        remedy = "have the test print nothing that varies, or use --fail-on"
        raise UserError(f"Two runs of the good end differ ({differing.key.error}); {remedy}.")
