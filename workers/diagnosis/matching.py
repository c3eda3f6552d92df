"""Whether two failures are the same, where one log may hold less than the other."""

from typing import Protocol

from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.signature import CUT, split_test

MISSING_HEADER = "missing header "


class Identity(Protocol):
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


def same_test(first: str, second: str) -> bool:
    (first_file, first_name), (second_file, second_name) = split_test(first), split_test(second)
    return first_name == second_name and _agree(first_file, second_file)


def _same_message(first: str, second: str) -> bool:
    return (
        first == second
        or (first.endswith(CUT) and second.startswith(first[:-1]))
        or (second.endswith(CUT) and first.startswith(second[:-1]))
    )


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
    """Whether the target's test was seen to pass, and did not fail in another shard or attempt."""
    failed = (failure.test for failure in diagnosis.failures if failure.test)
    return any(vouches_for(test, target) for test in diagnosis.passed_tests) and not any(
        vouches_for(test, target) for test in failed
    )
