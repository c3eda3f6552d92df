"""One module for each family of tools. A line goes to the first recogniser that makes something of it."""

from workers.diagnosis.recognisers import (
    bazel,
    compilers,
    crashes,
    generic,
    infrastructure,
    linkers,
    patches,
    python,
    runners,
)

RECOGNISERS = (
    runners.PROGRESS,
    generic.ASIDES,
    runners.PYTEST_SUMMARY,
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
