"""Which of the things that differ between a passing and a failing subject makes the difference.

Start from the passing subject, and give one factor after another its failing value. That is a line like any other,
and a step on it lies between two subjects that differ in one factor alone. A mix that cannot be judged says nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import Track, line_of
from bot.record.releases import RELEASES
from bot.record.verdict import Evidence
from bot.specs.factors import Factor, differences, factors_of, is_one_commit


def isolate(step: Boundary) -> tuple[Boundary, Factor | None]:
    """The step between two subjects that differ in one factor alone, and that factor unless it is the line's own.

    Where no mix can part the factors, the step stays as it is, with its `differences`.
    """
    line = step.track.line
    if not (step.step and step.sides) or line.repository == RELEASES:
        return step, None
    good, bad = step.sides
    own, others = factors_of(line, bad.subject)
    if own.take(good.subject, bad.subject) == bad.subject:
        return step, None
    # A pin is a part of the commit that moves it, so such a commit is the cause as a whole, whichever part matters.
    is_whole = is_one_commit(line, good.subject, bad.subject)
    # The line's own factor comes last at first, so that it is tried with the rest as it is where the failure shows.
    for place in range(len(others), -1, -1):
        found, factor = _first_to_matter(step.track, good, bad, [*others[:place], own, *others[place:]], own)
        if factor and (factor is own or not is_whole):
            alone = replace(step, good=found.good, bad=found.bad, confidence=found.confidence, slowdown=found.slowdown)
            return alone, None if factor is own else factor
        if factor:
            break
    unparted = () if is_whole else differences(step.track.case.history, line, good.subject, bad.subject)
    return replace(step, differences=unparted), None


def _first_to_matter(
    track: Track, good: Evidence, bad: Evidence, order: Sequence[Factor], likeliest: Factor
) -> tuple[Boundary, Factor | None]:
    mixes, moved = [good.subject], []
    for factor in order:
        if (mix := factor.take(mixes[-1], bad.subject)) != mixes[-1]:
            mixes.append(mix)
            moved.append(factor)
    commits = [bad.commit if mix.commit_of(track.line.repository) == bad.commit.sha else good.commit for mix in mixes]
    prior = [float(factor is likeliest) for factor in moved] if likeliest in moved else None
    line = line_of(mixes, commits, track.line)
    found = Hunt(track.case, line, "Changing one thing at a time", target=track.target, prior=prior).run()
    return found, moved[found.step - 1] if found.step else None
