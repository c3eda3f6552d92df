"""What test runners said about which tests ran, and what follows for a test that they did not name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from workers.diagnosis.matching import ANY_TEST, is_label, same_test, vouches_for
from workers.diagnosis.model import Failure
from workers.diagnosis.signature import split_test

_KEPT = 20
_MOST_TRACKED = 5000
NO_TEST = "no test ran"
ALL_SKIPPED = "every test was skipped"
CACHED = "Bazel answered from its cache"


@dataclass
class Names:
    """The first few tests with one result, and those that bear on a watched failure."""

    watch: Sequence[Failure]
    kept: dict[str, None] = field(default_factory=dict)
    count: int = 0
    labels: int = 0
    """How many of them are Bazel targets."""
    dropped: bool = False

    def add(self, test: str) -> None:
        self.count += 1
        self.labels += is_label(test)
        if len(self.kept) < _KEPT or any(self._is_news(test, target) for target in self.watch):
            self.kept[test] = None
        elif test not in self.kept:
            self.dropped = True

    def _is_news(self, test: str, target: Failure) -> bool:
        same_sort = (other for other in self.kept if is_label(other) == is_label(test))
        return vouches_for(test, target) and not any(vouches_for(other, target) for other in same_sort)

    def __contains__(self, test: str) -> bool:
        return any(same_test(test, other) for other in self.kept)


@dataclass
class Counts:
    """The sums of the closing summaries in a log."""

    summaries: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    """With the tests that were expected to fail."""
    deselected: int = 0

    def add(self, passed: int = 0, failed: int = 0, skipped: int = 0, deselected: int = 0) -> None:
        self.summaries += 1
        self.passed += passed
        self.failed += failed
        self.skipped += skipped
        self.deselected += deselected


class Tally:
    """Filled in as the log is read."""

    def __init__(self, watch: Sequence[Failure] = ()) -> None:
        self.watch = watch
        self.passes, self.skips, self.cached = Names(watch), Names(watch), Names(watch)
        self.cases, self.targets = Counts(), Counts()
        """By the runners of test cases, and by Bazel. Of Bazel's passes, only those that it executed count."""
        self.unexecuted = 0
        """The test targets that Bazel neither executed nor skipped."""
        self.python = False
        """A runner of Python's tests gave a summary."""
        self.cut_short = False
        self.may_have_stopped = False
        """The last test failed, and this runner would not say if it stopped for that reason."""
        self.running: dict[str, None] = {}
        """Tests that started and have no result yet, oldest first."""
        self.parallel = False
        self.files: dict[str, Counts] = {}
        """By file name, the results in pytest's rows of dots."""
        self.file = Counts()

    def start(self, test: str) -> None:
        if not self.parallel or len(self.running) >= _MOST_TRACKED:
            self.running.clear()
        self.running[test] = None

    def enter_file(self, name: str) -> None:
        self.file = self.files.setdefault(name, Counts()) if len(self.files) < _MOST_TRACKED else Counts()

    def finished(self, listed: Sequence[Failure]) -> bool:
        """Whether the runner reached its end, and every failure that it counted is among `listed`."""
        cases = {split_test(f.test) for f in listed if f.test and not is_label(f.test)}
        labels = {f.suite or f.test for f in listed if f.suite or is_label(f.test or "")}
        complete = len(cases) >= self.cases.failed and len(labels) >= self.targets.failed
        return bool(self.cases.summaries or self.targets.summaries) and complete and not self.cut_short

    @property
    def _names_every_pass(self) -> bool:
        return self.passes.count >= self.cases.passed

    def must_have_run(self, test: str) -> bool:
        """Whether a finished run that does not name this test ran it."""
        file, name = split_test(test)
        other_runner = self.python != bool(file or re.search(r"(?:^|\.)test", name))
        if self.targets.summaries or self._names_every_pass or self.may_have_stopped or other_runner:
            return False
        if file and self.files:
            return file in self.files and not self.files[file].skipped
        return test not in self.skips and self.skips.count >= self.cases.skipped

    def doubts(self) -> list[str]:
        """Tests that a finished run may have left out without naming them."""
        unnamed = self.skips.dropped or self.skips.count < self.cases.skipped
        if unnamed or self.targets.summaries or self._names_every_pass or self.may_have_stopped:
            return [ANY_TEST]
        return [target.test for target in self.watch if target.test and not self.must_have_run(target.test)]

    def untested(self) -> str | None:
        """Why a run that exited 0 is no pass, if the runner's output shows a reason."""
        if reason := next(filter(None, map(self._left_out, self.watch)), None):
            return reason
        cases, targets = self.cases, self.targets
        if targets.summaries and not (targets.passed or targets.failed):
            # Cases that passed are replays from the cache, unless they come from another runner.
            if self.cached.count or not cases.passed:
                return ALL_SKIPPED if targets.skipped and not self.cached.count else self._unexecuted()
        elif not (cases.passed or cases.failed) and cases.summaries >= max(1, targets.passed):
            return ALL_SKIPPED if cases.skipped else NO_TEST
        elif self.cached.count and not targets.summaries and self.cached.count == self.passes.labels:
            return CACHED
        return ALL_SKIPPED if self.skips.count and not (self.passes.count or cases.passed or targets.passed) else None

    def _unexecuted(self) -> str:
        return CACHED if self.cached.count or self.unexecuted else NO_TEST

    def _left_out(self, target: Failure) -> str | None:
        if any(vouches_for(label, target) for label in self.cached.kept):
            return CACHED
        if not target.test or target.test in self.passes:
            return None
        file, name = split_test(target.test)
        dots = self.files.get(file)
        if any(vouches_for(test, target) for test in self.skips.kept) or (dots and dots.skipped and not dots.passed):
            return f"the test {name} was skipped"
        if self.cases.deselected and self._names_every_pass and not is_label(target.test):
            return f"the test {name} was deselected"
        return None
