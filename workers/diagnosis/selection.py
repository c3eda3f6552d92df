"""Decide which of a log's findings are failures in their own right, and whether the machine is to blame."""

from workers.diagnosis.fallback import from_exit_code, last_words, silence
from workers.diagnosis.finding import Role
from workers.diagnosis.matching import same_test, shows
from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.recognisers.crashes import signal_message
from workers.diagnosis.scanning import Scan
from workers.diagnosis.signature import sign

_LISTED = 12
_BUILD_KINDS = ("analysis", "compile", "link", "patch")
_ADJACENT = 3
# A fault this many lines before a script's complaint is taken as its cause.
_NEARBY = 20


def _is_suite(failure: Failure) -> bool:
    return "//" in (failure.test or "").partition("[")[0]


def _explains(cause: Failure, outcome: Failure) -> bool:
    """Whether `cause` is the reason for a line that only says that a test failed or a process died."""
    if outcome.message.startswith(signal_message("")):
        aborted = outcome.message == signal_message("SIGABRT")
        return cause.kind in ("crash", "timeout", "infra") or (aborted and cause.test == outcome.test)
    if _is_suite(outcome):
        if outcome.kind == "timeout":
            return cause.kind == "timeout" and cause.suite in ("", outcome.test) and not _is_suite(cause)
        return cause.suite == outcome.test or (
            not cause.suite and cause.kind not in _BUILD_KINDS and not _is_suite(cause)
        )
    return cause.test is not None and same_test(cause.test, outcome.test or "")


def _renamed(failure: Failure, test: str | None) -> Failure:
    return failure.but(test=test, signature=sign(test, failure.place, failure.message))


def _with_outcomes(errors: list[Failure], scan: Scan) -> list[Failure]:
    """The errors, plus each failed test or crash that none explains. An explained one lends its test's full name."""
    failures, faults = list(errors), scan.of(Role.EXHAUSTION, Role.OUTAGE)
    for outcome in sorted(scan.of(Role.OUTCOME), key=lambda outcome: (_is_suite(outcome), not outcome.message)):
        index = next((index for index, cause in enumerate(failures) if _explains(cause, outcome)), None)
        if index is None:
            if not any(_explains(fault, outcome) for fault in faults):
                failures.append(outcome)
        elif ".py::" in (outcome.test or "") or (failures[index].kind == "timeout" and not failures[index].test):
            failures[index] = _renamed(failures[index], outcome.test)
    return sorted(_with_suite(failures, scan), key=lambda failure: failure.line)


def _with_suite(failures: list[Failure], scan: Scan) -> list[Failure]:
    """Where one Bazel test failed, it ran the failed cases, even if no heading says so."""
    suites = {outcome.test for outcome in scan.of(Role.OUTCOME) if _is_suite(outcome)}
    if len(suites) != 1:
        return failures
    return [
        failure
        if failure.suite or _is_suite(failure) or failure.kind in _BUILD_KINDS
        else failure.but(suite=min(filter(None, suites)))
        for failure in failures
    ]


def _follows(failure: Failure, earlier: list[Failure], of_tests: list[Failure]) -> bool:
    """Whether this error is only a consequence or a repeat of another."""
    if failure.kind == "compile":
        # After a file's first error, those that name no symbol come from the compiler's confusion.
        return not failure.symbols and any(other.place == failure.place != "" for other in earlier)
    if failure.test:
        return failure.kind == "test" and not failure.files and any(other.test == failure.test for other in earlier)
    if failure.kind != "test":
        return any(other.message == failure.message for other in of_tests)
    # An exception outside any test is a test's own output, or comes from the Python that drove a failed build.
    in_run = any(
        other.suite == failure.suite and (other.line > failure.line or not failure.files) for other in of_tests
    )
    return in_run or (not failure.suite and any(other.kind in _BUILD_KINDS for other in earlier))


def _own_failures(scan: Scan) -> list[Failure]:
    errors = scan.of(Role.ERROR)
    of_tests = [failure for failure in scan.of(Role.ERROR, Role.OUTCOME) if failure.test and not _is_suite(failure)]
    return _with_outcomes([e for index, e in enumerate(errors) if not _follows(e, errors[:index], of_tests)], scan)


