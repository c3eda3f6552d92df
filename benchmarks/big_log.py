"""Time and peak memory of `xla-bisect diagnose` on very large logs, fed through a pipe.

Usage: python -m benchmarks.big_log [--megabytes 500]
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable

ERROR = b"\nld.lld: error: undefined symbol: xla::Ring::Spin(int)\n"
SIGNATURE = "undefined symbol xla::Ring::Spin"
MEGABYTE = 1_000_000


def build_output(number: int) -> bytes:
    progress = b"2025-03-09T01:01:48.0401234Z \x1b[32m[%d / 90,000]\x1b[0m Compiling xla/service/pass_%d.cc; 3s local\n"
    warning = b"xla/service/error_%d.cc:12:3: warning: unused variable 'status' [-Wunused-variable]\n" % number
    return progress % (number, number) * 50 + warning


def passing_tests(number: int) -> bytes:
    chatter = b"I0309 01:01:48.040123 4141 service.cc:148] XLA service 0x5647cfdd initialized for platform Host\n"
    return b"[ RUN      ] Ring.Case%d\n%b[       OK ] Ring.Case%d (3 ms)\n" % (number, chatter * 20, number)


SHAPES: dict[str, Callable[[int], bytes]] = {
    "Build output": build_output,
    "Passing tests": passing_tests,
    "One endless line": lambda _: b"." * MEGABYTE,
}


def measure(piece: Callable[[int], bytes], size: int) -> tuple[float, float]:
    """CPU seconds and peak megabytes. The only error lies in the middle."""
    command = [sys.executable, "-m", "bot", "diagnose", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        written = number = 0
        for limit, ending in ((size // 2, ERROR), (size, b"")):
            while written < limit:
                number += 1
                written += process.stdin.write(piece(number))
            process.stdin.write(ending)
        process.stdin.close()
        result = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    if result["signature"] != SIGNATURE:
        sys.exit(f"The error was missed: {result}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MEGABYTE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    largest = parser.parse_args().megabytes
    print("| Log | MB | CPU seconds | Peak memory, MB |\n| --- | --- | --- | --- |")
    for name, piece in SHAPES.items():
        for megabytes in (largest // 10, largest):
            seconds, peak = measure(piece, megabytes * MEGABYTE)
            print(f"| {name} | {megabytes} | {seconds:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
