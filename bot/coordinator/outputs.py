"""Judge a test run by what it printed, for `--fail-on` and `--same-output`."""

from itertools import zip_longest

from bot.record.bisection import Bisection, Trial
from bot.record.history import Subject
from workers.config.text import shorten
from workers.diagnosis import Diagnosis, Failure
from workers.trial import SKIP_EXIT_CODE, Output, StepResult

_QUOTED = 120
_MATCHES, _DIFFERS = "the output matches --fail-on", "the output differs from the good end's"
# A line that has a value of its own in so many subjects is taken to name the build, as a version does.
_ENOUGH_SUBJECTS = 3


def judge_outputs(bisection: Bisection) -> None:
    """Have each run with the wrong output fail, whatever its exit code. A new run may change what is wrong."""
    if not (bisection.request.fail_on or bisection.request.same_output):
        return
    outputs = _outputs(bisection) if bisection.request.same_output else {}
    ignored = _lines_to_ignore(outputs)
    for trial in bisection.trials:
        if trial.result and trial.runs:
            runs = (_judged(run, trial, outputs, ignored) for run in trial.runs)
            trial.result = trial.result.but(runs=tuple(runs))


def _outputs(bisection: Bisection) -> dict[Subject, Output]:
    """That of each subject's first run that exited 0. The good end's is the first, as nothing else runs until then."""
    outputs: dict[Subject, Output] = {}
    for trial in bisection.trials:
        for run in () if trial.distrusted or trial.subject.is_switched else trial.runs:
            if run.output and _exited_0(run):
                outputs.setdefault(trial.subject, run.output)
    return outputs


def _exited_0(run: StepResult) -> bool:
    return not run.exit_code or bool(run.diagnosis and run.diagnosis.key.message == _DIFFERS)


def _lines_to_ignore(outputs: dict[Subject, Output]) -> set[int]:
    """Those that differ between all subjects, unless they are all that ever differs."""
    columns = [set(column) for column in zip_longest(*(output.lines for output in outputs.values()))]
    differing = {number for number, column in enumerate(columns) if len(column) > 1}
    always = {number for number in differing if len(columns[number]) == len(outputs) >= _ENOUGH_SUBJECTS}
    return always if always != differing else set()


def _judged(run: StepResult, trial: Trial, outputs: dict[Subject, Output], ignored: set[int]) -> StepResult:
    if run.matched is not None and run.exit_code != SKIP_EXIT_CODE:
        return _failed(run, _MATCHES, run.matched or "The output has an empty line")
    if not (run.output and outputs and _exited_0(run)):
        return run
    good, expected = next(iter(outputs.items()))
    if difference := _difference(
        expected, run.output, ignored if trial.subject != good else set(), good, trial.subject
    ):
        return _failed(run, _DIFFERS, difference)
    return run.but(exit_code=0, diagnosis=None)


def _failed(run: StepResult, message: str, error: str) -> StepResult:
    """All such failures are the same one, since a wrong number may be wrong differently from commit to commit."""
    failure = Failure(kind="test", error=error, signature=message, message=message)
    return run.but(exit_code=run.exit_code or 1, diagnosis=Diagnosis(failures=(failure,)), untested=None)


def _difference(expected: Output, seen: Output, ignored: set[int], good: Subject, subject: Subject) -> str | None:
    if expected.digest == seen.digest:
        return None
    texts = list(zip_longest(expected.start.split("\n"), seen.start.split("\n"), fillvalue=""))
    differing = [at for at, (ours, theirs) in enumerate(zip_longest(expected.lines, seen.lines)) if ours != theirs]
    for number in differing:
        before, after = texts[number] if number < len(texts) else ("", "")
        if number in ignored or (before != after and _as_of(good, subject, before) == after):
            continue
        if before != after:
            return f"Line {number + 1} of the output is {shorten(after, _QUOTED)!r}, not {shorten(before, _QUOTED)!r}"
        return "The output differs from the good end's after its first lines"
    return None if differing else "The output differs from the good end's"


def _as_of(good: Subject, subject: Subject, line: str) -> str:
    """A line of the good end's, with the other subject's version or commit in place of its own."""
    if good.prebuilt and subject.prebuilt:
        # A bare number may be a result that only looks like the version.
        is_named = any(map(str.isalpha, line)) or good.prebuilt.version.count(".") > 1
        return line.replace(good.prebuilt.version, subject.prebuilt.version) if is_named else line
    return line.replace(good.xla, subject.xla) if good.xla else line
