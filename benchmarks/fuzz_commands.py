"""Fuzz the reader of `/bisect` commands, then show that its time grows no faster than its input.

python -m benchmarks.fuzz_commands --seconds 600 --seed 1
"""

import argparse
import random
import re
import time
from collections import Counter

from bot.github.commands import LONGEST_COMMAND, Command, MistakeError, find_command, parse_command
from workers.config.settings import DEFAULT_ENVIRONMENT, DependencyRecipe, Environment, NamedTest, Repo

REPO = Repo(
    environments={"cuda12": Environment()},
    tests={"smoke": NamedTest(command="true")},
    dependencies={"llvm": DependencyRecipe(url="llvm")},
)
PIECES = (
    *("/bisect", "/BISECT", "verify", "fix", "all", "workaround", "status", "cancel", "retry", "help", "please", "to"),
    *("env=", "test=", "dependency=", "cuda12", "smoke", "llvm", "32ebd69", "06BBCD1A79", "f" * 40, "openxla/xla@"),
    *("https://example.com/openxla/xla/commit/", "https://example.com/openxla/xla/compare/", "https://", "[x](", "["),
    *(" ", "    ", "\t", "\n", "\r\n", "\n\n", "..", "...", "…", ".", ",", "=", "-", "--", "/", "@", "#", "?", ")"),
    *("good=", "bad ", "job=", "HEAD", "v1.2", "#17182", "stop", "resume", "thanks", ":pray:", "~", "^", "“"),
    *("`", "```", "~~~", "> ", "- ", "<!--", "-->", "<pre>", "</pre>", "$(", ";", "'", '"', "\x00", "\x1b[", "\u212a"),
)
SEEDS = (
    "/bisect",
    "/bisect 32ebd69..06bbcd1a79 env=cuda12 test=smoke all workaround",
    "Thanks!\r\n\r\n> /bisect cancel\r\n\r\n`/bisect verify openxla/xla@29bd19c`\r\n",
    "/bisect fix [range](https://example.com/openxla/xla/compare/32ebd69...06bbcd1) dependency=llvm",
)
LONGEST_COMMENT = 65_536


def read(body: str) -> str:
    """Read a comment as the bot does, and check what comes out. Returns what it was taken for."""
    text = find_command(body)
    if text is None:
        return "no command"
    try:
        command = parse_command(text, REPO)
    except MistakeError as mistake:
        assert find_command(str(mistake)) is None and "\n" not in str(mistake), body
        return "mistake"
    _check(command)
    return "command"


def _check(command: Command) -> None:
    for commit in (command.good, command.bad, command.revision):
        assert commit is None or re.fullmatch(r"#\d+|[A-Za-z0-9][\w./+~^-]*", commit, re.ASCII), command
        assert ".." not in (commit or ""), command
    assert command.environment in (DEFAULT_ENVIRONMENT, *REPO.environments), command
    assert command.test in (None, *REPO.tests) and command.dependency in (None, *REPO.dependencies), command


def mutate(body: str, chance: random.Random) -> str:
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(body))
        end = min(len(body), start + chance.choice((0, 0, 1, 8)))
        piece = chr(chance.randrange(0xD800)) if chance.random() < 0.1 else chance.choice(PIECES)
        body = body[:start] + piece * chance.choice((0, 1, 1, 1, 1, 2, 50)) + body[end:]
    return body[:LONGEST_COMMENT]


def fuzz(seconds: float, seed: int) -> Counter[str]:
    chance, pool = random.Random(seed), list(SEEDS)
    counts: Counter[str] = Counter()
    end = time.process_time() + seconds
    while time.process_time() < end:
        body = mutate(chance.choice(pool if chance.random() < 0.5 else SEEDS), chance)
        counts[outcome := read(body)] += 1
        if outcome != "no command" and len(body) < 2 * LONGEST_COMMAND:
            pool = [*pool[-500:], body]
    return counts


def _seconds(body: str) -> float:
    def once() -> float:
        start = time.process_time()
        read(body)
        return time.process_time() - start

    return min(once() for _ in range(5))


def growth() -> tuple[float, float, str]:
    """Over runs of one or two pieces: the most time at GitHub's limit, and the worst ratio to a tenth of that size."""
    units = {*PIECES, *(first + second for first in PIECES for second in (" ", "a", "`", "\n", "/", "."))}
    slowest, worst = 0.0, (0.0, "")
    for opening in ("", "/bisect ", "```\n", "`"):
        for unit in sorted(units):
            body = opening + unit * (LONGEST_COMMENT // len(unit))
            large, small = _seconds(body), _seconds(body[: LONGEST_COMMENT // 10])
            slowest, worst = max(slowest, large), max(worst, (large / small, opening + unit))
    return slowest, *worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="of processor time")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    counts = fuzz(options.seconds, options.seed)
    print(f"{counts.total():,} comments without a crash: {dict(counts)}")
    slowest, ratio, unit = growth()
    print(f"Ten times the input took at most {ratio:.1f} times as long (a run of {unit!r})")
    print(f"The slowest comment of {LONGEST_COMMENT:,} characters took {slowest * 1000:.0f} ms")


if __name__ == "__main__":
    main()
