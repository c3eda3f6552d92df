"""Whether real failures of real tools are told apart: `python -m benchmarks.failure_pairs [--release CHECKOUT]`.

Each tool is run on one good input and three bad ones, twice each and in fresh folders, inside each wrapper.
"""

import argparse
import io
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from bot.inquiry.evidence.judge import Target
from bot.record.bisection import Trial
from bot.record.history import Subject
from workers.diagnosis import diagnose_text, read_pass
from workers.diagnosis.contrast import contrasted
from workers.trial import StepResult, TrialResult

# For each tool: its input's name, its command, the good input and the bad ones.
# fmt: off
RECOGNISED = {
    "gcc": ("a.c", "gcc -c $PWD/a.c", "int f(void) { return 1; }", "int f(void) { return x; }", "int f(void) { return y; }", "#include <gone.h>"),
    "g++": ("a.cc", "g++ a.cc", "int main() {}", "int f(); int main() { f(); }", "int g(); int main() { g(); }", "int main() { int a = \"\"; }"),
    "python": ("a.py", f"{sys.executable} $PWD/a.py", "print(1)", "{}['axis']", "{}['stable']", "import gone"),
    "pytest": ("a_test.py", f"{sys.executable} -m pytest -q", "def test_a(): pass", "def test_a(): {}['axis']", "def test_a(): int('x')", "def test_b(): int('x')"),
    "patch": ("a.diff", "echo a > f; echo a > g; patch -f -p0 < a.diff", *(f"--- {f}\n+++ {f}\n@@ -1 +1 @@\n-{old}\n+b" for f, old in ("fa", "fz", "gz", "hz"))),
}
UNRECOGNISED = {
    "node": ("a.js", "node $PWD/a.js", "console.log(1)", "require('gone')", "require('lost')", "throw 'no layout'"),
    "perl": ("a.pl", "perl $PWD/a.pl", "print qq(1\\n)", "use Gone;", "use Lost;", "shard(1);"),
    "jq": ("a.jq", "echo 1 | jq -f a.jq", ".", "shard", "fuse", ".layout"),
    "awk": ("a.awk", "awk -f $PWD/a.awk", "BEGIN { print 1 }", "BEGIN { shard() }", "BEGIN { fuse() }", "BEGIN { print ( }"),
    "sqlite3": ("a.sql", "sqlite3 -bail < a.sql", "select 1;", "select * from shards;", "select * from fusions;", "select layout;"),
    "javac": ("A.java", "javac A.java", *(f"class A {{ int f() {{ return {text}; }} }}" for text in ("1", "shard", "fusion", "true"))),
    "as": ("a.s", "as a.s", "nop", "shard", "fuse", ".layout"),
    "sed": ("a.sed", "echo a | sed -f a.sed", "p", "b shard", "b fusion", "s/a/b"),
    "diff": ("a", "printf 'add\\ndot\\n' | diff - a", "add\ndot", "add\nsort", "add\nscatter", "gather\ndot"),
    "git": ("a", "git init -q -b main . && git $(cat a)", "status -s", "checkout shard", "checkout fusion", "log"),
    "tar": ("a", "tar cvf out.tar -T a", "a", "shard", "fusion", "a\nlayout"),
    "openssl": ("a", "openssl $(cat a)", "version", "dgst shard", "dgst fusion", "x509 -in a"),
}
# fmt: on
_CALLER = """import subprocess
if subprocess.run(["sh", "tool.sh"]).returncode:
    raise RuntimeError("The step 'generate' of the pipeline was unsuccessful")
"""
# For each wrapper, the files that it needs and its command.
WRAPPERS = {
    "shell": ({}, "sh tool.sh"),
    "make": ({"Makefile": "all:\n\tsh tool.sh\n"}, "make"),
    "python": ({"caller.py": _CALLER}, f"{sys.executable} caller.py"),
    "clean-up": ({}, 'date; sh tool.sh; code=$?; echo "Could not remove $PWD/lock, going on"; exit $code'),
    "CI step": ({}, 'sh tool.sh || { echo "::error::Stage generate is broken (pid $$)"; exit 1; }'),
}
_IN_THE_RELEASE = """import json, sys
from workers.diagnosis import diagnose_text, shows
def same(first, second):
    wanted, seen = (diagnose_text(text, exit_code=code).failures for code, text in (first, second))
    return any(shows(one, other) for one in seen for other in wanted)
json.dump([same(*pair) for pair in json.load(sys.stdin)], sys.stdout)
"""
Run = tuple[int, str]


