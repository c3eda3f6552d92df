"""One module for each family of tools. A line goes to the first recogniser that makes something of it."""

from workers.diagnosis.recognisers import (
    bazel,
    compilers,
    crashes,
    generic,
    hangs,
    infrastructure,
    linkers,
    patches,
    python,
    runners,
    summaries,
)

# These alone are enough to tell which tests ran.
OF_RUNNERS = (summaries.SUMMARY, runners.PROGRESS, runners.PYTEST_RESULT)
RECOGNISERS = (
    summaries.SUMMARY,
    runners.PROGRESS,
    hangs.WARNING,
    generic.ASIDES,
    runners.PYTEST_RESULT,
    runners.GTEST_FAILURE,
    python.TRACEBACK,
    python.PYTEST_EXCEPTION,
    infrastructure.FAULT,
    patches.REJECTION,
    linkers.SYMBOL,
    crashes.CHECK,
    compilers.DIAGNOSTIC,
    bazel.ERROR,
    linkers.OTHER,
    compilers.DRIVER,
    crashes.FATAL,
    crashes.TIMEOUT,
    python.EXCEPTION,
    crashes.SIGNAL,
    generic.ERROR,
)
