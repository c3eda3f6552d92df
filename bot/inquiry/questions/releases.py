"""From the ends that were given, a good and a bad release or environment, to what is to blame."""

from dataclasses import replace

from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import REPEAT_RUNS, sample
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.learning import commonest_failure
from bot.inquiry.hunting.mixing import find_causes
from bot.inquiry.hunting.shelf import Shelf, release_target
from bot.inquiry.hunting.track import Track, line_of
from bot.inquiry.questions.answering import answer
from bot.inquiry.questions.blame import Blame, blame_cause, blame_release, together
from bot.inquiry.questions.commands import learn_output, start_failure
from bot.record.history import Subject
from bot.record.releases import End, PackageQuestion
from bot.record.verdict import Verdict
from bot.search.verdict import CLEAN_RUNS
from workers.config.errors import UserError
from workers.trial import Artifact

# Releases before a bad end that does not fail, which are tried in case the failure came and went.
_MOST_LOOKED_BACK = 12
_QUICK_SECONDS, _SLOW_CLEAN_RUNS = 10, 3


def between_environments(case: Case, asked: PackageQuestion, ends: tuple[End, End]) -> Blame:
    labels = (Artifact(package=asked.name, version=end.name, kind="environment") for end in ends)
    good, bad = (
        Subject(xla="", environment=case.request.environment, prebuilt=label, installation=end.installation)
        for label, end in zip(labels, ends, strict=True)
    )
    learn_output(case, good)
    target = release_target(case)
    if not (target.worse or _fails(case, bad, REPEAT_RUNS)):
        _require_installed(case, bad)
        if not (case.seen(bad, target).passes and _fails(case, bad, _clean_runs(case, bad))):
            return Blame(_not_reproduced(case, bad))
    for end in (bad, good):
        sample(case, [end], target, 1, "Trying both ends")
        _require_installed(case, end)
    hunt = Hunt(case, line_of([good, bad]), "Trying both ends", target=target)
    if not hunt.run().step:
        verdict, seen = answer(hunt), case.seen(good, target)
        how = f"another way ({seen.failure.error[:200]})" if seen.failure and not seen.failures else "too"
        reason = f"{good.name} fails {how}; give another --good, or a --test that passes there."
        return Blame(verdict if seen.passes else verdict.but(reason=reason))
    if not (causes := find_causes(case, good, bad, asked.name)):
        reason = "The two ends differ in no package, interpreter or commit, so the failure comes from elsewhere."
        return Blame(hunt.run().unproven(reason))
    return together([blame_cause(case, cause) for cause in causes])


def _clean_runs(case: Case, subject: Subject) -> int:
    """A flaky failure needs many runs to show, but a project's whole suite takes too long for that."""
    seconds = max(run.seconds for run in case.runs_of(subject))
    return CLEAN_RUNS if seconds < _QUICK_SECONDS else _SLOW_CLEAN_RUNS


def _require_installed(case: Case, end: Subject) -> None:
    if not case.runs_of(end):
        raise UserError(f"{end.name} cannot be installed here{_why_not(case, end)}; give another end.")


def _why_not(case: Case, subject: Subject) -> str:
    said = next((it.build.diagnosis for it in case.results_of(subject) if it.build and it.build.diagnosis), None)
    return f" ({said.key.error.removeprefix('Cannot install: ')[:400]})" if said else ""


def between_releases(shelf: Shelf) -> tuple[Blame, Artifact | None]:
    """What is to blame, and a release that fails, even where none is to blame."""
    case = shelf.case
    good, bad = shelf.ends_of(shelf.asked)
    learn_output(case, shelf.subject(good) if good else None)
    if shelf.target.worse:
        return _slower_release(shelf, good, bad), None
    if (failing := _failing_end(shelf, good, bad)) is None:
        if case.bisection.runs:
            return Blame(_not_reproduced(case, shelf.subject(bad))), None
        why = _why_not(case, shelf.subject(bad))
        reason = f"Neither {bad.name} nor a release before it can be installed here{why}."
        return Blame(Verdict(kind="inconclusive", reason=reason)), None
    moved = f"{bad.name} does not show the failure, so the search starts from {failing.version}."
    notes = [] if failing == bad else [moved]
    good, oldest = (good, failing) if good else _walk_back(shelf, failing)
    if good is None:
        others = "that was tried passes" if shelf.between(None, oldest) else "is to be had"
        reason = f"It fails in {oldest.name}, and no earlier release {others}."
        return Blame(Verdict(kind="already_broken", reason=reason).noting(*notes)), oldest
    blame = blame_release(shelf, good, failing)
    verdict = blame.verdict.noting(*notes)
    if verdict.kind == "already_broken":
        verdict = verdict.but(reason=f"{good.name} fails the same way; give an earlier --good, or none.")
    return replace(blame, verdict=verdict), failing