@dataclass(frozen=True)
class Pair:
    name: str
    passing: Run
    first: Run
    second: Run
    is_repeat: bool


def _run(file: str, command: str, content: str, wrapper: str) -> Run:
    files, outer = WRAPPERS[wrapper]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {file: f"{content}\n", "tool.sh": command, **files}.items():
            Path(folder, name).write_text(text)
        done = subprocess.run(
            outer, shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
    return done.returncode, done.stdout.decode(errors="replace")


def pairs_of(tool: str, wrapper: str) -> Iterator[Pair]:
    file, command, good, *bad = (RECOGNISED | UNRECOGNISED)[tool]
    passing = _run(file, command, good, wrapper)
    runs = [(_run(file, command, text, wrapper), _run(file, command, text, wrapper)) for text in bad]
    assert passing[0] == 0 and all(first[0] for first, _ in runs), f"{tool} does not end as expected"
    name = f"{tool} in {wrapper}"
    yield from (Pair(name, passing, first, again, is_repeat=True) for first, again in runs)
    yield from (Pair(name, passing, one[0], other[1], is_repeat=False) for one, other in permutations(runs, 2))


def same_in_a_search(pair: Pair) -> bool:
    """As a bisection judges the second run, once its bad end gave the first."""
    first, second = (diagnose_text(text, exit_code=code) for code, text in (pair.first, pair.second))
    steps = (
        StepResult(exit_code=pair.first[0], seconds=0, diagnosis=first),
        StepResult(exit_code=0, seconds=0, printed=tuple(read_pass(io.BytesIO(pair.passing[1].encode())))),
    )
    trials = [
        Trial(id=str(at), subject=Subject(xla=str(at)), slot="", started=0, result=TrialResult(build=step))
        for at, step in enumerate(steps)
    ]
    return Target(first.failures).contrasted_in(trials).sighting(second) is not None


def same_signature(pair: Pair) -> bool:
    """As `diagnose --passing` shows them."""
    passing = read_pass(io.BytesIO(pair.passing[1].encode()))
    first, second = (contrasted(diagnose_text(text), passing).key for _, text in (pair.first, pair.second))
    return first.signature == second.signature


def _in_the_release(pairs: list[Pair], checkout: Path) -> list[bool]:
    asked = json.dumps([(pair.first, pair.second) for pair in pairs])
    command = [sys.executable, "-c", _IN_THE_RELEASE]
    return list(json.loads(subprocess.check_output(command, input=asked, cwd=checkout, text=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of an earlier release, to compare with")
    options = parser.parse_args()
    tools = [tool for tool in RECOGNISED | UNRECOGNISED if tool.startswith("py") or shutil.which(tool)]
    pairs = [pair for tool in tools for wrapper in WRAPPERS for pair in pairs_of(tool, wrapper)]
    answers = {"A search": list(map(same_in_a_search, pairs)), "`diagnose --passing`": list(map(same_signature, pairs))}
    if options.release:
        answers["The release"] = _in_the_release(pairs, options.release)
    print(
        f"{len(tools)} tools, {len(set(tools) & UNRECOGNISED.keys())} with no recogniser, in {len(WRAPPERS)} wrappers\n"
    )
    print(
        "| Judged by | Different failures called the same | Repeats called the same | Wrong in |\n" + "| --- " * 4 + "|"
    )
    for judge, sames in answers.items():
        judged = list(zip(pairs, sames, strict=True))
        different, repeats = ([same for pair, same in judged if pair.is_repeat == kind] for kind in (False, True))
        wrong = list(dict.fromkeys(pair.name for pair, same in judged if same != pair.is_repeat))
        counts = f"{sum(different)} of {len(different)} | {sum(repeats)} of {len(repeats)}"
        print(f"| {judge} | {counts} | {', '.join(wrong[:12])} |")


if __name__ == "__main__":
    main()
