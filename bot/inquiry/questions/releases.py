"""Which release brought the failure in, and which one took it out again?"""

from collections.abc import Sequence
from datetime import date, timedelta
from statistics import median

from bot.inquiry.dispatch.sampling import learn_output, runs_of
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.learning import commonest_failure
from bot.inquiry.hunting.shelf import FIRST_RUNS, Shelf
from bot.inquiry.questions.answering import answer
from bot.record.releases import RELEASES
from bot.record.triage import Pair, Triage
from bot.record.verdict import Verdict
from bot.search.metric import BATCH
from bot.search.verdict import CLEAN_RUNS
from workers.diagnosis import cannot_start
from workers.presets.packages import package_of
from workers.trial import Artifact

# Releases before a bad end that does not fail, which are tried in case the failure came and went.
_MOST_LOOKED_BACK = 12
# Runs of a release outside a search. A flaky test needs enough for a pass to mean something.
_STEADY_RUNS, _FLAKY_RUNS = 1, 12


def find_releases(shelf: Shelf) -> Verdict:
    """A verdict whose `triage` has the last good and the first bad release, if there are such."""
    good, bad = _ends(shelf)
    triage = Triage(package=shelf.asked.name)
    if shelf.target.worse:
        return _slower_release(shelf, good, bad, triage)
    failing = _failing_end(shelf, good, bad)
    if failing is None:
        return _not_reproduced(shelf, bad, triage)
    triage = triage.but(failing=failing, failure=shelf.failures[0])
    if failing != bad:
        triage = triage.noting(f"{bad.name} does not show the failure, so the search starts from {failing.version}.")
    if good is None:
        good, oldest_failing = _walk_back(shelf, failing)
        failing = failing if good else oldest_failing
    if good is None:
        alone = not shelf.between(None, failing)
        reason = f"It fails in {failing.name}, and " + (
            "no earlier release is to be had." if alone else "no earlier release that was tried passes."
        )
        return _verdict(Verdict(kind="already_broken", reason=reason), triage)
    good = _last_to_pass(shelf, good, failing)
    verdict, pair = _search(shelf, [good, *shelf.between(good, failing), failing], "Searching the releases")
    if verdict.kind == "already_broken":
        verdict = verdict.but(reason=f"{good.name} fails the same way; give an earlier --good, or none.")
    return _verdict(verdict, triage.but(releases=pair, failing=pair.bad) if pair else triage)


def _last_to_pass(shelf: Shelf, good: Artifact, failing: Artifact) -> Artifact:
    """The break that matters is the one that lasts to the bad end. Only a run of each release shows that it does."""
    for artifact in reversed(shelf.between(good, failing)):
        seen = shelf.run(artifact, _runs(shelf), "Looking for the last release that passes")
        if seen.passes and not seen.failures:
            return artifact
    return good


def _slower_release(shelf: Shelf, good: Artifact | None, bad: Artifact, triage: Triage) -> Verdict:
    if good is None:
        raise shelf.case.halt("A metric is compared with the good end's; give --good.", setup_error=True)
    for end in (good, bad):
        if not shelf.run(end, BATCH, "Measuring both ends").passes:
            reason = f"{end.name} cannot be measured, as it fails or cannot be installed; give another end."
            raise shelf.case.halt(reason, setup_error=True)
    verdict, pair = _search(shelf, [good, *shelf.between(good, bad), bad], "Searching the releases")
    return _verdict(verdict, triage.but(releases=pair, failing=pair.bad) if pair else triage)


def _verdict(found: Verdict, triage: Triage) -> Verdict:
    """A pair of releases names no commit, so at best it is a range."""
    kind = "range" if triage.releases else "inconclusive" if found.kind == "range" else found.kind
    breaks = tuple(step.but(kind="range", commit=None) for step in found.breaks)
    return found.but(kind=kind, repository=RELEASES, commit=None, candidates=(), breaks=breaks, triage=triage)


