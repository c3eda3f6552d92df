"""gtest, absltest, unittest, pytest and `bazel test`: which test is running, and how it ended."""

import re
from itertools import takewhile

from workers.config.variables import redact
from workers.diagnosis.finding import LogFinding, Recogniser, Role, Scope
from workers.diagnosis.lines import LogLine
from workers.diagnosis.matching import TIMED_OUT
from workers.diagnosis.model import Kind
from workers.diagnosis.names import located
from workers.diagnosis.recognisers.crashes import STATUS
from workers.diagnosis.recognisers.python import exception
from workers.diagnosis.recognisers.runtime import carried_error
from workers.diagnosis.signature import CUT, canonical_labels, opening

_GTEST = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED|DISABLED) +\] ([^\s,.]+\.[^\s,]+)")
_GTEST_FAILURE = re.compile(r"(?:(\S+):(\d{1,7})|unknown file): Failure$")
_GTEST_VALUES = ("Which is:", "Actual:", "Google Test trace", "Stack trace")
_UNITTEST_NAME = r"(?P<method>\w+)(?: \(.{0,200}?\))?? \((?P<owner>\w+(?:\.\w+)+)\)"
_UNITTEST_HEADING = re.compile(rf"(?:FAIL|ERROR): {_UNITTEST_NAME}")
_UNITTEST_RESULT = re.compile(rf"{_UNITTEST_NAME} \.\.\.(?: (?P<result>ok$|skipped|expected failure|FAIL$|ERROR$))?")
_UNITTEST_FAILED_LAST = re.compile(r"[.sxu]*[FE]$")
_PYTEST_HEADING = re.compile(r"_+ (?:ERROR at \w+ of )?(ERROR collecting .+|[\w.]+(?:\[.*\])?) _+$")
_PYTEST_NODE = r"(?P<node>[^\s:]++::[\w:]++(?:\[.*?\](?= |$))?)"
_PYTEST_RESULT = r"(?P<result>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)"
_PYTEST_START = re.compile(rf"(?=\S+\.py::){_PYTEST_NODE}(?: |$)")
_XDIST_CRASH = re.compile(r"worker 'gw\d+' crashed while running '(.+)'")
_PYTEST_AFTER = re.compile(rf"{_PYTEST_NODE} (?:<- \S+ )?{_PYTEST_RESULT}\b")
_PYTEST_BEFORE = re.compile(rf"(?:\[gw\d+\] )?(?:\[[ \d]+%\] )?{_PYTEST_RESULT} {_PYTEST_NODE}(?: - (?P<message>.+))?")
# The second form heads a test.log, and streamed output.
_BAZEL_OUTPUT = re.compile(r"=+ Test output for (\S+?)(?: \(.*\))?:$|Executing tests from (\S*//\S+)$")
_BAZEL_RESULT = re.compile(
    r"(?P<label>[@\w.+~-]*+//\S++) +(?:(?P<cached>\(cached\) )|\(.{0,30}cached\) )?"
    r"(?P<result>(?:PASSED|FAILED|TIMEOUT)(?= in )|SKIPPED|NO STATUS)"
)
_BAZEL_RUNNING = re.compile(r"(?:\[[\d, /]+\] .{0,80}?)?Testing ([@\w.+~-]*+//[^\s;]++).{0,40}?; \d+s")
_BAZEL_NOTICE = re.compile(r"(?P<result>FAIL|TIMEOUT): (?P<label>[@\w.+~-]*+//\S+)")


def _stored(test: str) -> str:
    return redact(test)[:300]


def _outcome(line: LogLine, test: str, message: str = "") -> LogFinding:
    kind: Kind = "timeout" if message == TIMED_OUT else "test"
    return LogFinding(Role.OUTCOME, kind, line, message, test=_stored(test), subject="")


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
    elif state != "FAILED":
        scope.tally.skips.add(_stored(test.replace(".DISABLED_", ".")))
    return _outcome(line, test) if state == "FAILED" else None


