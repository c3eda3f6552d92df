"""Stored bisections of any size and state, for pages that real runs would take too long to reach."""

import hashlib

from bot.record.bisection import Bisection, Progress, Trial
from bot.record.history import History, Line, Ranking, Stretch, Subject, Suspect
from bot.record.request import Origin, Request
from bot.record.verdict import Evidence, Verdict
from workers.config.settings import Repo
from workers.diagnosis.model import Diagnosis, Failure
from workers.git.repository import Commit
from workers.trial import StepResult, TrialResult

UPSTREAM = "https://git.example.com/xla"
ERROR = "xla/tile.cc:3:5: error: 'Tile' was not declared in this scope"
NOON = 1_750_000_000


def sha(position):
    return hashlib.sha1(str(position).encode()).hexdigest()


def failure(text=ERROR):
    return Failure(kind="compile", error=text, signature="Tile", excerpt=text)


def trial(position, outcome, values=(), **result):
    diagnosis = Diagnosis(failures=(failure(),)) if outcome == "failed" else None
    build = StepResult(exit_code=int(outcome != "passed"), seconds=400, diagnosis=diagnosis)
    runs = tuple(StepResult(exit_code=0, seconds=1, value=value) for value in values)
    ending = {"finished": NOON + 400, "result": TrialResult(build=build, runs=runs, **result)}
    return Trial(
        id=f"t{position}",
        subject=Subject(xla=sha(position)),
        slot="builder-1",
        started=NOON,
        outcome=outcome,
        **({} if outcome == "running" else ending),
    )


def searching(name="b1", size=40, trials=(), candidates=None, text=None, newest_first=False):
    """`text` takes the place of every title, name, reason and error."""
    commits = [
        Commit(sha=sha(n), title=text or f"Change {n}", author=text or "Test Author", date="2025-06-15")
        for n in range(size + 1)
    ]
    suspects = tuple(Suspect(commit=sha(n), probability=0.3, reasons=(text or "edits tile.cc",)) for n in (1, size))
    line = Line(
        url=UPSTREAM,
        commits=commits,
        newest_first=newest_first,
        stretches=[Stretch(start=0, setups=(Subject(xla=sha(0)),))],
        ranking=Ranking(suspects=suspects, prior=(1 / size,) * size),
    )
    left = candidates or range(1, size + 1)
    belief = [1 / len(left) if position in left else 0 for position in range(1, size + 1)]
    return Bisection(
        id=name,
        request=Request(repo="acme/plugin", settings=Repo(), origin=Origin(kind="comment", thread=7, user=text)),
        created=NOON,
        history=History(lines={"xla": line}),
        target=Diagnosis(failures=(failure(text or ERROR),)),
        trials=list(trials),
        progress=Progress(activity="Searching", line="xla", candidates=list(left), belief=belief),
    )


def proven(name="b1", size=40, culprit=1, **options):
    trials = options.pop("trials", None) or [trial(culprit - 1, "passed"), trial(culprit, "failed")]
    bisection = searching(name, size, trials, [culprit], **options)
    line, target = bisection.history.lines["xla"], bisection.target.key

    def side(position, **counts):
        subject = Subject(xla=sha(position))
        return Evidence(commit=line.commits[position], subject=subject, trial=f"t{position}", **counts)

    bisection.finished = NOON + 1800
    bisection.verdict = Verdict(
        kind="fix" if line.newest_first else "culprit",
        url=UPSTREAM,
        commit=line.change_at(culprit),
        candidates=(line.change_at(culprit).sha,),
        failure=target,
        good_side=side(culprit - 1, passes=1),
        bad_side=side(culprit, failures=1, failure=target),
    )
    return bisection
