"""Judge a test run by what it printed, for `--fail-on` and `--same-output`."""

from itertools import zip_longest

from bot.record.bisection import Bisection
from workers.config.text import shorten
from workers.diagnosis import Diagnosis, Failure
from workers.trial import SKIP_EXIT_CODE, Output, StepResult, TrialResult

_QUOTED = 120


def judged(result: TrialResult, bisection: Bisection) -> TrialResult:
    """The result, in which each run with the wrong output has failed, whatever its exit code."""
    request = bisection.request
    if not (request.fail_on or request.same_output):
        return result
    expected = None
    if request.same_output:
        expected = expected_output(bisection) or next((run.output for run in result.runs if not run.exit_code), None)
    return result.but(runs=tuple(_judged_run(run, expected) for run in result.runs))


def expected_output(bisection: Bisection) -> Output | None:
    """That of the first run that passed. Nothing but the good end is run until there is one."""
    runs = (run for trial in bisection.trials if trial.result and not trial.distrusted for run in trial.result.runs)
    return next((run.output for run in runs if not run.exit_code), None)


def _judged_run(run: StepResult, expected: Output | None) -> StepResult:
    if run.matched is not None and run.exit_code != SKIP_EXIT_CODE:
        return _failed(run, "the output matches --fail-on", run.matched or "The output has an empty line")
    if run.output and expected and not run.exit_code and run.output.digest != expected.digest:
        return _failed(run, "the output differs from the good end's", _difference(expected, run.output))
    return run


def _failed(run: StepResult, message: str, error: str) -> StepResult:
    """All such failures are the same one, since a wrong number may be wrong differently from commit to commit."""
    failure = Failure(kind="test", error=error, signature=message, message=message)
    return run.but(exit_code=run.exit_code or 1, diagnosis=Diagnosis(failures=(failure,)), untested=None)


def _difference(expected: Output, seen: Output) -> str:
    pairs = zip_longest(expected.start.splitlines(), seen.start.splitlines(), fillvalue="")
    for number, (good, bad) in enumerate(pairs, 1):
        if good != bad:
            return f"Line {number} of the output is {shorten(bad, _QUOTED)!r}, not {shorten(good, _QUOTED)!r}"
    return "The output differs from the good end's after its first lines"
