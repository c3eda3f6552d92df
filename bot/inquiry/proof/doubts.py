"""An answer that names nothing also rests on failures, and one failure may be an accident."""

from dataclasses import replace

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import ask_again
from bot.inquiry.evidence.judge import judge
from bot.inquiry.hunting.boundary import Boundary


def check_doubtful(boundary: Boundary) -> None:
    """Try again the few failures that keep a hunt from ending at a step."""
    track = boundary.track
    subjects = [track.best(position)[0] for position in _doubtful(boundary)]
    as_asked = track.line.subjects(track.end)[0]
    if boundary.kind == "not_reproduced" and boundary.bad and boundary.bad.subject != as_asked:
        # Another tree stood in at the bad end, as the head's failed another way.
        subjects.append(as_asked)
    for subject in subjects:
        built = [trial for trial in track.case.trials_of(subject) if trial.result and not trial.rerun]
        if built and sum(judge([trial], track.target).trial is not None for trial in built) < 2:
            raise ask_again(track.case, track.target, subject, "Checking a failure again", after=built[0])


def _doubtful(boundary: Boundary) -> list[int]:
    """A good end that fails; or the edges of the other failures that hide the step, and the target itself."""
    track = boundary.track
    if boundary.step:
        return []
    seen = {position: track.best(position)[1] for position in track.visited}
    failing = [position for position, found in seen.items() if found.failures]
    if boundary.kind in ("already_broken", "flaky"):
        return failing[:1]
    low = max((position for position, found in seen.items() if found.passes), default=-1)
    high = track.end + 1
    if boundary.positions and boundary.good and boundary.bad and (boundary.bad.failures or track.target.worse):
        low, high = boundary.positions[0] - 1, boundary.positions[-1]
        if not boundary.good.passes:
            low -= 1  # A good end that failed another way is in the way too.
    blocking = []
    for position, found in seen.items():
        built = any(trial.built for trial in track.case.trials_of(track.best(position)[0]))
        if built and low < position < high and found.failure and not found.conclusive:
            blocking.append(position)
    # With no log, it is the last failure that says what is sought.
    defining = failing[-1:] if len(failing) == 1 or track.case.request.target is None else []
    return [*defining, *blocking[:1], *blocking[-1:]]


def replay_one_trial(case: Case) -> None:
    """After an interruption, first make the last finished trial again, in case a script was edited meanwhile."""
    count = case.bisection.resumed_after
    finished = [t for t in case.trials[:count] if t.result and t.result.build and not t.result.trouble]
    if finished and not any(trial.result and not trial.result.trouble for trial in case.trials[count:]):
        last = finished[-1]
        target = replace(case.target(None, last.subject.dependency), scope=last.scope)
        raise ask_again(case, target, last.subject, "Checking that the commands still give the same result")