def _lists_another(line: LogLine) -> bool:
    """Bazel lists the running tests oldest first, and only the oldest is taken as hung."""
    return line.text.startswith("Testing") and any(above.text.startswith("Testing") for above in line.before(1))


def _read_bazel(line: LogLine, scope: Scope) -> LogFinding | None:
    if match := _BAZEL_OUTPUT.match(line.text):
        scope.enter(None, line)
        scope.suite = canonical_labels(redact(match[1] or match[2]))[:300]
    elif match := _BAZEL_RESULT.match(line.text) or _BAZEL_NOTICE.match(line.text):
        scope.enter(None, line)
        scope.suite, label = "", canonical_labels(match["label"])
        scope.tally.running.pop(label, None)
        if match["result"] in ("SKIPPED", "NO STATUS"):
            scope.tally.skips.add(_stored(label))
        elif match["result"] != "PASSED":
            return _outcome(line, label, TIMED_OUT if match["result"] == "TIMEOUT" else "")
        else:
            scope.passes.append(label)
            if match["cached"]:
                scope.tally.cached.add(_stored(label))
    elif (match := _BAZEL_RUNNING.match(line.text)) and not _lists_another(line):
        scope.tally.start(_stored(canonical_labels(match[1])))
    return None


def _read_headings(line: LogLine, scope: Scope) -> None:
    if match := _UNITTEST_RESULT.match(line.text):
        scope.tally.running.clear()
        if match["result"] is None:
            scope.tally.start(_stored(_unittest_name(match)))
        elif match["result"] == "ok":
            scope.passes.append(_unittest_name(match))
        elif match["result"].islower():
            scope.tally.skips.add(_stored(_unittest_name(match)))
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
        scope.tally.may_have_stopped |= any(_UNITTEST_FAILED_LAST.match(above.text) for above in line.before(2))
        return _outcome(line, _unittest_name(match))
    _read_headings(line, scope)
    return _read_gtest(line, scope) or _read_bazel(line, scope)


def _read_pytest_start(line: LogLine, scope: Scope) -> LogFinding | None:
    if crashed := _XDIST_CRASH.search(line.text):
        outcome = _outcome(line, crashed[1])
        outcome.kind = "crash"
        return outcome
    if match := _PYTEST_START.match(line.text):
        scope.tally.start(_stored(match["node"]))
    elif line.text.startswith("scheduling tests via"):
        scope.tally.parallel = True
    elif line.text.startswith(("SKIPPED", "XFAIL")) and not scope.tally.parallel and scope.tally.running:
        # With -s, the test's own output comes between its name and its result.
        scope.tally.skips.add(scope.tally.running.popitem()[0])
    return None


def _read_pytest_result(line: LogLine, scope: Scope) -> LogFinding | None:
    if not (match := _PYTEST_BEFORE.match(line.text) or _PYTEST_AFTER.match(line.text)):
        return _read_pytest_start(line, scope)
    scope.consume(line)
    tally = scope.tally
    tally.running.pop(match["node"], None)
    if match["result"] in ("PASSED", "XPASS"):
        scope.passes.append(match["node"])
        return None
    if match["result"] in ("SKIPPED", "XFAIL"):
        tally.skips.add(_stored(match["node"]))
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
    finding.continuation = finding.continuation if carried else " ".join(later.text for later in details[:5])
    finding.files = [*finding.files, located(match[1] or "", match[2])]
    return finding


_PROGRESS_WORDS = (
    "[ run ", " ok", "fail", "error", "skipped", "disabled ]", "passed", "timeout", "__ ", "====", "- captured",
    "tests from ", "testing ", ") ...", "no status",
)  # fmt: skip
PROGRESS = Recogniser(_PROGRESS_WORDS, _read_progress)
PYTEST_RESULT = Recogniser(("passed", "fail", "error", "skipped", ".py::", "scheduling"), _read_pytest_result)
GTEST_FAILURE = Recogniser(("fail",), _read_gtest_failure)
