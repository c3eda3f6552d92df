"""Decide which of a log's findings are failures in their own right, and whether the machine is to blame."""

from workers.config.grouping import grouped
from workers.diagnosis.fallback import complains, context_of, from_exit_code, last_words, silence, timed_out
from workers.diagnosis.finding import Role
from workers.diagnosis.lines import LogLine
from workers.diagnosis.matching import GPU_MEMORY, TIMED_OUT, is_label, same_test, shows
from workers.diagnosis.model import BUILD_KINDS, Diagnosis, Failure
from workers.diagnosis.recognisers.crashes import signal_message
from workers.diagnosis.recognisers.noise import is_wrapper
from workers.diagnosis.scanning import Scan
from workers.diagnosis.signature import exact, sign
from workers.diagnosis.starting import NOTHING_COLLECTED

_LISTED = 12
_ADJACENT = 3
# A fault this many lines before a script's complaint is taken as its cause.
_NEARBY = 20
# The callers of a failed build tool print at most about so many lines of their own.
_TRAILER = 150


def _is_suite(failure: Failure) -> bool:
    return is_label(failure.test or "")


def _explains(cause: Failure, outcome: Failure) -> bool:
    """Whether `cause` is the reason for a line that only says that a test failed or a process died."""
    if outcome.message.startswith(signal_message("")):
        aborted = outcome.message == signal_message("SIGABRT")
        return cause.kind in ("crash", "timeout", "infra") or (aborted and cause.test == outcome.test)
    if _is_suite(outcome):
        if outcome.kind == "timeout":
            return cause.kind == "timeout" and cause.suite in ("", outcome.test) and not _is_suite(cause)
        of_some_test = not cause.suite and cause.kind not in BUILD_KINDS and not _is_suite(cause)
        return cause.suite == outcome.test or of_some_test
    if cause.kind == "timeout" and not (cause.test or outcome.message):
        return cause.line == outcome.line + 1
    return cause.test is not None and same_test(cause.test, outcome.test or "")


def _ended_by(mention: Failure, outcome: Failure) -> bool:
    return _explains(mention, outcome) and 0 < outcome.line - mention.line <= _NEARBY


def _renamed(failure: Failure, test: str | None) -> Failure:
    return failure.but(test=test, signature=sign(test, failure.place, failure.message))


def _with_outcomes(errors: list[Failure], scan: Scan) -> list[Failure]:
    """The errors, plus each failed test or crash that none explains. An explained one lends its test's full name."""
    failures, faults = list(errors), scan.of(Role.EXHAUSTION, Role.OUTAGE)
    full_gpus = [mention for mention in scan.of(Role.MENTION) if mention.message == GPU_MEMORY]
    for outcome in sorted(scan.of(Role.OUTCOME), key=lambda outcome: (_is_suite(outcome), not outcome.message)):
        index = next((index for index, cause in enumerate(failures) if _explains(cause, outcome)), None)
        if index is None:
            if not any(_explains(fault, outcome) for fault in faults):
                failures.append(next((full for full in full_gpus if _ended_by(full, outcome)), outcome))
        elif ".py::" in (outcome.test or "") or (failures[index].kind == "timeout" and not failures[index].test):
            failures[index] = _renamed(failures[index], outcome.test)
    return sorted(_with_suite(failures, scan), key=lambda failure: failure.line)


def _with_suite(failures: list[Failure], scan: Scan) -> list[Failure]:
    """Where one Bazel test failed, it ran the failed cases, even if no heading says so."""
    suites = {outcome.test for outcome in scan.of(Role.OUTCOME) if outcome.test and _is_suite(outcome)}
    if len(suites) != 1:
        return failures
    [suite] = suites
    return [f if f.suite or _is_suite(f) or f.kind in BUILD_KINDS else f.but(suite=suite) for f in failures]


def _is_bare_timeout(failure: Failure) -> bool:
    return failure.message == TIMED_OUT and not failure.place


def _follows(failure: Failure, earlier: list[Failure], of_tests: list[Failure]) -> bool:
    """Whether this error is only a consequence or a repeat of another."""
    if _is_bare_timeout(failure):
        return any(o.kind == "timeout" and (o.test, o.suite) == (failure.test, failure.suite) for o in earlier)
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
    return in_run or (not failure.suite and any(other.kind in BUILD_KINDS for other in earlier))


def _is_relayed(failure: Failure, scan: Scan) -> bool:
    """Whether this comes from a program that ran the one that failed."""
    gave_up = scan.scope.gave_up
    after_build = gave_up is not None and failure.line > gave_up.number and scan.scope.first_action_end is not None
    return not failure.test and failure.kind in ("test", "unknown") and (after_build or is_wrapper(failure.error))


