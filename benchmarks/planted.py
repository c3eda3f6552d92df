"""Plant a culprit at ten places across a real pin update, and find each with the consumer's real patches applied.

Usage: python -m benchmarks.planted XLA_CLONE CONSUMER_CLONE UPDATE_COMMIT
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from workers.git.repository import Repository
from workers.pins import find_pin

PLACES = 10
# A build with no patched file would prove nothing about patches, so it skips.
BUILD = """cd "$XLA_DIR"; git diff --quiet HEAD && exit 125
if git merge-base --is-ancestor {culprit} HEAD; then echo "FAILED: planted"; exit 1; fi"""


def main(upstream: str, consumer: str, update: str) -> int:
    xla, project = Repository.open(Path(upstream)), Repository.open(Path(consumer))
    old, new = (find_pin(project, project.resolve(tree)).commit for tree in (f"{update}^", update))
    commits = xla.run("rev-list", "--first-parent", "--reverse", f"{old}..{new}").split()
    print("| Position | Exact | Builds | Patch files at the culprit | Conditions differed |")
    print("| --- | --- | --- | --- | --- |")
    found = 0
    with tempfile.TemporaryDirectory() as state:
        for index in (place * (len(commits) - 1) // (PLACES - 1) for place in range(PLACES)):
            options = {"upstream": upstream, "consumer": consumer, "base": f"{update}^", "head": update, "state": state}
            flags = [f"--{name}={value}" for name, value in options.items()]
            command = [sys.executable, "-m", "bot", "run", *flags, "--build", BUILD.format(culprit=commits[index])]
            answer = json.loads(subprocess.run([*command, "--json"], capture_output=True, check=False).stdout)
            patches = [len(trial["patches"]) for trial in answer["trials"] if trial["commit"] == commits[index]]
            found += (exact := answer["commit"] == commits[index])
            differed = bool(answer["differences"])
            print(f"| {index + 1} | {exact} | {answer['builds']} | {patches[-1:]} | {differed} |", flush=True)
    print(f"{found} of {PLACES} found exactly, in a range of {len(commits)} commits")
    return 0 if found == PLACES else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
