"""The search beside `git bisect run` and git-bayesect on seeded histories: `python -m benchmarks.simulate`."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks.farm import Farm
from benchmarks.histories import ROWS, Answer, History, deterministic
from benchmarks.peers import GitBisect, bayesect

SIZE = 128
PARALLEL_SIZE = 281
WORKERS = 4

Tool = Callable[[History], Answer]


def product(history: History) -> Answer:
    return Farm(history).search()


def _cell(tool: Tool, histories: list[History]) -> str:
    answers = list(map(tool, histories))
    right = mean(map(Answer.is_right, answers, histories))
    wrong = mean(map(Answer.blames_wrongly, answers, histories))
    builds, runs = mean(answer.builds for answer in answers), mean(answer.runs for answer in answers)
    return f"{100 * right:.1f} / {100 * wrong:.1f} / {builds:.1f} / {runs:.0f}"


def _print_comparison(tools: dict[str, Tool], seeds: range) -> None:
    print("Each cell: right % / wrong commit named % / mean builds / mean test runs\n")
    print(f"| History | {' | '.join(tools)} |")
    print("| --- " * (1 + len(tools)) + "|")
    for name, vary in ROWS.items():
        histories = [vary(deterministic(SIZE, seed)) for seed in seeds]
        print(f"| {name} | {' | '.join(_cell(tool, histories) for tool in tools.values())} |", flush=True)


def _print_parallel(seeds: range) -> None:
    print(f"\n| {WORKERS} workers, {PARALLEL_SIZE} commits | Right | Mean rounds | Most rounds | Mean builds started |")
    print("| --- " * 5 + "|")
    histories = [deterministic(PARALLEL_SIZE, seed) for seed in seeds]
    for name, repeatable in (("A build fails", False), ("A test fails", True)):
        answers = [Farm(history, WORKERS, repeatable).search() for history in histories]
        right = mean(map(Answer.is_right, answers, histories))
        rounds, builds = [answer.rounds for answer in answers], mean(answer.builds for answer in answers)
        print(f"| {name} | {right:.1%} | {mean(rounds):.1f} | {max(rounds)} | {builds:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true", help="run only the product's search")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with tempfile.TemporaryDirectory() as folder:
        tools: dict[str, Tool] = {"xla-bisect": product}
        if not options.no_peers:
            tools |= {"git bisect run": GitBisect(Path(folder), SIZE), "git-bayesect": bayesect}
        _print_comparison(tools, seeds)
    _print_parallel(seeds)


if __name__ == "__main__":
    main()