def own_failures(scan: Scan) -> list[Failure]:
    """The recognised failures that do not follow from another, in the order of the log."""
    errors = [error for error in scan.of(Role.ERROR) if not _is_relayed(error, scan)]
    of_tests = [failure for failure in scan.of(Role.ERROR, Role.OUTCOME) if failure.test and not _is_suite(failure)]
    return _with_outcomes([e for index, e in enumerate(errors) if not _follows(e, errors[:index], of_tests)], scan)


def _last_group(mentions: list[Failure]) -> list[Failure]:
    """The last of the mentions that stand close together."""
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


def _with_output(action: Failure, scan: Scan) -> Failure:
    """A failed build step with its last output, since one step can fail in several ways."""
    end = scan.scope.first_action_end or scan.scope.gave_up
    if end is None or end.number < action.line:
        words, _ = last_words(scan.last_page, scan.last_recognised[-1])
    else:
        start = max(number for number in (action.line, *scan.last_recognised) if number < end.number)
        words, _ = last_words(end.page, start, end.number)
    if words is None:
        return action
    signature, error = sign(None, words.message, action.message), f"{action.error[:500]} … {words.error[:500]}"
    return action.but(place=words.message, signature=signature, error=error)


def _complaints(scan: Scan, end: LogLine | None) -> tuple[list[Failure], Failure | None]:
    """What reads as an error shortly before `end`, or before the end of the log; and the last words there."""
    mentions = [m for m in scan.of(Role.MENTION) if not _is_relayed(m, scan) and (not end or m.line < end.number)]
    mentions = _last_group(mentions)
    words, complains = last_words(end.page, before=end.number) if end else last_words(scan.last_page)
    if words and words.line in scan.last_recognised:
        words, complains = None, False
    if words and complains and mentions:
        # Allocators survive most of their failures, so any later complaint outweighs one.
        reach = 0 if mentions[-1].message == GPU_MEMORY else _NEARBY
        mentions = [] if words.line - mentions[-1].line > reach else mentions
    if mentions and mentions[-1].message != GPU_MEMORY:
        mentions = [mention for mention in mentions if mention.message != GPU_MEMORY or "EXHAUSTED" in mention.error]
    return mentions or ([words] if words and complains else []), words


def _weak_failures(scan: Scan, exit_code: int | None) -> list[Failure]:
    """The best account of a log that holds no recognised error."""
    actions, gave_up = scan.of(Role.ACTION), scan.scope.gave_up
    complaint, words = _complaints(scan, None)
    if gave_up and (actions or not complaint or complaint[0].line - gave_up.number <= _TRAILER):
        # What follows a build tool's last line comes from its callers, so a cause above that line is better.
        above, _ = _complaints(scan, gave_up)
        if actions or (above and gave_up.number - above[-1].line <= _NEARBY):
            complaint = above
    if fault := _fault_near(complaint[0] if complaint else None, scan):
        return [fault]
    if coded := from_exit_code(exit_code):
        return [coded]
    marked = [failure for failure in complaint if failure.signature in scan.found[Role.MENTION]]
    if actions and (not marked or marked[-1].line < actions[0].line):
        return [_with_output(actions[0], scan)]
    relayed = [failure for failure in scan.of(Role.ERROR, Role.MENTION) if _is_relayed(failure, scan)]
    if relayed and words and relayed[0].kind == "test":
        words = None  # An exception says more than a last line that does not complain.
    if exit_code == NOTHING_COLLECTED and (why := scan.scope.tally.untested()):
        return [silence(exit_code).but(error=f"No test ran: {why}")]
    return complaint or scan.of(Role.PROBE)[:1] or ([words] if words else relayed[:1]) or [silence(exit_code)]


def _with_hang(own: list[Failure], scan: Scan, seconds: float) -> list[Failure]:
    """What a step printed before it was stopped at its time limit, and the hang itself."""
    suite = scan.scope.suite
    hang = _renamed(timed_out(seconds).but(suite=suite), scan.running or suite or None)
    if any(failure.message == TIMED_OUT and failure.place and failure.test == hang.test for failure in own):
        return own  # A dump of the stack already names the test.
    if not own:
        words, _ = last_words(scan.last_page)
        last = [failure for failure in scan.of(Role.MENTION, Role.EXHAUSTION) if words and failure.line == words.line]
        return [*last, hang]
    return [*own, hang]