def _ends(shelf: Shelf) -> tuple[Artifact | None, Artifact]:
    asked, case = shelf.asked, shelf.case
    given_bad = asked.bad or (asked.installed and asked.installed.version)
    good = shelf.named(asked.good, "good") if asked.good else None
    bad = shelf.named(given_bad, "bad") if given_bad else shelf.releases[-1]
    if good and not asked.bad and shelf.all.index(bad) <= shelf.all.index(good):
        bad = shelf.releases[-1]
    if good and shelf.all.index(bad) <= shelf.all.index(good):
        problem = "is also the bad end" if good == bad else f"is newer than the bad end, {bad.version}"
        raise case.halt(f"The good end, {good.name}, {problem}; give an older one, or none.", setup_error=True)
    learn_output(case, shelf.subject(good) if good else None)
    return good, bad


def _failing_end(shelf: Shelf, good: Artifact | None, bad: Artifact) -> Artifact | None:
    """The bad end, or else the nearest release before it that shows the failure."""
    case = shelf.case
    first = bad
    for artifact in [bad, *shelf.between(good, bad)[::-1][:_MOST_LOOKED_BACK]]:
        if _fails(shelf, artifact, FIRST_RUNS if artifact == first else 1):
            return artifact
        if artifact == first and not runs_of(case, shelf.subject(artifact)):
            # It cannot be installed, so the one before it stands in for it.
            first = next(reversed(shelf.between(good, artifact)), artifact)
        elif good is None:
            break
    passed = case.seen(shelf.subject(first), shelf.target).passes
    return first if passed and _fails(shelf, first, CLEAN_RUNS) else None


def _fails(shelf: Shelf, artifact: Artifact, runs: int) -> bool:
    """With no log, the first failure that is met becomes the target."""
    case, subject = shelf.case, shelf.subject(artifact)
    seen = shelf.run(artifact, runs, "Looking for the failure")
    for run in runs_of(case, subject):
        if run.diagnosis and cannot_start(run.diagnosis, run.exit_code):
            raise case.halt(
                f"The test cannot be run ({run.diagnosis.key.error[:200]}); "
                "it starts in an empty folder, so give its files with --file.",
                setup_error=True,
            )
    if not shelf.failures and runs_of(case, subject) and (learnt := commonest_failure(case.by_subject[subject])):
        raise learnt
    return bool(seen.failures and shelf.run(artifact, FIRST_RUNS, "Looking for the failure").failures)


def _not_reproduced(shelf: Shelf, bad: Artifact, triage: Triage) -> Verdict:
    side = Hunt(shelf.case, shelf.line([bad]), target=shelf.target).track().evidence(0)
    if not shelf.case.bisection.runs:
        said = next((t.result.build.diagnosis for t in shelf.case.trials if t.result and t.result.build), None)
        why = f" ({said.key.error[:300]})" if said else ""
        reason = f"Neither {bad.name} nor a release before it can be installed here{why}."
        return _verdict(Verdict(kind="inconclusive", reason=reason), triage)
    other = f"{bad.name} fails another way ({side.failure.error[:200]})." if side and side.failure else None
    return _verdict(Verdict(kind="not_reproduced", reason=other, bad_side=side), triage)


def _walk_back(shelf: Shelf, failing: Artifact) -> tuple[Artifact | None, Artifact]:
    """A release that passes, and the oldest that was seen to fail, in steps that double.

    A script only works so far back. If the steps overshoot that, the gap before the last failing release is halved.
    """
    older = [failing, *shelf.between(None, failing)[::-1]]
    steps = sorted({min(2**power, len(older) - 1) for power in range(len(older).bit_length() + 1)} - {0})
    last_failing, unusable = 0, len(older)
    while steps or unusable - last_failing > 1:
        back = steps.pop(0) if steps else (last_failing + unusable) // 2
        seen = shelf.run(older[back], _runs(shelf), "Looking for a release that passes")
        if seen.failures:
            last_failing = back
            if unusable <= back:  # An older release works after all.
                unusable = len(older)
        elif seen.passes:
            return older[back], older[last_failing]
        else:
            unusable = min(unusable, back)
    return None, older[last_failing]


def _runs(shelf: Shelf) -> int:
    return _STEADY_RUNS if shelf.target.steady else _FLAKY_RUNS


