"""Where a bisection's trials, belief and answer lie on the line that it searches."""

from dataclasses import dataclass

from bot.record.bisection import Bisection, Trial
from bot.record.history import CONSUMER, Line, Subject
from workers.config.grouping import grouped


@dataclass(frozen=True)
class Placement:
    """What the pictures draw. Each position is an index into `line.commits`."""

    line: Line
    positions: dict[str, int]
    trials: dict[int, list[Trial]]
    belief: dict[int, float]
    guessed: bool
    """The search is over and its last belief is out of date, so `belief` is the guess that it began with."""
    possible: list[int]
    answer: int | None


def place(bisection: Bisection) -> Placement | None:
    """Lay the bisection out along its line, or return None while it has none."""
    progress, verdict = bisection.progress, bisection.verdict
    line = bisection.searched_line
    if line is None or line.size < 1:
        return None
    positions = {commit.sha: position for position, commit in enumerate(line.commits)}
    # The search's step N lies between positions N - 1 and N. The commit that makes it is the newer of the two, which
    # on a line that runs backward is at N - 1.
    shift = int(line.newest_first)
    if verdict:
        possible = [positions[sha] for sha in verdict.candidates if sha in positions]
        belief = list(line.ranking.prior if line.ranking and line.ranking.suspects else ())
    else:
        possible = [step - shift for step in progress.candidates]
        belief = progress.belief
    proven = verdict.commit if verdict and verdict.kind in ("culprit", "fix", "confirmed") else None
    return Placement(
        line=line,
        positions=positions,
        trials=_trials_on(line, positions, bisection),
        belief={step - shift: chance for step, chance in enumerate(belief[: line.size], 1)},
        guessed=verdict is not None,
        possible=sorted(possible),
        answer=positions.get(proven.sha) if proven else None,
    )


def _trials_on(line: Line, positions: dict[str, int], bisection: Bisection) -> dict[int, list[Trial]]:
    """The trials by position, less side experiments such as a revert, which would seem to contradict the rest."""
    setups = {setup for stretch in line.stretches for setup in stretch.setups}
    conditions = {_conditions(line, setup) for setup in setups}
    patches = {name for setup in setups for name in setup.patches}
    patches |= {name for stretch in line.stretches for names in stretch.applicable for name in names}
    adapted = (stretch for stretches in bisection.history.adapted_stretches.values() for stretch in stretches)
    patches |= {name for stretch in adapted for setup in stretch.setups for name in setup.patches}
    trusted = (trial for trial in bisection.trials if not trial.distrusted)
    usual = (t for t in trusted if _conditions(line, t.subject) in conditions and patches.issuperset(t.subject.patches))
    by_commit = grouped(usual, lambda trial: trial.subject.commit_of(line.repository))
    return {positions[sha]: trials for sha, trials in by_commit.items() if sha in positions}


def _conditions(line: Line, subject: Subject) -> Subject:
    """The subject without what varies along the line, so that trials at different commits can be compared."""
    moved = line.moved_to(0, subject).but(patches=())
    # A consumer's commit may bring its own pin.
    return moved.but(xla="") if line.repository == CONSUMER else moved