def _watched_extras(scan: Scan, listed: list[Failure], weak: bool) -> list[Failure]:
    """Findings that were not selected, but match a watched failure and so must be reported."""
    signatures = {target.signature for target in scan.watch}
    aside = scan.of(Role.ERROR) + [f for f in scan.of(Role.MENTION) if f.message != GPU_MEMORY]
    if any(failure.kind == "timeout" for failure in listed):
        # A bare timeout would match any hang, where the listed one says which.
        aside = [f for f in aside if f.test or not _is_bare_timeout(f)]
    extras = [f for f in aside if scan.is_watched(f) and not _is_renamed(f, listed)]
    extras += [f for f in scan.of(Role.OUTCOME, Role.ACTION) if f.signature in signatures and _names_something(f)]
    if weak and scan.watch and (words := last_words(scan.last_page)[0]) and scan.is_watched(words):
        extras.append(words)
    return extras


def _is_renamed(failure: Failure, listed: list[Failure]) -> bool:
    return any(other.test and shows(failure, other) for other in listed)


def _names_something(failure: Failure) -> bool:
    return failure.test is not None or failure.kind in ("compile", "link")


def _chosen(own: list[Failure], scan: Scan, exit_code: int | None, hung_after: float | None) -> list[Failure]:
    if own and (fault := _fault_behind(own, scan)):
        return [fault]
    if hung_after is not None:
        return _with_hang(own, scan, hung_after)
    if not own:
        return _weak_failures(scan, exit_code)
    coded = from_exit_code(exit_code)
    died = coded and coded.kind == "crash" and not any(failure.kind == "crash" for failure in own)
    return [*own, coded] if coded and died and scan.is_watched(coded) else own


def _ran_to_the_end(scan: Scan, failures: list[Failure], exit_code: int | None) -> bool:
    """A crash or an error outside any test may have ended another runner, of which the summary says nothing."""
    died = any(outcome.kind == "crash" for outcome in scan.of(Role.OUTCOME)) or from_exit_code(exit_code)
    return not died and not scan.running and all(failure.test for failure in failures)


def _with_context(key: Failure, scan: Scan, *, recognised: bool, alone: bool) -> Failure:
    """With the lines that contrast needs, should the key line prove not to say why the run failed."""
    no_reason = not key.message or key.message.startswith(signal_message("")) or is_wrapper(key.error)
    weak = key.kind not in ("infra", "fetch", "timeout") and (not recognised or (alone and no_reason))
    if key.test and not weak:
        return key
    end, actions = scan.scope.first_action_end, scan.of(Role.ACTION)
    if end and actions and actions[0].line < end.number:
        return key.but(weak=weak, context=context_of(end.page, actions[0].line, end.number))
    # A crash's stack follows it, and differs from commit to commit.
    crash = key.line + 1 if key.kind == "crash" and scan.last_page and key.line + 1 in scan.last_page.numbers else None
    context = context_of(scan.last_page, before=crash)
    for number, text in context if weak and key.kind == "crash" and not key.place else ():
        if number == key.line - 1 and complains(text):
            place = exact(text)
            key = key.but(error=f"{text} … {key.error}", place=place, signature=sign(key.test, place, key.message))
    return key.but(weak=weak, context=context)


def select(scan: Scan, exit_code: int | None, hung_after: float | None = None) -> Diagnosis:
    """The diagnosis of a scanned log."""
    scope = scan.scope
    exit_code = scope.exit_code if exit_code is None else exit_code
    own, tally = own_failures(scan), scope.tally
    failures = _chosen(own, scan, exit_code, hung_after)
    listed = [
        failure
        for index, failure in enumerate(failures)
        if index < _LISTED or scan.is_watched(failure) or (hung_after is not None and failure is failures[-1])
    ]
    alike = grouped(listed + _watched_extras(scan, failures, weak=not own), lambda failure: failure.signature)
    finished = hung_after is None and _ran_to_the_end(scan, own, exit_code) and tally.finished(listed)
    passes, skips = list(scan.passed_tests), list(tally.skips.kept)
    if finished:
        skips += tally.doubts()
        unlisted = (target.test for target in scan.watch if target.test and not _is_suite(target))
        passes += [test for test in unlisted if tally.must_have_run(test) and not _among(test, listed)]
    key, *others = (same[0] for same in alike.values())
    return Diagnosis(
        failures=(_with_context(key, scan, recognised=bool(own), alone=len(own) == 1), *others),
        infrastructure=listed[0].kind in ("infra", "fetch"),
        passed_tests=tuple(dict.fromkeys(passes)),
        skipped_tests=tuple(dict.fromkeys(skips)),
        finished=finished,
        compiled=bool(scope.only_links_failed) and scope.one_target and all(f.kind == "link" for f in failures),
    )


def _among(test: str, failures: list[Failure]) -> bool:
    return any(same_test(test, failure.test) for failure in failures if failure.test)
