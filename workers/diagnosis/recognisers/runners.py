"""gtest, absltest, unittest, pytest and `bazel test`: which test is running, and how it ended."""

import re
from itertools import takewhile

from config.variables import redact
from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.model import Kind
from workers.diagnosis.names import located
from workers.diagnosis.recognisers.crashes import STATUS, TIMED_OUT
from workers.diagnosis.recognisers.python import exception
from workers.diagnosis.recognisers.runtime import carried_error
from workers.diagnosis.signature import CUT, canonical_labels, opening

_GTEST = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,.]+\.[^\s,]+)")
_GTEST_FAILURE = re.compile(r"(?:(\S+):(\d{1,7})|unknown file): Failure$")
_GTEST_VALUES = ("Which is:", "Actual:", "Google Test trace", "Stack trace")
_UNITTEST_NAME = r"(?P<method>\w+)(?: \(.{0,200}?\))?? \((?P<owner>\w+(?:\.\w+)+)\)"
_UNITTEST_HEADING = re.compile(rf"(?:FAIL|ERROR): {_UNITTEST_NAME}")
_UNITTEST_PASS = re.compile(rf"{_UNITTEST_NAME} \.\.\. ok$")
_PYTEST_HEADING = re.compile(r"_+ (?:ERROR at \w+ of )?(ERROR collecting .+|[\w.]+(?:\[.*\])?) _+$")
_PYTEST_NODE = r"(?P<node>[^\s:]++::[\w:]++(?:\[.*?\](?= |$))?)"
_PYTEST_AFTER = re.compile(rf"{_PYTEST_NODE} (?:<- \S+ )?(?P<result>PASSED|FAILED|ERROR)\b")
_PYTEST_BEFORE = re.compile(
    rf"(?:\[gw\d+\] (?:\[[ \d]+%\] )?)?(?P<result>PASSED|FAILED|ERROR) {_PYTEST_NODE}(?: - (?P<message>.+))?"
)
# The second form heads a test.log, and streamed output.
_BAZEL_OUTPUT = re.compile(r"=+ Test output for (\S+?)(?: \(.*\))?:$|Executing tests from (\S*//\S+)$")
_BAZEL_RESULT = re.compile(
    r"(?P<label>[@\w.+~-]*+//\S++) +(?:\(.{0,30}cached\) )?(?P<result>PASSED|FAILED|TIMEOUT) in "
)
_BAZEL_NOTICE = re.compile(r"(?P<result>FAIL|TIMEOUT): (?P<label>[@\w.+~-]*+//\S+)")


def _outcome(line: LogLine, test: str, message: str = "") -> LogFinding:
    kind: Kind = "timeout" if message == TIMED_OUT else "test"
    return LogFinding(Role.OUTCOME, kind, line, message, test=redact(test)[:300], subject="")


def _unittest_name(match: re.Match[str]) -> str:
    owner = match["owner"].removesuffix(f".{match['method']}").rpartition(".")[2]
    return f"{owner}.{match['method']}"


def _read_gtest(line: LogLine, scope: Scope) -> LogFinding | None:
    if not (match := _GTEST.search(line.text)):
        return None
    state, test = match.groups()
    if state == "RUN":
        scope.enter(test, line)
        return None
    scope.consume(line)
    scope.test = None
    if state == "OK":
        scope.passes.append(test)
    return _outcome(line, test) if state == "FAILED" else None


def _read_bazel(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _BAZEL_OUTPUT.match(line.text):
        scope.enter(None, line)
        scope.suite = canonical_labels(redact(match[1] or match[2]))[:300]
    elif match := _BAZEL_RESULT.match(line.text) or _BAZEL_NOTICE.match(line.text):
        scope.enter(None, line)
        scope.suite, label = "", canonical_labels(match["label"])
        if match["result"] != "PASSED":
            return _outcome(line, label, TIMED_OUT if match["result"] == "TIMEOUT" else "")
        scope.passes.append(label)
    return None


def _read_headings(line: LogLine, scope: Scope) -> None:
    if match := _UNITTEST_PASS.match(line.text):
        scope.passes.append(_unittest_name(match))
    elif match := _PYTEST_HEADING.match(line.text):
        scope.enter(None if match[1].startswith("ERROR collecting") else match[1], line)
        scope.listing_indent = line.indent
    elif line.text.startswith("---") and " Captured " in line.text:
        scope.captured, scope.listing_indent = True, None
    elif line.text.startswith("=====") or re.match(r"Ran \d+ tests? in |FAILED \((?:failures|errors)=", line.text):
        scope.enter(None, line)


def _read_progress(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _UNITTEST_HEADING.match(line.text):
        scope.enter(_unittest_name(match), line)
        return _outcome(line, _unittest_name(match))
    _read_headings(line, scope)
    return _read_gtest(line, scope) or _read_bazel(line, scope)


def _read_pytest_summary(line: LogLine, scope: Scope) -> LogFinding | None:
    if not (match := _PYTEST_BEFORE.match(line.text) or _PYTEST_AFTER.match(line.text)):
        return None
    scope.consume(line)
    if match["result"] == "PASSED":
        scope.passes.append(match["node"])
        return None
    outcome = _outcome(line, match["node"])
    outcome.files = [match["node"].partition("::")[0]]
    if not (reason := match.groupdict().get("message")):
        return outcome
    # pytest cuts the reason to the terminal's width, in the middle of a word.
    whole = not reason.endswith("...")
    finding = exception(line, reason if whole else reason.rpartition(" ")[0].rstrip(":"))
    if finding.role is not Role.ERROR:
        finding.test = outcome.test
        return finding
    outcome.kind, outcome.subject = finding.kind, finding.subject
    if whole:
        outcome.message = finding.message
    elif finding.subject and finding.kind != "link":
        outcome.message = finding.message.rstrip("#") + CUT
    return outcome


def _without_value(text: str) -> str:
    return text[len("Actual: false (") : -1] if text.startswith("Actual: false (") and text.endswith(")") else text


def _read_gtest_failure(line: LogLine, scope: Scope) -> LogFinding | None:
    if not (match := _GTEST_FAILURE.match(line.text)):
        return None
    details = list(
        takewhile(lambda later: not later.text.startswith("[ ") and "Failure" not in later.text, line.after(6))
    )
    scope.consume(details[-1] if details else line)
    # What the test expected may quote a status that never came.
    actual = (later for later in details if not later.text.startswith("Expected:"))
    carried = next((found for later in actual if (found := carried_error(later, _without_value(later.text)))), None)
    stated = [
        later.text.partition(", actual: ")[0] for later in details[:2] if not later.text.startswith(_GTEST_VALUES)
    ]
    expectation = STATUS.sub("", " ".join(stated))
    finding = carried or LogFinding(Role.ERROR, "test", line, opening(expectation) or "Failure", subject=expectation)
    finding.files = [*finding.files, located(match[1] or "", match[2])]
    return finding


PROGRESS = Recogniser(
    ("[ run ", " ok", "fail", "error", "skipped ]", "passed", "timeout", "__ ", "====", "- captured", "tests from "),
    _read_progress,
)
PYTEST_SUMMARY = Recogniser(("passed", "fail", "error"), _read_pytest_summary)
GTEST_FAILURE = Recogniser(("fail",), _read_gtest_failure)