def _slower_release(shelf: Shelf, good: Artifact | None, bad: Artifact) -> Blame:
    if good is None:
        raise UserError("A metric is compared with the good end's; give --good.")
    for end in (good, bad):
        if not shelf.run(shelf.subject(end), "Measuring both ends").passes:
            raise UserError(f"{end.name} cannot be measured, as it fails or cannot be installed; give another end.")
    return blame_release(shelf, good, bad)


def _failing_end(shelf: Shelf, good: Artifact | None, bad: Artifact) -> Artifact | None:
    """The bad end, or else the nearest release before it that shows the failure."""
    case, first = shelf.case, bad
    for artifact in [bad, *shelf.between(good, bad)[::-1][:_MOST_LOOKED_BACK]]:
        if _fails(case, shelf.subject(artifact), REPEAT_RUNS if artifact == first else 1):
            return artifact
        if artifact == first and not case.runs_of(shelf.subject(artifact)):
            # It cannot be installed, so the one before it stands in for it.
            first = next(reversed(shelf.between(good, artifact)), artifact)
        elif good is None:
            break
    subject = shelf.subject(first)
    return first if case.seen(subject, shelf.target).passes and _fails(case, subject, CLEAN_RUNS) else None


def _fails(case: Case, subject: Subject, runs: int) -> bool:
    """The runs come a few at a time, until one fails. With no log, that failure becomes the target."""
    target, activity = release_target(case), "Looking for the failure"
    for so_far in (*range(REPEAT_RUNS, runs, REPEAT_RUNS), runs):
        [seen] = sample(case, [subject], target, so_far, activity)
        if case.runs_of(subject) and (error := start_failure(case, subject)):
            in_project = case.request.package and case.request.package.project
            where = "a copy of the project" if in_project else "an empty folder, so give its files with --file"
            raise UserError(f"The test cannot be run ({error}); it starts in {where}.")
        if not target.failures and case.runs_of(subject) and (learnt := commonest_failure(case.trials_of(subject))):
            raise learnt
        if seen.failures:
            return bool(sample(case, [subject], target, REPEAT_RUNS, activity)[0].failures)
    return False


def _not_reproduced(case: Case, bad: Subject) -> Verdict:
    side = Track(case, line_of([bad]), release_target(case)).evidence(0)
    other = f"{bad.name} fails another way ({side.failure.error[:200]})." if side and side.failure else None
    return Verdict(kind="not_reproduced", reason=other, bad_side=side)


def _walk_back(shelf: Shelf, failing: Artifact) -> tuple[Artifact | None, Artifact]:
    """A release that passes, and the oldest that was seen to fail, in steps that double.

    A script only works so far back. If the steps overshoot that, the gap before the last failing release is halved.
    """
    older = [failing, *shelf.between(None, failing)[::-1]]
    steps = sorted({min(2**power, len(older) - 1) for power in range(len(older).bit_length() + 1)} - {0})
    last_failing, unusable = 0, len(older)
    while steps or unusable - last_failing > 1:
        back = steps.pop(0) if steps else (last_failing + unusable) // 2
        seen = shelf.run(shelf.subject(older[back]), "Looking for a release that passes")
        if seen.failures:
            last_failing = back
            if unusable <= back:  # An older release works after all.
                unusable = len(older)
        elif seen.passes:
            return older[back], older[last_failing]
        else:
            unusable = min(unusable, back)
    return None, older[last_failing]
