"""Is there a switch that cures the bad release today?"""

from collections.abc import Iterator
from contextlib import suppress

from bot.inquiry.dispatch.ask import sample
from bot.inquiry.hunting.hunt import compare
from bot.inquiry.hunting.shelf import Shelf
from bot.inquiry.proof.rule import come_and_go
from bot.inquiry.questions.release_sources import defaults_in_source
from bot.inquiry.questions.replays import replay, with_replayed
from bot.inquiry.signals import Drifted, Unfinished
from bot.record.history import Subject
from bot.record.triage import Switch, Triage
from bot.search import Outcome
from bot.specs.recipes import recipe_for
from bot.switches import breadth, candidates, compare_programs, speaks_of_time
from workers.trial import Artifact, Survey

# A test whose failing runs take this many times as long as its passing ones may be failing for that reason.
_CLEARLY_LONGER = 1.5
_REPEATING = "Repeating the cures"
_FEW_FLAGS = "XLA lists only a few of its GPU flags; give clones as --consumer and --upstream to try the rest."
_NO_DUMPS = (
    "XLA wrote no dumps in the test, so no pass was tried. "
    "If the test sets `XLA_FLAGS`, have it add to that variable, or no flag reaches XLA either."
)


def find_switches(shelf: Shelf, triage: Triage) -> Triage:
    """Try each candidate in the first bad release, and keep those with which the failure comes and goes."""
    if triage.failing is None:
        return triage
    good, bad = surveys(shelf, triage)
    triage = triage.but(backend=bad.backend, programs=compare_programs(good, bad))
    switches = candidates(good, bad, [*shelf.case.request.hints, triage.failure.error if triage.failure else ""])
    if triage.side == "jax":
        switches = [switch for switch in switches if switch.name.startswith("jax_")]
    elif bad.flags_cut_short and bad.backend == "gpu" and not (shelf.case.request.consumer and shelf.asked.reads_xla):
        triage = triage.noting(_FEW_FLAGS)
    triage = triage.but(only_timed=_may_be_timed(shelf, triage))
    if bad.backend and not bad.modules and triage.programs != "none" and triage.side != "jax":
        triage = triage.noting(_NO_DUMPS)
    replayed = replay(shelf, triage, sorted(switches, key=breadth))
    # Where the fault shows in replay, the test has only to confirm the flags that cured it there.
    likely = [each for each in switches if not replayed.fault or each.flag in replayed.cures]
    tried = {each for each in switches if replayed.fault and each.flag}
    # If none does, jax's settings follow. So do the other flags where replay misled, as memory may be a side issue.
    misled = replayed.cures or replayed.fault == "memory"
    rest = [each for each in switches if each not in likely and (misled or not each.flag)]
    defaults = [switch for switch in likely if switch.kind == "default"]
    try:
        for group in (defaults, [switch for switch in likely if switch not in defaults], rest):
            # Where one default explains the failure both ways, nothing narrower is to be had.
            if not any(cure.reproduces or group is rest for cure in triage.switches):
                tried.update(group)
                triage = triage.but(switches_tried=len(tried))
                for cure in _cures(shelf, triage, group):
                    triage = triage.but(switches=tuple(sorted((*triage.switches, cure), key=breadth)))
        if not triage.releases and (flag := next((cure for cure in triage.switches if cure.flag), None)):
            replayed = replay(shelf, triage, cure=flag)
    except Unfinished as unfinished:
        # The cures so far survive a cancel or a spent budget. With none yet, no count is claimed.
        unfinished.progress.triage = triage if triage.switches else triage.but(switches_tried=None)
        raise
    return with_replayed(triage, replayed)


def _cures(shelf: Shelf, triage: Triage, switches: list[Switch]) -> Iterator[Switch]:
    """A few runs sift the candidates. Each that is left is then proven against the plain release."""
    assert triage.failing
    case, plain = shelf.case, shelf.subject(triage.failing)
    left = {plain.but(variables=switch.variables): switch for switch in sorted(switches, key=breadth)}
    # Most candidates fail at once, so the rounds start small, and double up to `enough_runs`, a power of two.
    for runs in (2**power for power in range(shelf.enough_runs.bit_length())):
        sample(case, list(left), shelf.target, runs, "Trying switches")
        left = {subject: switch for subject, switch in left.items() if _looks_cured(shelf, triage, subject, runs)}
    for subject, switch in left.items():
        if case.seen(subject, shelf.target).failures:
            continue  # It failed in its own proof, so its earlier passes were luck.
        # The slowdown itself held, so where a cure's step does not, it is the cure that was luck.
        with suppress(Drifted):
            found = compare(case, subject, plain, _REPEATING, shelf.target)
            if come_and_go(found, _REPEATING).proven_on and (passes := shelf.clean_runs(subject, plain)):
                cure = switch.but(passes=passes, same_output=_same_output(shelf, triage, subject))
                yield _tried_forward(shelf, triage, cure)


def _may_be_timed(shelf: Shelf, triage: Triage) -> bool:
    """Whether the test may fail for the time that it takes: by what it says, or by what it was seen to do."""
    request, failure = shelf.case.request, triage.failure
    if failure is None or failure.kind in ("perf", "timeout"):
        return True
    test = recipe_for(request, request.environment).test or ""
    if speaks_of_time(failure, test, (file.content for file in request.files)):
        return failure.kind != "crash"
    if triage.releases is None:
        return False
    good, bad = (shelf.case.runs_of(shelf.subject(end))[:2] for end in (triage.releases.good, triage.releases.bad))
    return min(run.seconds for run in bad) > _CLEARLY_LONGER * min(run.seconds for run in good)


def _same_output(shelf: Shelf, triage: Triage, subject: Subject) -> bool:
    good = shelf.case.runs_of(shelf.subject(triage.releases.good).but(surveyed=True)) if triage.releases else []
    if not (good and good[0].output and good[0].output.start.strip()):
        return False
    return all(run.output == good[0].output for run in shelf.case.runs_of(subject))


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
    survey = next((result.survey for result in shelf.case.results_of(subject) if result.survey), Survey())
    return survey.but(flags=survey.flags | defaults_in_source(shelf, artifact))


def _looks_cured(shelf: Shelf, triage: Triage, subject: Subject, runs: int) -> bool:
    first = shelf.case.runs_of(subject)[:runs]
    if len(first) < runs or any(shelf.target.outcome(run) is not Outcome.PASS for run in first):
        return False
    return not shelf.target.worse or bool(triage.is_fast(first))


def _tried_forward(shelf: Shelf, triage: Triage, switch: Switch) -> Switch:
    """If the new default breaks the good release too, the flaw is older and the default only exposed it."""
    if not (switch.forward and triage.releases):
        return switch
    subject = shelf.subject(triage.releases.good).but(variables=switch.forward)
    seen = shelf.run(subject, "Giving the good release the new default")
    if shelf.target.worse and seen.passes:
        return switch.but(reproduces=not triage.is_fast(shelf.case.runs_of(subject)))
    return switch.but(reproduces=bool(seen.failures) if seen.conclusive else None)
