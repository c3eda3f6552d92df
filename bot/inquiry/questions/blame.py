"""What is to blame between two environments: a release of some package, the interpreter or the project?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from bot.history.releases import project_commits
from bot.inquiry.case import Case
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt, compare
from bot.inquiry.hunting.mixing import Cause, find_causes, installed_in
from bot.inquiry.hunting.shelf import Shelf, release_target
from bot.inquiry.hunting.track import line_of
from bot.inquiry.proof.doubts import check_doubtful
from bot.inquiry.proof.rule import prove
from bot.inquiry.questions.answering import answer
from bot.record.history import Subject
from bot.record.triage import Blamed, Pair, Side
from bot.record.verdict import Verdict
from bot.specs.environments import Change, pythons_between, with_version
from workers.presets.packages import KNOWN, family_of
from workers.trial import Artifact, Installation

# So many of the releases before the bad one are tried in turn. Where there are more, they are spread out.
_MOST_WALKED = 10


@dataclass(frozen=True)
class Blame:
    verdict: Verdict
    blamed: tuple[Blamed, ...] = ()
    shelf: Shelf | None = None
    pair: Pair | None = None
    """The releases of the package to blame, and the two between which it broke."""
    side: Side | None = None


def blame_release(shelf: Shelf, good: Artifact, bad: Artifact) -> Blame:
    """Find the release that broke it. Its environment may differ from the one before in more, so look there too."""
    case, name = shelf.case, shelf.name
    good = _last_to_pass(shelf, good, bad)
    artifacts = [good, *shelf.between(good, bad), bad]
    hunt = shelf.hunt(artifacts, "Searching the releases")
    found = hunt.run()
    if found.sides is None:
        return Blame(answer(hunt))
    check_doubtful(found)
    causes = find_causes(case, found.sides[0].subject, found.sides[1].subject, name, split=True)
    family = family_of(case.request.settings, name)
    own = [cause for cause in causes if any(change.name in family for change in cause.changes)]
    # Where everything else is held, a package that comes with a release is a part of it.
    others = [] if shelf.held else [blame_cause(case, cause) for cause in causes if cause not in own]
    if others and not own:
        return together(others)
    side: Side | None = None
    if len(own) == 1:
        names = {change.name for change in own[0].changes}
        side = "jax" if names == {"jax"} else "xla" if names <= set(family) - {"jax"} and name == "jax" else None
        verdict = prove(compare(case, own[0].without, own[0].failing, hunt.activity, shelf.target))
        if not set(family) >= names and not shelf.held:
            return _changed_together(verdict, own[0])
    else:
        verdict = prove(found)
    if (pair := pair_at(found, artifacts, verdict)) is None:
        return Blame(verdict)
    blamed = Blamed(kind="package", name=name, good=pair.good.version, bad=pair.bad.version)
    return together([*others, Blame(verdict, (blamed,), shelf, pair, side)])


def _last_to_pass(shelf: Shelf, good: Artifact, bad: Artifact) -> Artifact:
    """The break that matters is the one that lasts to the bad end, so the search goes back from there."""
    between = [] if shelf.target.worse else shelf.between(good, bad)[::-1]
    for artifact in (*between[:: -(-len(between) // _MOST_WALKED) or 1], good):
        seen = shelf.run(shelf.subject(artifact), "Looking for the last release that passes")
        if seen.passes and not seen.failures:
            return artifact
    return good


def pair_at(found: Boundary, artifacts: Sequence[Artifact], verdict: Verdict) -> Pair | None:
    """The artifacts on both sides of a boundary, if the verdict on it has a proof."""
    if not (verdict.proven_on and found.sides):
        return None
    low, high = found.positions[0] - 1, found.positions[-1]
    unjudged = tuple(artifact.version for artifact in artifacts[low + 1 : high])
    pair = Pair(good=artifacts[low], bad=artifacts[high], unjudged=unjudged, proven_on=verdict.proven_on)
    good, bad = found.sides
    return pair.but(medians=(median(good.values), median(bad.values))) if found.slowdown else pair


def together(blames: Sequence[Blame]) -> Blame:
    """Causes that fail only together. The last one that is a package's release is followed up."""
    main = next((blame for blame in reversed(blames) if blame.pair), blames[-1])
    return replace(main, blamed=tuple(each for blame in blames for each in blame.blamed))


def blame_cause(case: Case, cause: Cause) -> Blame:
    """Search along the line of the factor that matters, with the others held."""
    changes, settings = sorted(cause.changes, key=lambda change: (len(change.name), change.name)), case.request.settings
    first, held = changes[0], installed_in(case, cause.failing)
    names = [change.name for change in changes]
    head = next((name for name in KNOWN if set(names) <= set(family_of(settings, name))), first.name)
    # Packages that are released together, as pydantic and pydantic-core are, cannot be mixed and share a name.
    is_one = head in names and all(name.startswith(head[:4]) for name in names)
    assert held
    if first.kind == "package" and is_one and first.good and first.bad:
        ends = {first.good: cause.without, first.bad: cause.failing}
        shelf = Shelf(case, first.name, held=held.without(*names), ends=ends)
        good, bad = shelf.named(first.good, "good"), shelf.named(first.bad, "bad")
        if shelf.all.index(good) < shelf.all.index(bad):
            return blame_release(shelf, good, bad)
    steps = [(first.good, cause.without), *(_between(case, first, cause.failing, held) if len(changes) == 1 else ())]
    steps.append((first.bad, cause.failing))
    line = line_of([subject for _, subject in steps])
    found = Hunt(case, line, f"Searching the versions of {first.name}", target=release_target(case)).run()
    verdict = prove(found)
    if not verdict.proven_on:
        return Blame(verdict)
    if len(changes) > 1:
        return _changed_together(verdict, cause)
    good_version, bad_version = steps[found.positions[0] - 1][0], steps[found.positions[-1]][0]
    return Blame(verdict, (Blamed(kind=first.kind, name=first.name, good=good_version, bad=bad_version),))


def _changed_together(verdict: Verdict, cause: Cause) -> Blame:
    moves = sorted(f"{it.name} from {it.good[:12] or 'none'} to {it.bad[:12] or 'none'}" for it in cause.changes)
    return Blame(verdict.but(reason=f"These changed together, and no mix of them could be judged: {', '.join(moves)}."))


def _between(case: Case, change: Change, failing: Subject, held: Installation) -> list[tuple[str, Subject]]:
    """The versions of the interpreter, or the commits of the project, between its two ends."""
    versions = pythons_between(change) if change.kind == "python" else []
    if change.kind == "project":
        read = partial(project_commits, good=change.good, bad=change.bad)
        versions = case.need_field("the project's commits", case.history.releases, "project_commits", read)
    return [(version, with_version(failing, held, change, version)) for version in versions]
