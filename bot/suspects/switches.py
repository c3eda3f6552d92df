"""Evidence from flags, settings and passes: the commits that flip a default, or change the code behind one."""

from collections.abc import Sequence

from bot.suspects.clues import Clues
from bot.suspects.defaults import Flip
from bot.suspects.evidence import Family, Scoreboard
from bot.suspects.places import Paths, touching

# What is left for a flip that a later one undoes or repeats.
_SUPERSEDED = 0.1


def _flipping(flips: Sequence[Flip], name: str, relation: str) -> dict[str, tuple[float, str]]:
    fits = {}
    for flip in flips:
        if flip.name == name:
            outcome = relation if flip.stands else "another commit of the range undoes or repeats that"
            fits[flip.sha] = (1.0 if flip.stands else _SUPERSEDED, f"{flip}; {outcome}")
    return fits


def add_flips(evidence: Scoreboard, flips: Sequence[Flip], clues: Clues) -> None:
    """Suspect the commits that change the default of a flag that cures the failure, and weakly of any other."""
    for switch in clues.switches:
        fits = _flipping(flips, switch.name, switch.relation)
        lasting = any(strength == 1 for strength, _ in fits.values())
        evidence.add(Family.SETTING, switch.weight * (6.0 if lasting else 1.0), fits)
    for name in clues.flips:
        weight = (0.2 if clues.switches else 0.6) / len(clues.flips)
        evidence.add(Family.SETTING, weight, _flipping(flips, name, "the two builds differ in it"), vague=True)


def add_readers(evidence: Scoreboard, paths: Paths, clues: Clues) -> None:
    """Suspect the commits that change the code that reads a flag or makes up a pass."""
    for reader in clues.readers:
        fits = touching(paths, paths.matching(reader.path), reader.relation)
        evidence.add(Family.FILE, reader.weight, fits, vague=True)
