"""Is there a switch that cures the bad release today?"""

import math
import re

from bot.inquiry.dispatch.sampling import runs_of, sample
from bot.inquiry.hunting.shelf import Shelf
from bot.inquiry.questions.release_sources import defaults_in_source
from bot.inquiry.questions.switch_choice import breadth, candidates
from bot.record.history import Subject
from bot.record.triage import Programs, Switch, Triage
from workers.trial import Artifact, Survey

# A cure must pass so often that the release would do so this rarely by luck, and at least this many times.
_LUCK, _FEWEST_RUNS, _MOST_RUNS = 0.002, 3, 64
_ABOUT_TIME = re.compile(r"\b(?:\w*seconds?|secs?|[mnuµ]?s|elapsed|slow\w*|time[ds]?|took|latency|throughput)\b", re.I)
_NO_DUMPS = (
    "XLA wrote no dumps in the test, so no pass was tried. "
    "If the test sets `XLA_FLAGS`, have it add to that variable, or no flag reaches XLA either."
)


def find_switches(shelf: Shelf, triage: Triage) -> Triage:
    """Try each candidate in the first bad release, and keep those that pass again and again."""
    if triage.failing is None or triage.failure is None:
        return triage
    failure = triage.failure
    good, bad = surveys(shelf, triage)
    switches = candidates(good, bad, [*shelf.case.request.hints, failure.error])
    defaults = [switch for switch in switches if switch.kind == "default"]
    cures = [_tried_forward(shelf, triage, cure) for cure in _cures(shelf, triage.failing, defaults)]
    if any(cure.reproduces for cure in cures):
        # One default explains the failure both ways, and nothing narrower is to be had.
        switches = defaults
    cures += _cures(shelf, triage.failing, switches[len(defaults) :])
    programs = _programs(good, bad)
    return triage.but(
        switches=tuple(sorted(cures, key=breadth)),
        switches_tried=len(switches),
        only_timed=failure.kind in ("perf", "timeout") or bool(_ABOUT_TIME.search(failure.error)),
        backend=bad.backend,
        programs=programs,
    ).noting(*[_NO_DUMPS] * bool(bad.backend and not bad.modules and programs != "none"))


def _cures(shelf: Shelf, failing: Artifact, switches: list[Switch]) -> list[Switch]:
    subject, target = shelf.subject(failing), shelf.target
    left = {subject.but(variables=switch.variables): switch for switch in switches}
    for runs in _rounds(shelf, subject):
        sample(shelf.case, list(left), target, runs, "Trying switches" if runs == 1 else "Repeating the cures")
        left = {each: switch.but(passes=runs) for each, switch in left.items() if _passed_all(shelf, each, runs)}
    return list(left.values())


def surveys(shelf: Shelf, triage: Triage) -> tuple[Survey | None, Survey]:
    """Of the last good release, if there is one, and the first bad one."""
    assert triage.failing
    artifacts = [triage.failing, *([triage.releases.good] if triage.releases else [])]
    subjects = [shelf.subject(artifact).but(surveyed=True) for artifact in artifacts]
    sample(shelf.case, subjects[::-1], shelf.target, 1, "Looking at what XLA does in the test")
    bad, *good = (_survey(shelf, artifact, subject) for artifact, subject in zip(artifacts, subjects, strict=True))
    return next(iter(good), None), bad


def _survey(shelf: Shelf, artifact: Artifact, subject: Subject) -> Survey:
    """The source counts before what the binary lists, which is cut short and shows every list as empty."""
    results = (trial.result for trial in shelf.case.by_subject.get(subject, ()) if trial.result)
    survey = next((result.survey for result in results if result.survey), Survey())
    return survey.but(flags=survey.flags | defaults_in_source(shelf, artifact))


def _rounds(shelf: Shelf, subject: Subject) -> list[int]:
    """How many runs a candidate has had after each round. Most fail at once, so the rounds start small."""
    seen = shelf.case.seen(subject, shelf.target)
    if shelf.target.steady:
        return [1, _FEWEST_RUNS]
    passing = (seen.passes + 1) / (seen.passes + seen.failures + 2)
    # Rounded up to a power of two, so that a few more runs of the release do not change it.
    needed = min(max(math.log(_LUCK) / math.log(passing), _FEWEST_RUNS), _MOST_RUNS)
    return [2**power for power in range(math.ceil(math.log2(needed)) + 1)]


def _passed_all(shelf: Shelf, subject: Subject, runs: int) -> bool:
    return shelf.case.seen(subject, shelf.target).passes == len(runs_of(shelf.case, subject)) >= runs


def _tried_forward(shelf: Shelf, triage: Triage, switch: Switch) -> Switch:
    """If the new default breaks the good release too, the flaw is older and the default only exposed it."""
    if not (switch.forward and triage.releases):
        return switch
    subject = shelf.subject(triage.releases.good).but(variables=switch.forward)
    runs = _FEWEST_RUNS - 1 if shelf.target.steady else switch.passes
    seen = sample(shelf.case, [subject], shelf.target, runs, "Giving the good release the new default")[0]
    return switch.but(reproduces=bool(seen.failures) if seen.conclusive else None)


def _programs(good: Survey | None, bad: Survey) -> Programs | None:
    """The bad release may stop early, so it is enough that the good one was given all that it was."""
    if good is None or not good.modules:
        return None
    if not bad.modules:
        return "none"
    return "same" if set(bad.modules) <= set(good.modules) else "different"
