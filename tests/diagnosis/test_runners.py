"""Which tests ran: passes that are none, and passes that a runner does not list."""

import io

import pytest

from workers.diagnosis import diagnose_text, passed, untested

NEW = "FAILED a.py::test_new - ValueError: bad layout\n"
OLD = "FAILED a.py::test_old - AssertionError: needs two GPUs\n"
CASE = "[  FAILED  ] Ring.Spins\n//xla:ring_test  FAILED in 1.0s\n"
SKIPPED, CACHED = "the test test_new was skipped", "Bazel answered from its cache"
ONE_OF_TWO = "Executed 1 out of 2 tests: 2 tests pass.\n"


@pytest.mark.parametrize(
    ("target", "output", "reason"),
    [
        (NEW, "all is well\n3 of 3 checks ok", None),
        (NEW, "a.py::test_new SKIPPED (no GPU)\na.py::test_old PASSED\n=== 1 passed, 1 skipped in 0.1s ===", SKIPPED),
        (NEW, "a.py::test_new XFAIL\na.py::test_old PASSED\n=== 1 passed, 1 xfailed in 0.1s ===", SKIPPED),
        (NEW, "a.py::test_new SKIPPED\na.py::test_new PASSED", None),
        (NEW, "a.py::test_new PASSED\na.py::test_old SKIPPED\n=== 1 passed, 1 skipped in 0.1s ===", None),
        (NEW, "a.py ss   [ 50%]\nb.py ..   [100%]\n=== 2 passed, 2 skipped in 0.1s ===", SKIPPED),
        (NEW, "a.py::test_old PASSED\n=== 1 passed, 1 deselected in 0.1s ===", "the test test_new was deselected"),
        (NEW, "a.py .   [100%]\n=== 1 passed, 40 deselected in 0.1s ===", None),
        (NEW, "3 skipped, 1 warning in 0.1s", "every test was skipped"),
        (NEW, "=== no tests ran in 0.1s ===", "no test ran"),
        (NEW, "=== no tests ran in 0.1s ===\n=== 2 passed in 61.0s (0:01:01) ===", None),
        (NEW, "Ran 2 tests in 0.1s\n\nOK (skipped=2)", "every test was skipped"),
        (NEW, "Ran 2 tests in 0.1s\n\nOK (skipped=1)", None),
        (NEW, "Ran 0 tests in 0.1s\n\nOK", "no test ran"),
        (CASE, "[  SKIPPED ] Ring.Spins (0 ms)\n[  PASSED  ] 3 tests.", "the test Ring.Spins was skipped"),
        (CASE, "[ DISABLED ] Ring.DISABLED_Spins\n[  PASSED  ] 3 tests.", "the test Ring.Spins was skipped"),
        (CASE, "[  PASSED  ] 0 tests.", "no test ran"),
        (CASE, "//xla:ring_test  (cached) PASSED in 1s\n//xla:a  PASSED in 1s\n" + ONE_OF_TWO, CACHED),
        (CASE, "//xla:ring_test  PASSED in 1s\n//xla:a  (cached) PASSED in 1s\n" + ONE_OF_TWO, None),
        (CASE, "//xla:ring_test  SKIPPED\n//xla:a  PASSED in 1s\n", "the test Ring.Spins was skipped"),
        (NEW, "[       OK ] A.B\n[  PASSED  ] 1 test.\n//xla:a  (cached) PASSED in 1s\n", CACHED),
        (NEW, "Executed 0 out of 2 tests: 2 tests pass.", CACHED),
        (NEW, "INFO: Found 0 test targets...", "no test ran"),
    ],
)
def test_exit_0_is_no_pass_if_the_test_did_not_run(target, output, reason):
    assert untested(io.BytesIO(output.encode()), diagnose_text(target).failures) == reason


@pytest.mark.parametrize(
    ("output", "finished", "passes"),
    [
        (OLD + "=== 1 failed, 11 passed in 1s ===", True, True),
        (OLD, False, False),
        (OLD + "=== 2 failed, 10 passed in 1s ===", False, False),
        (OLD + NEW + "=== 2 failed, 10 passed in 1s ===", True, False),
        (OLD + "!!!!! stopping after 1 failures !!!!!\n=== 1 failed, 3 passed in 1s ===", False, False),
        (OLD + "=== 1 failed, 11 passed in 1s ===\nSegmentation fault", False, False),
        (OLD + "=== 1 failed, 10 passed, 1 skipped in 1s ===", True, False),
        ("a.py::test_new SKIPPED\n" + OLD + "=== 1 failed, 10 passed, 1 skipped in 1s ===", True, False),
        ("a.py::test_gpu SKIPPED\n" + OLD + "=== 1 failed, 10 passed, 1 skipped in 1s ===", True, True),
        ("a.py::test_one PASSED\n" + OLD + "=== 1 failed, 1 passed in 1s ===", True, False),
        ("//xla:a_test  FAILED in 1s\nExecuted 1 out of 1 test: 1 fails locally.", True, False),
    ],
)
@pytest.mark.parametrize("watched", [True, False])
def test_a_finished_run_vouches_for_the_tests_that_it_does_not_list(output, finished, passes, watched):
    target = diagnose_text(NEW).key
    diagnosis = diagnose_text(output, watch=[target] * watched, exit_code=1)
    assert (diagnosis.finished, passed(diagnosis, target)) == (finished, passes)


@pytest.mark.parametrize(
    ("dots", "passes"),
    [
        ("a.py .F  [ 50%]\nb.py .s  [100%]", True),
        ("a.py sF  [ 50%]\nb.py ..  [100%]", False),
        ("b.py ..sF [100%]", False),
    ],
)
def test_rows_of_dots_say_whether_the_targets_file_ran_whole(dots, passes):
    target = diagnose_text(NEW).key
    output = f"{dots}\n{OLD}=== 1 failed, 2 passed, 1 skipped in 1s ==="
    assert passed(diagnose_text(output, watch=[target]), target) == passes


def test_a_bazel_target_that_skipped_the_case_does_not_vouch_for_it():
    target = diagnose_text(CASE).key
    output = "//xla:ring_test  PASSED in 1s\n//xla:a  FAILED in 1s\n"
    assert passed(diagnose_text(output, watch=[target]), target)
    assert not passed(diagnose_text("[  SKIPPED ] Ring.Spins\n" + output, watch=[target]), target)