def _last_mentions(scan: Scan) -> list[Failure]:
    """The last group of mentions that stand close together."""
    mentions = scan.of(Role.MENTION)
    start = len(mentions) - 1
    while start > 0 and mentions[start].line - mentions[start - 1].line <= _ADJACENT:
        start -= 1
    return mentions[start:]


def _fault_behind(failures: list[Failure], scan: Scan) -> Failure | None:
    """An earlier lack of memory or disk that explains the failures. It can break a link or a test, but not source."""
    if any(failure.kind in ("analysis", "compile", "patch") for failure in failures):
        return None
    first = failures[0]
    return next((f for f in scan.of(Role.EXHAUSTION) if f.line < first.line and f.test in (None, first.test)), None)


def _fault_near(complaint: Failure | None, scan: Scan) -> Failure | None:
    """The fault that ended the run, unless the run went on to fail with a complaint of its own."""
    for fault in scan.of(Role.EXHAUSTION, Role.OUTAGE):
        if complaint is None or scan.found[Role.ACTION]:
            return fault
        cancelled_afterwards = fault.line > complaint.line and "cancel" in fault.error
        if fault.line >= complaint.line - _NEARBY and not cancelled_afterwards:
            return fault
    return None


def _with_output(action: Failure, words: Failure | None) -> Failure:
    """A failed build step with its last output in the signature, since one step can fail in several ways."""
    if words is None:
        return action
    return action.but(place=words.message, signature=sign(None, words.message, action.message))


def _weak_failures(scan: Scan, exit_code: int | None) -> list[Failure]:
    """The best account of a log that holds no recognised error."""
    mentions, (words, complains) = _last_mentions(scan), last_words(scan.last_page)
    actions, probes = scan.of(Role.ACTION), scan.of(Role.PROBE)
    if words and words.line in scan.last_recognised:
        words, complains = None, False
    if words and complains and mentions and words.line - mentions[-1].line > _NEARBY:
        mentions = []
    complaint = mentions or ([words] if words and complains else [])
    if fault := _fault_near(complaint[0] if complaint else None, scan):
        return [fault]
    if coded := from_exit_code(exit_code):
        return [coded]
    if actions and (not mentions or mentions[-1].line < actions[0].line):
        return [_with_output(actions[0], last_words(scan.last_page, scan.last_recognised[-1])[0])]
    return complaint or probes[:1] or [words or silence(exit_code)]


def _watched_extras(scan: Scan, listed: list[Failure], weak: bool) -> list[Failure]:
    """Findings that were not selected, but match a watched failure and so must be reported."""
    signatures = {target.signature for target in scan.watch}
    extras = [f for f in scan.of(Role.ERROR, Role.MENTION) if scan.is_watched(f) and not _is_renamed(f, listed)]
    extras += [f for f in scan.of(Role.OUTCOME, Role.ACTION) if f.signature in signatures and _names_something(f)]
    if weak and scan.watch and (words := last_words(scan.last_page)[0]) and scan.is_watched(words):
        extras.append(words)
    return extras


def _is_renamed(failure: Failure, listed: list[Failure]) -> bool:
    return any(other.test and shows(failure, other) for other in listed)


def _names_something(failure: Failure) -> bool:
    return failure.test is not None or failure.kind in ("compile", "link")


def select(scan: Scan, exit_code: int | None) -> Diagnosis:
    exit_code = scan.scope.exit_code if exit_code is None else exit_code
    own = _own_failures(scan)
    if not own:
        failures = _weak_failures(scan, exit_code)
    elif fault := _fault_behind(own, scan):
        failures = [fault]
    else:
        coded = from_exit_code(exit_code)
        died = coded and coded.kind == "crash" and not any(failure.kind == "crash" for failure in own)
        failures = [*own, coded] if coded and died and scan.is_watched(coded) else own
    listed = [failure for index, failure in enumerate(failures) if index < _LISTED or scan.is_watched(failure)]
    distinct: dict[str, Failure] = {}
    for failure in listed + _watched_extras(scan, failures, weak=not own):
        distinct.setdefault(failure.signature, failure)
    return Diagnosis(
        failures=tuple(distinct.values()),
        infrastructure=listed[0].kind in ("infra", "fetch"),
        passed_tests=tuple(scan.passed_tests),
    )
