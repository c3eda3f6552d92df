"""Make cases for the replay from commit messages that quote an error and cite exactly one recent commit.

The cited commit is taken as the culprit, unchecked. Its range is 281 commits that end at a seeded random point
between it and the citing commit.

With `--silent`, the messages need only speak of a failure at run time, and each log is one line that gives no hint.
Their clues are what a reporter might know: the backend in the citing commit's title, and the flags in its message.

Usage: python -m benchmarks.mine_cases CLONE FOLDER [--unlike CASES] [--silent]
"""

import argparse
import json
import random
import re
from pathlib import Path

from benchmarks.replay import read_cases
from bot.suspects.backends import backend_in
from workers.git.repository import Repository

RANGE = 281
LONGEST_GAP = 3000
ERROR = re.compile(
    r"error: |ERROR: |Check failed|RET_CHECK|undefined (?:reference to|symbol:)|\wError: |: Failure|Sanitizer: "
    r"|INTERNAL: |UNIMPLEMENTED: |INVALID_ARGUMENT: |no such (?:target|package)"
)
AT_RUN_TIME = re.compile(
    r"regress|slowdown|crash|segfault|\bhangs?\b|deadlock|wrong (?:result|output)|miscompil|numeric|\bNaN|\bOOM",
    re.IGNORECASE,
)
CITATION = re.compile(r"\b([0-9a-f]{7})[0-9a-f]{0,33}\b|(?:openxla/xla/pull/|#)(\d{4,5})\b")


def quoted_log(message: str) -> str:
    """The fenced blocks that hold an error, or else the lines that do, without the author's account of it."""
    blocks = [block for block in re.findall(r"```[a-z]*(.*?)```", message, re.DOTALL) if ERROR.search(block)]
    return "\n".join(blocks or filter(ERROR.search, message.splitlines())).strip() + "\n"


def hints_in(message: str) -> list[str]:
    backend = backend_in(message.partition("\n")[0])
    return [*filter(None, [backend]), *sorted(set(re.findall(r"--xla_\w+", message)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unlike", type=Path, help="leave out the culprits of these cases")
    parser.add_argument("--silent", action="store_true", help="make run-time cases whose logs give no hint")
    options = parser.parse_args()
    wanted = AT_RUN_TIME if options.silent else ERROR
    taken = {case.culprit for case in read_cases(options.unlike)} if options.unlike else set()
    log = Repository.open(options.clone).run("log", "--first-parent", "--reverse", "-z", "--format=%H%as%B", "HEAD")
    entries = [entry for entry in log.split("\0") if entry]
    commits = [entry[:40] for entry in entries]
    known: dict[str, int] = {}
    for position, entry in enumerate(entries):
        message = entry[50:].partition("Copybara import of the project")[0]
        own = re.match(r"PR #(\d+)", message)
        names = {sha or pull for sha, pull in CITATION.findall(message)} - {own[1] if own else ""}
        cited = [index for index in {known.get(name, 0) for name in names} if index and position - index < LONGEST_GAP]
        known[entry[:7]] = position
        known.setdefault(own[1] if own else "", position)
        # Before 2023, XLA was a folder of TensorFlow, with other paths.
        if len(cited) != 1 or entry[40:44] < "2023" or not wanted.search(message) or commits[cited[0]] in taken:
            continue
        taken.add(commits[cited[0]])
        bad = min(position - 1, cited[0] + random.Random(entry[:40]).randrange(RANGE))
        folder = options.folder / entry[:10]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "log.txt").write_text("FAIL\n" if options.silent else quoted_log(message))
        case = {"culprit": commits[cited[0]], "good": commits[bad - RANGE], "bad": commits[bad], "fix": entry[:40]}
        clues = {"clues": {"hints": hints}} if options.silent and (hints := hints_in(message)) else {}
        (folder / "case.json").write_text(json.dumps(case | clues, indent=2))


if __name__ == "__main__":
    main()
