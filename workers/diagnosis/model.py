"""What a log says went wrong."""

from typing import Literal

from workers.config.model import Value, added

Kind = Literal["analysis", "compile", "link", "patch", "fetch", "test", "crash", "timeout", "perf", "infra", "unknown"]
BUILD_KINDS = ("analysis", "compile", "link", "patch")


class Failure(Value):
    kind: Kind
    error: str
    """The key line, without CI prefixes or colour."""
    signature: str
    excerpt: str = ""
    """A few lines around the key line, for people."""
    line: int = 0
    """The key line's number in the log, from 1; 0 if the log has none."""
    test: str | None = None
    files: tuple[str, ...] = ()
    """Most telling first, as `path` or `path:line`. Files of another Bazel repository start with `external/NAME/`."""
    targets: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    message: str = ""
    """What went wrong, without all that varies between runs. Empty if the log only says which test failed."""
    place: str = ""
    """What tells equal messages apart, if the log gives it: a file's name, an underlying exception, an exit code."""
    unit: str = ""
    """The name of the source file that was being compiled."""
    suite: str = ""
    """The Bazel target that ran the test."""
    owner: str = added("")
    """The label of the Bazel rule whose action failed, as the log wrote it. It plays no part in matching."""
    action_file: str = added("")
    """The file that this action was compiling or linking, as the log wrote it."""
    weak: bool = added(False)
    """No tool's error was recognised, so only the `context` tells this failure from another."""
    context: tuple[tuple[int, str], ...] = added(())
    """For the key failure, the numbered lines of the log among which its reason must be."""


class Diagnosis(Value):
    failures: tuple[Failure, ...]
    """Never empty. The key failure comes first, then the other distinct ones."""
    infrastructure: bool = False
    passed_tests: tuple[str, ...] = ()
    """Tests that were seen to pass: those of the watched failures, and the first few others."""
    skipped_tests: tuple[str, ...] = added(())
    """Likewise, tests that were skipped or may not have run. `*` stands for any test that the log does not name."""
    finished: bool = added(False)
    """A test runner reached its closing summary, and every failure that it counted is in `failures`."""
    compiled: bool = added(False)
    """Bazel built one target, and nothing failed but the link of a product, which comes after its compiles."""

    @property
    def key(self) -> Failure:
        return self.failures[0]
