"""Which machine a step had: its trial's slot or, on a cluster, where a slot is only a folder, the nodes of its job."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.record.bisection import StepName, Trial
from workers.trial import Nodes

# How often a proof or the measurements may start again on other nodes than they asked for.
MOST_MOVES = 6
SAME_NODES_REMEDY = "name a steady node with `--nodelist` in the `slurm` setting, and ask again"


@dataclass(frozen=True)
class Machine:
    slot: str = ""
    nodes: tuple[str, ...] = ()
    image: str | None = None
    """On a cluster, the digest of the image, where results are compared."""

    @property
    def name(self) -> str:
        return "+".join(self.nodes) or self.slot

    def wish(self, step: StepName) -> Nodes:
        """What asks for this machine for one step. Empty for a slot."""
        return Nodes(test=self.nodes) if step == "test" else Nodes(build=self.nodes)


def machine_of(trial: Trial, step: StepName) -> Machine:
    return Machine(nodes=nodes) if (nodes := trial.nodes(step)) else Machine(trial.slot)


def compared_on(trial: Trial, step: StepName) -> Machine:
    """Equal for steps whose results may be set against each other."""
    nodes = trial.nodes(step)
    return Machine(nodes=nodes, image=trial.result.image_digest) if nodes and trial.result else Machine(trial.slot)


def sharing_gpus(trial: Trial, trials: Sequence[Trial]) -> set[Machine]:
    """The slots whose `trials` had the very GPUs that this trial had, and which are therefore on its host."""
    gpus = trial.result.gpus if trial.result else ()
    return {Machine(other.slot) for other in trials if gpus and other.result and other.result.gpus == gpus}


@dataclass(frozen=True)
class MeasuringNodes:
    """Numbers compare only on the same nodes. The first sample chooses them, until they can no longer be had."""

    nodes: tuple[str, ...] = ()
    moves: int = 0
    astray: frozenset[str] = frozenset()
    """The trials that measured somewhere else, or not where they were sent."""

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "MeasuringNodes":
        samples = [trial for trial in trials if trial.values and trial.nodes("test")]
        nodes: tuple[str, ...] = ()
        moves = 0
        for trial in sorted(samples, key=lambda trial: trial.finished or 0):
            left = trial.on_nodes.test == nodes or not set(nodes).isdisjoint(trial.avoided_nodes)
            if (not nodes or left) and trial.nodes("test") != nodes:
                nodes, moves = trial.nodes("test"), moves + bool(nodes)
        astray = (t.id for t in samples if t.nodes("test") != nodes or t.on_nodes.test not in ((), nodes))
        return cls(nodes, moves, frozenset(astray))
