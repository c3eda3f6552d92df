"""How often an innocent commit is named, through the real inquiry and by other tools: `python -m benchmarks.blame`."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from typing import cast

from benchmarks import peers
from benchmarks.hazards import CHANCES, KINDS, ORDINARY, SIZE, TARGETS, Hazards, mixed, plain
from benchmarks.histories import Answer
from benchmarks.scripted import Call, add_consumer, number_of, run_scripted, scripted_history
from bot.coordinator.lifecycle import BUG
from bot.record.bisection import Bisection
from bot.record.request import Request
from workers.config.settings import Limits, Metric, Repo
from workers.diagnosis import diagnose_text
from workers.trial import TrialSpec

_PLAIN_SEEDS = 300


@dataclass(frozen=True)
class Result:
    named: int | None
    builds: int
    false_cure: bool = False

    def is_wrong(self, hazards: Hazards) -> bool:
        return self.false_cure or self.named not in (None, hazards.answer)


def bisection_of(hazards: Hazards) -> Bisection:
    """With the default limits. A rollback's diff shows what it undoes, as bot/history/fates.py would read it."""
    settings = Repo(
        executor="local",
        url="/consumer" if hazards.pins else None,
        build="make",
        test="check" if hazards.step == "test" else None,
        metric=Metric(pattern="(x)") if hazards.slower_by else None,
    )
    target = diagnose_text(TARGETS[hazards.step]) if hazards.log else None
    request = Request(settings=settings, limits=Limits(backoff_seconds=0), target=target, workaround=hazards.lull > 0)
    undone = hazards.rolled_back
    history = scripted_history(request, SIZE, hazards.prior, rollbacks={undone.start: undone.stop} if undone else None)
    if hazards.pins:
        add_consumer(history, hazards.pins)
    return run_scripted(request, history, hazards, slots=hazards.slots)


def xla_bisect(hazards: Hazards) -> Result:
    bisection = bisection_of(hazards)
    verdict = bisection.verdict
    assert verdict and verdict.reason != BUG, f"seed {hazards.seed}"
    cured = any(tried.patch for tried in verdict.workarounds)
    return Result(number_of(verdict.commit.sha) if verdict.commit else None, bisection.builds, cured)


def plain_seconds(seed: int, *, cached: bool) -> float:
    """The time that a plain history's commands take, less the first build where that is a log's bad end."""
    hazards = plain(seed)
    hazards.cached = cached
    trials = bisection_of(hazards).trials
    steps = [step for trial in trials if trial.result for step in (trial.result.build, *trial.result.runs) if step]
    only_to_see_it = hazards.log and number_of(trials[0].subject.xla) == SIZE and hazards.culprit != SIZE
    return sum(step.seconds for step in steps) - only_to_see_it * ORDINARY


class _Script:
    """A history as one shell script shows it to a tool: it builds unless it just did, then tests. It uses slot 0."""

    def __init__(self, hazards: Hazards) -> None:
        self.size, self.prior = SIZE, hazards.prior or None
        self._hazards, self._calls, self._held = hazards, Counter[str](), -1

    def exit_code(self, position: int, attempt: int) -> int:
        for step in ("build", "test")[self._held == position : 1 + (self._hazards.step == "test")]:
            self._calls[step] += 1
            call = Call(
                "build" if step == "build" else "test",
                position,
                0,
                self._calls["build"],
                self._calls["test"],
                cast(TrialSpec, None),
            )
            failed = self._hazards(call).code
            if step == "build":
                self._held = position if self._hazards.step == "test" and not failed else -1
            if failed:
                return 1
        return 0


def _peer(tool: Callable[[peers.Probed], Answer], hazards: Hazards) -> Result:
    answer = tool(_Script(hazards))
    return Result(answer.candidates[0] if answer.kind == "boundary" else None, answer.builds)


def _cell(pairs: list[tuple[Hazards, Result]]) -> str:
    if not pairs:
        return "-"
    innocent = sum(result.is_wrong(hazards) for hazards, result in pairs)
    findable = [result.named == hazards.answer for hazards, result in pairs if hazards.findable]
    found = f"{mean(findable):.1%}" if findable else "-"
    return f"{innocent} / {found} / {mean(result.builds for _, result in pairs):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true", help="run only xla-bisect")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with tempfile.TemporaryDirectory() as folder:
        tools: dict[str, Callable[[Hazards], Result]] = {"xla-bisect": xla_bisect}
        if not options.no_peers:
            tools["`git bisect run`"] = partial(_peer, peers.GitBisect(Path(folder), SIZE))
            tools["git-bayesect"] = partial(_peer, peers.bayesect)
        results = []
        for tool in tools.values():
            # The other tools know no consumer, metric or workaround.
            drawn = [h for h in map(mixed, seeds) if tool is xla_bisect or not (h.pins or h.slower_by or h.lull)]
            results.append([(hazards, tool(hazards)) for hazards in drawn])
    print("Each cell: innocent commits named / findable culprits found / mean builds\n")
    print(f"| Histories | Count | {' | '.join(tools)} |\n" + "| --- " * (2 + len(tools)) + "|")
    for name in ("all", *CHANCES, *KINDS):
        columns = [[pair for pair in pairs if name in ("all", *pair[0].names)] for pairs in results]
        print(f"| {name[0].upper() + name[1:]} | {len(columns[0])} | {' | '.join(map(_cell, columns))} |")
    print(
        "\nSeeds that xla-bisect got wrong:",
        [h.seed for h, result in results[0] if result.is_wrong(h)],
    )
    missed = [hazards.seed for hazards, result in results[0] if hazards.findable and result.named is None]
    print("Seeds whose culprit it missed:", missed)
    for cached in (True, False):
        seconds = mean(plain_seconds(seed, cached=cached) for seed in seeds[:_PLAIN_SEEDS])
        print(f"Plain histories {'with' if cached else 'without'} a build cache: a mean of {seconds:.0f} s")


if __name__ == "__main__":
    main()
