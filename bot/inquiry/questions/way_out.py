"""The way out of a bad release: one that is fixed, what to require meanwhile, or a newer version of another package."""

import re

from packaging.utils import canonicalize_name

from bot.inquiry.hunting.hunt import compare
from bot.inquiry.hunting.mixing import installed_in
from bot.inquiry.hunting.shelf import Shelf
from bot.inquiry.proof.rule import come_and_go
from bot.inquiry.questions.finer import proven_pair
from bot.record.triage import Triage
from workers.presets.packages import family_of
from workers.trial import Artifact

_MOST_UNUSABLE, _MOST_UPGRADES = 2, 2


def find_fixed_release(shelf: Shelf, triage: Triage) -> Triage:
    """Is it already fixed? If the newest release fails, only a nightly can be, whatever those before it did."""
    if (failing := triage.failing) is None:
        return triage
    if failing.kind == "installed" and not shelf.between(failing, None):
        return triage.noting("The package index lists no later release, or is out of reach, so none was tried.")
    for kind in ("release", "nightly"):
        later = shelf.between(failing, None, kind)
        passing, failing = _newest_to_pass(shelf, triage, failing, later)
        if passing:
            # From the newest back, the failure begins where the fix is lost. Most fixes come soon.
            line = [passing, *shelf.between(failing, passing, kind)[::-1], failing]
            prior = [(len(line) - at) ** -2.0 for at in range(1, len(line))]
            if pair := proven_pair(shelf, line, f"Searching for the {kind} that fixes it", prior):
                return triage.with_fix(pair, passes=shelf.clean_runs(*map(shelf.subject, (pair.good, pair.bad))))
        elif later and failing != later[-1]:
            note = f"What was tried after {failing.version} cannot be installed here, or fails another way."
            triage = triage.noting(note)
    return triage.but(still_fails_in=failing)


def _newest_to_pass(
    shelf: Shelf, triage: Triage, failing: Artifact, later: list[Artifact]
) -> tuple[Artifact | None, Artifact]:
    """One of the `later` that passes, and the last before it that fails.

    Where the newest cannot be judged, as when the test is too old for it, the steps go forward and double.
    """
    low, high, at, unusable = -1, len(later), len(later) - 1, 0
    while low < at < high and unusable <= _MOST_UNUSABLE:
        artifact, subject = later[at], shelf.subject(later[at])
        seen = shelf.run(subject, "Trying a later release")
        is_slow = triage.is_fast(shelf.case.runs_of(subject)) is False
        if seen.passes and not (seen.failures or is_slow):
            return artifact, failing
        if seen.conclusive:
            low, failing = at, artifact
        else:
            high, unusable = at, unusable + 1
        at = min(max(2 * low + 1, 0), (low + high + 1) // 2)
    return None, failing


def with_constraint(shelf: Shelf, triage: Triage) -> Triage:
    if triage.releases is None:
        return triage
    failed = [each for each in shelf.all if shelf.case.seen(shelf.subject(each), shelf.target).failures]
    return triage.but(constraint=shelf.constraint(triage.releases, failed, triage.fixed_in))


def try_upgrades(shelf: Shelf, triage: Triage) -> Triage:
    """A library that the failure passes through may have learnt to live with the change."""
    case = shelf.case
    failing = shelf.subject(triage.releases.bad) if triage.releases else None
    if not (failing and triage.failure and (held := installed_in(case, failing))):
        return triage
    versions, family = dict(held.packages), family_of(case.request.settings, shelf.name)
    folders = re.findall(r"site-packages/(\w+)", " ".join(triage.failure.files))
    named = [name for name in dict.fromkeys(map(canonicalize_name, folders)) if name in versions and name not in family]
    for name in named[:_MOST_UPGRADES]:
        other = Shelf(case, name, held=held.without(name), ends={versions[name]: failing})
        if newer := other.between(other.named(versions[name], "bad"), None):
            found = compare(case, other.subject(newer[-1]), failing, f"Trying the newest {name}", shelf.target)
            if come_and_go(found).proven_on and shelf.clean_runs(other.subject(newer[-1]), failing):
                return triage.but(upgrade=newer[-1])
    return triage
