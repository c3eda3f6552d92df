"""The closing lines of test runners and build tools: how many tests ran, and whether the tool gave up."""

import re
from collections import Counter

from workers.diagnosis.finding import Recogniser, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.signature import basename

_PYTEST = re.compile(
    r"(?:=+ )?((?:\d{1,9} [a-z]++(?: (?!in )[a-z]++)?(?:, )?)++|no tests ran)"
    r" in [\d.]+ ?s(?:econds)?(?: \([\d:]+\))?(?: =+)?$"
)
_PYTEST_WORDS = re.compile(r"passed|failed|skipped|error|deselected|tests? collected|no tests")
_PYTEST_DOTS = re.compile(r"(?:(\S+\.py) )?([.sxXFE]++) *(?:\[ *\d+%\])?$")
_PYTEST_STOP = re.compile(r"!{3,} .{0,200}(?:stopping after|Interrupt|Exit)|INTERNALERROR>|.{0,20}node down: ")
_UNITTEST = re.compile(r"Ran (\d{1,9}) tests? in ")
_UNITTEST_VERDICT = re.compile(r"OK\b|FAILED \(|NO TESTS RAN")
_GTEST = re.compile(r"\[ +(PASSED|FAILED|SKIPPED) +\] (\d{1,9}) tests?\b")
_BAZEL = re.compile(r"Executed (\d{1,9}) out of (\d{1,9}) tests?: (.*)")
_NO_TARGETS = re.compile(r"INFO: Found (?:\d+ targets? and )?0 test targets|INFO: Found 0 targets|No tests were found")
_GAVE_UP = re.compile(
    r"Target \S+ failed to build|(?:FAILED|ERROR|INFO): Build did NOT|ERROR: Build failed\. Not running"
    r"|g?make(?:\[\d+\])?: \*\*\* \[.*\] Error \d+$|ninja: build stopped"
)
_SUCCEEDED = re.compile(
    r"(?:INFO: )?Build (?:completed successfully|succeeded)|Successfully (?:built|installed)|BUILD SUCCESS"
    r"|Finished: SUCCESS|Job succeeded|100% tests passed|All (?:\d+ )?(?:tests|checks) passed"
    r"|.{0,40}(?:completed|exited|finished) with (?:exit )?(?:code|status) 0\b",
    re.IGNORECASE,
)
# A tool that gives up is followed within so many lines by the tools that ran it.
_SAME_ENDING = 150


def _counted(pattern: str, text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for match in re.finditer(pattern, text):
        counts[match["word"]] += int(match["count"])
    return counts


def _close(line: LogLine, scope: Scope, *, python: bool, passed: int, failed: int, **others: int) -> None:
    scope.tally.cases.add(passed, failed, **others)
    scope.tally.python |= python
    scope.tally.running.clear()
    if passed and not failed:
        scope.succeeded = line.number


def _read_pytest(line: LogLine, scope: Scope) -> None:
    tally = scope.tally
    if (match := _PYTEST.match(line.text)) and _PYTEST_WORDS.search(match[1]):
        n = _counted(r"(?P<count>\d+) (?P<word>[a-z]+)", match[1])
        passed, failed = n["passed"] + n["xpassed"], n["failed"] + n["error"] + n["errors"]
        skipped = n["skipped"] + n["xfailed"]
        _close(line, scope, python=True, passed=passed, failed=failed, skipped=skipped, deselected=n["deselected"])
    elif match := _PYTEST_DOTS.match(line.text):
        if match[1]:
            tally.enter_file(basename(match[1]))
        skipped = match[2].count("s") + match[2].count("x")
        tally.file.add(passed=len(match[2]) - skipped, skipped=skipped)
    elif _PYTEST_STOP.match(line.text):
        tally.cut_short = True


def _read_unittest(line: LogLine, scope: Scope) -> None:
    if (ran := _UNITTEST.match(line.text)) and _UNITTEST_VERDICT.match(verdict := line.following()):
        n = _counted(r"(?P<word>[a-z][a-z ]*+)=(?P<count>\d{1,9})", verdict[:200])
        failed = n["failures"] + n["errors"] + n["unexpected successes"]
        skipped = n["skipped"] + n["expected failures"]
        passed = max(0, int(ran[1]) - failed - skipped)
        _close(line, scope, python=True, passed=passed, failed=failed, skipped=skipped)


def _read_gtest(line: LogLine, scope: Scope) -> None:
    if match := _GTEST.match(line.text):
        count, cases = int(match[2]), scope.tally.cases
        if match[1] == "PASSED":
            _close(line, scope, python=False, passed=count, failed=0)
        elif match[1] == "FAILED":
            cases.failed += count
        else:
            cases.skipped += count


def _read_bazel(line: LogLine, scope: Scope) -> None:
    tally = scope.tally
    if match := _BAZEL.match(line.text):
        n = _counted(r"(?P<count>\b\d{1,9}) (?:tests? |was |were )?(?P<word>pass|fail|skip)", match[3])
        tally.targets.add(passed=max(0, int(match[1]) - n["fail"]), failed=n["fail"], skipped=n["skip"])
        tally.unexecuted += max(0, int(match[2]) - int(match[1]) - n["skip"])
        tally.cut_short |= bool(n["fail"] and n["skip"]) or "to build" in match[3]
        tally.running.clear()
        scope.succeeded = scope.succeeded if n["fail"] else line.number
    elif _NO_TARGETS.match(line.text):
        tally.targets.add()


def _read(line: LogLine, scope: Scope) -> None:
    for read in (_read_pytest, _read_unittest, _read_gtest, _read_bazel):
        read(line, scope)
    if _GAVE_UP.match(line.text):
        if scope.gave_up is None or line.number - scope.gave_up.number > _SAME_ENDING:
            scope.gave_up = line
        scope.end_action(line)
        scope.one_target |= line.text.startswith(("Target ", "ERROR: Build failed. Not running"))
    elif _SUCCEEDED.match(line.text):
        scope.succeeded = line.number


_WORDS = (
    "passed", "fail", "error", "skipped", "deselected", "ran ", "collected in", "%]", "!!! ", "node down", "executed ",
    "0 test targets", "found 0", "no tests", "did not complete", "ninja: ", "succe", "code 0", "status 0",
)  # fmt: skip
SUMMARY = Recogniser(_WORDS, _read)
