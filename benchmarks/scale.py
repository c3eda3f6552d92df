"""Time and memory of a whole `run`, with ranking, as the range grows.

Usage: python -m benchmarks.scale
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from demo.history import History

SIZES = (300, 3000, 17_000)
BUILD = '[ ! -e broken ] || { echo "xla/gpu.cc:1:1: error: unknown type name Stream"; exit 1; }'


def measure(folder: Path, size: int) -> str:
    history, culprit = History(folder / "xla.git"), size * 5 // 8
    for number in range(size + 1):
        files = {f"xla/pass_{number % 200}.cc": f"int level = {number};\n"}
        history.add(f"Change {number}", files | ({"broken": ""} if number == culprit else {}))
    commits = history.write()
    options = ["--upstream", str(history.path), "--good", commits[0], "--bad", commits[-1], "--build", BUILD]
    command = [sys.executable, "-m", "bot", "run", *options, "--state", str(folder / "state"), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        answer = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    right, seconds = answer["commit"] == commits[culprit], usage.ru_utime + usage.ru_stime
    return f"| {size:,} | {right} | {answer['builds']} | {seconds:.1f} | {usage.ru_maxrss / 1024:.0f} |"


def main() -> None:
    print("| Commits | Right | Builds | CPU seconds | Peak MB |\n| --- | --- | --- | --- | --- |")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), size), flush=True)


if __name__ == "__main__":
    main()
