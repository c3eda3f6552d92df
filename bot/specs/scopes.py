"""The least of a Bazel build that can show a failure."""

import re
from collections.abc import Iterable, Sequence

from workers.diagnosis import Failure
from workers.trial import TrialScope

# These names come from a log and reach Bazel's command line, so they can be neither options nor patterns.
_PLAIN = re.compile(r"(?!-)(?!.*(?:\.\.\.|:all$|:all-targets$))[A-Za-z0-9_@/:.+~=-]{1,400}")
_MOST_NAMES = 8
ANALYSIS = TrialScope(step="analysis")


def scope_for(failures: Sequence[Failure]) -> TrialScope | None:
    """What the key failure and those of its kind need. None if the log does not say enough."""
    key = failures[0]
    alike = [failure for failure in failures if failure.kind == key.kind]
    if key.kind in ("analysis", "fetch", "patch"):
        return ANALYSIS
    if key.kind in ("compile", "link"):
        targets, files = _plain(failure.owner for failure in alike), _plain(map(_failed_file, alike))
        named = _plain([key.owner, _failed_file(key)])
        return (
            TrialScope(step="compile" if key.kind == "compile" else "link", targets=targets, files=files)
            if named
            else None
        )
    tests = _plain(map(_bazel_test, failures))
    return TrialScope(step="test", targets=tests) if _plain([_bazel_test(key)]) else None


def _failed_file(failure: Failure) -> str:
    """The file of Bazel's own line, or else the source that the compiler was given."""
    paths = (file.partition(":")[0] for file in failure.files)
    source = next((path for path in paths if path.rpartition("/")[2] == failure.unit), failure.unit)
    return failure.action_file or source


def _bazel_test(failure: Failure) -> str:
    return next((name for name in (failure.suite, failure.test or "") if re.match(r"(@[^/]*)?//", name)), "")


def _plain(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(_PLAIN.fullmatch, names)))[:_MOST_NAMES]
