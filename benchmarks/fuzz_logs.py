"""Fuzz the log reader with a seeded mutator, and check that its time grows with the input and no faster.

Usage: python -m benchmarks.fuzz_logs [--seconds 600] [--seed 0] [LOG ...]
"""

import argparse
import gzip
import io
import random
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks import fuzzing
from benchmarks.fuzzing import GROWTH, WORST_RATIO
from bot.suspects.clues import clues_from
from tests.diagnosis.logs import LOGS
from workers.config.errors import UserError
from workers.diagnosis import Diagnosis, cannot_start, diagnose, numbers_differ, shows, untested
from workers.diagnosis.lines import LONGEST_LINE
from workers.diagnosis.reading import read_blocks
from workers.diagnosis.recognisers import RECOGNISERS
from workers.diagnosis.target import read_user_log

TOKENS = (
    *"()[]{}<>\"'`#\\\n\t\r =+%,.:/@*_-|\0\x1b\ufeff\u2018\u0130\u0663",
    *("::", "//", "...", "9" * 30, "_ZN", "E   ", "\x1b[", ": error: ", "ERROR: ", " vs. ", "```", "0x", ".py::"),
    *sorted({keyword for recogniser in RECOGNISERS for keyword in recogniser.keywords}),
)
CASES_PER_SCALING_CHECK = 200
SMALL_BYTES = 30_000
# Shorter times are mostly noise.
NOISE_SECONDS = 0.01


fragment = partial(fuzzing.fragment, whole_lines=0.3)


def mutate(seeds: list[str], chance: random.Random) -> str:
    text = "".join(chance.choices(seeds, k=chance.choice((1, 1, 2, 3))))
    for _ in range(chance.choice((1, 2, 5, 12))):
        cut, donor = fragment(text, chance), chance.choice(seeds)
        patch = chance.choice(("", chance.choice(TOKENS), donor[fragment(donor, chance)], text[cut] * 30))
        text = text[: cut.start] + patch + text[cut.stop :]
    return text


def encode(text: str, chance: random.Random) -> bytes:
    data = text.encode(chance.choice(("utf-8",) * 8 + ("utf-16", "utf-16-be", "cp1252")), errors="replace")
    data = gzip.compress(data, mtime=0) if chance.random() < 0.05 else data
    if data and chance.random() < 0.1:
        at = chance.randrange(len(data))
        data = data[:at] + chance.randbytes(2) + data[at + chance.choice((1, len(data))) :]
    return data


def check(data: bytes) -> None:
    """Any exception is a finding."""
    diagnosis = diagnose(io.BytesIO(data))
    assert diagnosis.key.signature
    assert Diagnosis.model_validate_json(diagnosis.model_dump_json()) == diagnosis
    again = diagnose(io.BytesIO(data), watch=diagnosis.failures)
    assert any(shows(failure, diagnosis.key) for failure in again.failures)
    assert not numbers_differ(diagnosis.key, diagnosis.key)
    assert any(failure.kind in ("timeout", "infra") for failure in diagnose(io.BytesIO(data), hung_after=1).failures)
    clues_from(diagnosis)
    cannot_start(diagnosis, 2)
    untested(io.BytesIO(data), diagnosis.failures)
    with suppress(UserError):
        read_user_log("log", read_blocks(io.BytesIO(data)))


def seconds_for(text: str) -> float:
    stream, start = io.BytesIO(text.encode()), time.process_time()
    with suppress(UserError):
        read_user_log("log", read_blocks(stream))
    return time.process_time() - start


def scaling(text: str, chance: random.Random) -> tuple[float, float, str]:
    """Repeat one fragment in place: how the time grows, the seconds per megabyte, and the fragment."""
    cut = fragment(text, chance)
    unit = text[cut] or chance.choice(TOKENS)
    # Either one huge run, or many that each fill a line.
    run = chance.choice((None, LONGEST_LINE - 200))

    def pumped(size: int) -> str:
        once = text[: cut.start] + unit * ((run or size) // len(unit)) + text[cut.stop :] + "\n"
        return once * max(1, size // len(once))

    small, large = pumped(SMALL_BYTES), pumped(SMALL_BYTES * GROWTH)
    seconds = seconds_for(large)
    ratio = seconds / max(seconds_for(small), NOISE_SECONDS) * GROWTH * len(small) / len(large)
    return ratio, seconds * 1e6 / len(large), unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="more logs to mutate")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    seeds = [text for _, _, text in LOGS.values()] + [path.read_text(errors="replace") for path in options.logs]
    deadline, cases, scalings = time.monotonic() + options.seconds, 0, []
    while time.monotonic() < deadline:
        chance = random.Random(f"{options.seed}:{cases}")
        text = mutate(seeds, chance)
        try:
            check(encode(text, chance))
        except Exception:
            print(f"Case {cases} of seed {options.seed}: {text!r}", file=sys.stderr)
            raise
        if cases % CASES_PER_SCALING_CHECK == 0:
            scalings.append(scaling(text, chance))
        cases += 1
    ratio, _, steepest = max(scalings)
    _, rate, slowest = max(scalings, key=lambda row: row[1])
    print(f"{cases:,} cases, no crash. {len(scalings)} inputs grown {GROWTH} times:")
    print(f"at worst {ratio:.1f} times the time ({steepest[:60]!r}) and {rate:.1f} s per MB ({slowest[:60]!r})")
    sys.exit(ratio > WORST_RATIO)


if __name__ == "__main__":
    main()
