"""Which of the things that differ between two Python environments matter: packages, the interpreter, the project."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.inquiry.case import Case
from bot.inquiry.evidence.judge import Target
from bot.inquiry.hunting.boundary import Boundary
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.shelf import release_target
from bot.inquiry.hunting.track import line_of
from bot.record.history import Subject
from bot.specs.environments import Changes, Environments
from workers.presets.packages import family_of
from workers.trial import Installation

# How much likelier a package is to matter if the failure names it. One that was asked about is as likely as the rest.
_NAMED = 10


@dataclass(frozen=True)
class Cause:
    """Changes that could not be parted, and two subjects that differ in them alone."""

    changes: Changes
    without: Subject
    failing: Subject


def installed_in(case: Case, subject: Subject) -> Installation | None:
    """The exact environment that a subject turned out to have."""
    found = (trial.result.installed for trial in case.trials if trial.subject == subject and trial.result)
    exact, asked = next(filter(None, found), None), subject.installation or Installation()
    return exact and exact.but(whole=True, project=asked.project, mixed=asked.mixed, stamp=None)


def find_causes(case: Case, good: Subject, bad: Subject, likeliest: str, *, split: bool = False) -> list[Cause]:
    """The fewest changes that make the good environment fail. Empty if the two do not differ so.

    The `likeliest` package is tried first, and with `split` also apart from its companions.
    """
    before, after = installed_in(case, good), installed_in(case, bad)
    if not (before and after):
        return []
    between, target = Environments(case.request, good, bad, before, after), release_target(case)

    def add_in_turn(given: list[Changes], added: list[Changes], prior: Sequence[float] = ()) -> Boundary:
        line = line_of([between.mix([*given, *added[:count]]) for count in range(len(added) + 1)])
        return Hunt(case, line, "Changing a part of the environment", target=target, prior=prior).run()

    needed: list[Changes] = []
    rest = between.factors(likeliest if split else "")
    while rest:
        # The factor with which the failure comes is needed. Of the others, only those before it may be.
        found = add_in_turn(needed, rest, _prior(case, target, rest, likeliest))
        if found.sides is None:
            return []
        rest, span = _cut_at(found, rest)
        # No mix inside a longer span could be judged, but one in the other order may be.
        if len(span) > 1 and (found := add_in_turn([*needed, *rest], span[::-1])).sides:
            harmless, span = _cut_at(found, span[::-1])
            rest += harmless
        needed.append(_joined(span))
        alone = add_in_turn([], [_joined(needed)]) if rest else None
        if alone is None or alone.step:
            rest = []
        elif not (alone.bad and alone.bad.passes):
            break  # They cannot be judged alone, so the changes before them stay on both sides.
    failing = _joined([*rest, *needed])
    return [Cause(group, between.mix([failing - group]), between.mix([failing])) for group in needed]


def _cut_at(found: Boundary, factors: list[Changes]) -> tuple[list[Changes], list[Changes]]:
    """The factors before a boundary, and those inside it."""
    return factors[: found.positions[0] - 1], factors[found.positions[0] - 1 : found.positions[-1]]


def _joined(factors: Iterable[Changes]) -> Changes:
    return frozenset(change for factor in factors for change in factor)


def _prior(case: Case, target: Target, factors: Sequence[Changes], likeliest: str) -> list[float]:
    said = " ".join(text for failure in target.failures[:1] for text in (failure.error, *failure.files))
    family, weights = family_of(case.request.settings, likeliest), []
    for factor in factors:
        is_named = any(f"/{change.name.replace('-', '_')}/" in said for change in factor)
        is_asked = any(change.name in family for change in factor)
        weights.append(len(factors) * _NAMED if is_asked else _NAMED if is_named else 1)
    return [weight / sum(weights) for weight in weights]