def _search(
    shelf: Shelf, artifacts: Sequence[Artifact], activity: str, prior: Sequence[float] | None = None
) -> tuple[Verdict, Pair | None]:
    """The artifacts run from the good end to the bad end. There is a pair only if it was proven."""
    verdict = answer(Hunt(shelf.case, shelf.line(artifacts), activity, target=shelf.target, prior=prior))
    good, bad = verdict.good_side, verdict.bad_side
    if not (verdict.proven_on and good and bad):
        return verdict, None
    versions = [artifact.version for artifact in artifacts]
    low, high = versions.index(good.commit.sha), versions.index(bad.commit.sha)
    unjudged = tuple(versions[low + 1 : high])
    pair = Pair(good=artifacts[low], bad=artifacts[high], unjudged=unjudged, proven_on=verdict.proven_on)
    return verdict, pair.but(medians=(median(good.values), median(bad.values))) if verdict.slowdown else pair


def narrow_by_nightlies(shelf: Shelf, triage: Triage) -> Triage:
    """Search the nightlies or the dated images between the two releases, where there are any."""
    if (pair := triage.releases) is None:
        return triage
    finer = shelf.between(pair.good, pair.bad, "nightly") or _images(shelf, pair)
    if not finer:
        return triage
    found = _search(shelf, [pair.good, *finer, pair.bad], "Searching the nightlies")[1]
    if found is None or (found.good, found.bad) == (pair.good, pair.bad):
        return triage.noting("The nightlies between the two releases did not narrow it.")
    return triage.but(nightlies=found)


def _images(shelf: Shelf, pair: Pair) -> list[Artifact]:
    name = shelf.asked.name
    if not (package_of(shelf.case.request.settings, name).images and pair.good.date and pair.bad.date):
        return []
    first, last = date.fromisoformat(pair.good.date), date.fromisoformat(pair.bad.date)
    days = ((first + timedelta(later)).isoformat() for later in range(1, (last - first).days))
    return [Artifact(package=name, version=day, kind="image", date=day) for day in days]


def find_fixed_release(shelf: Shelf, triage: Triage) -> Triage:
    """Is it already fixed? If the newest release fails it is not, whatever those before it did."""
    if triage.failing is None:
        return triage
    target, later = shelf.target, shelf.between(triage.failing, None)
    if later and target.worse:
        return _find_faster_release(shelf, triage, later)
    if not later or shelf.run(later[-1], _runs(shelf), "Trying the newest release").failures:
        if not later and triage.failing.kind == "installed":
            return triage.noting("The package index lists no later release, or is out of reach, so none was tried.")
        return triage.but(still_fails_in=later[-1] if later else triage.failing)
    # From the newest back, the failure begins where the fix is lost. Most fixes come soon.
    line = [*later[::-1], triage.failing]
    prior = [1 / (len(line) - at) for at in range(1, len(line))]
    if pair := _search(shelf, line, "Searching for the release that fixes it", prior)[1]:
        return _fixed(triage, pair)
    failing = next(each for each in line if shelf.case.seen(shelf.subject(each), target).failures)
    note = f"The releases after {failing.version} cannot be installed here, or fail another way."
    return triage.but(still_fails_in=failing).noting(note)


def _find_faster_release(shelf: Shelf, triage: Triage, later: list[Artifact]) -> Triage:
    """A slowdown is fixed where the metric steps back toward what it was before."""
    slower = triage.releases
    assert slower
    if not shelf.run(later[-1], BATCH, "Measuring the newest release").passes:
        return triage.noting(f"{later[-1].name} cannot be measured, as it fails or cannot be installed.")
    newest = median(value for trial in shelf.case.by_subject[shelf.subject(later[-1])] for value in trial.values)
    triage = triage.noting(f"The metric's median is {newest:.4g} in {later[-1].name}, the newest release.")
    if slower.is_nearer_good(newest):
        pair = _search(shelf, [*later[::-1], slower.bad], "Searching for the release that fixes it")[1]
        if pair and pair.medians:
            after, before = pair.medians
            return _fixed(triage, pair).noting(f"{pair.good.name} took the median from {before:.4g} to {after:.4g}.")
    return triage.but(still_fails_in=later[-1])


def _fixed(triage: Triage, pair: Pair) -> Triage:
    if pair.unjudged:
        triage = triage.noting(f"The fix may be in {', '.join(pair.unjudged)} already, which could not be judged.")
    return triage.but(fixed_in=pair.good)
