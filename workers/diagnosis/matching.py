"""Whether two failures are the same, where one log may hold less than the other."""

import re
from typing import Protocol

from workers.diagnosis.model import Diagnosis, Failure, Kind
from workers.diagnosis.signature import CUT, same_start, split_test

MISSING_HEADER = "missing header "
TIMED_OUT = "timed out"
GPU_MEMORY = "GPU out of memory"
ANY_TEST = "*"
# One fault of memory ends now in one of these and now in another, by where the heap happens to lie.
_BAD_MEMORY = re.compile(r"signal SIG(?:SEGV|BUS)$|double free|corrupted |\w*(?:alloc|free|chunk|consolidate)\(\): ")
_LABEL_END = re.compile(r"[:>|│\])#-] ?$")


class Identity(Protocol):
    @property
    def kind(self) -> Kind: ...
    @property
    def signature(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def place(self) -> str: ...
    @property
    def test(self) -> str | None: ...
    @property
    def suite(self) -> str: ...


def _agree(first: str, second: str) -> bool:
    return not first or not second or first == second


def is_label(test: str) -> bool:
    """Whether this names a Bazel test target, and not one case."""
    return "//" in test.partition("[")[0]


def same_test(first: str, second: str) -> bool:
    (first_file, first_name), (second_file, second_name) = split_test(first), split_test(second)
    return first_name == second_name and _agree(first_file, second_file)


def _same_message(first: str, second: str) -> bool:
    was_cut = any(a.endswith(CUT) and b.startswith(a[:-1]) for a, b in ((first, second), (second, first)))
    return first == second or same_start(first, second) or was_cut


def _labelled(first: str, second: str) -> bool:
    """Whether one message is the other behind a label. A log of one line cannot show that the label is a prefix."""
    shorter, longer = sorted((first, second), key=len)
    wordy = len(re.findall(r"[^\W\d]{2,}", shorter)) >= 2
    return wordy and longer.endswith(shorter) and bool(_LABEL_END.search(longer[: -len(shorter)]))


def _hung_in(failure: Identity) -> str:
    """The test function, which is all that a dump of the stack tells of the test."""
    case = "" if is_label(failure.test or "") else split_test(failure.test or "")[1]
    return failure.place or case.partition("[")[0].rpartition(".")[2]


def shows(seen: Identity, target: Identity) -> bool:
    """Is `seen` the target failure? What either log leaves out is not held against it."""
    if seen.signature == target.signature:
        return True
    named = False
    if seen.test and target.test:
        named = same_test(seen.test, target.test) or seen.test == target.suite or seen.suite == target.test
        if not named:
            return False
    if not seen.message or not target.message:
        return named or seen.test == target.suite or seen.suite == target.test
    if _BAD_MEMORY.match(seen.message) and _BAD_MEMORY.match(target.message) and seen.message != target.message:
        return _agree(seen.place, target.place)
    if target.message == TIMED_OUT and seen.kind == "timeout":
        return seen.message != TIMED_OUT or _agree(_hung_in(seen), _hung_in(target))
    if {seen.kind, target.kind} & {"unknown", "perf"} and _labelled(seen.message, target.message):
        return _agree(seen.place, target.place)
    # A missing header matches in any file, since a parallel build stops at whichever includes it first.
    anywhere = target.message.startswith(MISSING_HEADER)
    return _same_message(seen.message, target.message) and (anywhere or _agree(seen.place, target.place))


def moved(seen: Failure, target: Failure) -> bool:
    """Whether `seen` is the target's error in another file, or met while compiling another file."""
    if not target.message or seen.message != target.message or target.kind not in ("compile", "crash", "analysis"):
        return False
    return not (_agree(seen.place, target.place) and _agree(seen.unit, target.unit))


def vouches_for(passed_test: str, target: Failure) -> bool:
    """Whether a pass of this test, or of this Bazel target, means that the target's test passed."""
    return passed_test == target.suite or (target.test is not None and same_test(passed_test, target.test))


def passed(diagnosis: Diagnosis, target: Failure) -> bool:
    """Whether a step that failed in another way got past the target's compile or conftest, or passed its test.

    A test passed if it was seen to, or if a finished run lists it as neither failed nor skipped.
    """
    if not target.test and (conftest := re.search(r"(\S*)conftest\.py:", " ".join(target.files))):
        # No test in that folder runs until the file has loaded.
        ran = (name.startswith(conftest[1]) for f in diagnosis.failures if f.test for name in (f.test, *f.files))
        return any(ran) and not any(shows(failure, target) for failure in diagnosis.failures)
    if target.kind == "compile" and not target.test:
        return diagnosis.compiled or target.suite in diagnosis.passed_tests
    if any(vouches_for(failure.test, target) for failure in diagnosis.failures if failure.test):
        return False
    passes = [test for test in diagnosis.passed_tests if vouches_for(test, target)]
    if any(vouches_for(test, target) for test in diagnosis.skipped_tests):
        # A Bazel target passes even if it skips the case.
        return any(same_test(test, target.test or "") for test in passes)
    is_case = target.test is not None and not is_label(target.test)
    return bool(passes) or (is_case and diagnosis.finished and ANY_TEST not in diagnosis.skipped_tests)
