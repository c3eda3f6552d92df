import pytest

from tests.diagnosis.logs import BAZEL_END, COMPILING, MIRROR_WARNING, NO_GPU, PIP_END, log
from workers.diagnosis import diagnose_text, moved, passed, shows, timed_out


def counts(trial, target, exit_code=1):
    """As the bot judges a trial."""
    wanted = diagnose_text(target).failures
    seen = diagnose_text(trial, watch=wanted, exit_code=exit_code).failures
    return any(shows(failure, other) for failure in seen for other in wanted)


def suite_output(case):
    return "FAIL: //xla/gpu:ring_test (see /logs/test.log)\n===== Test output for //xla/gpu:ring_test:\n" + log(
        "gtest"
    ).replace("Spins", case)


GENRULE = "ERROR: /src/BUILD:3:8: Executing genrule //a:table failed: (Exit 1): bash failed\n"
PYTHON_CRASH = 'Fatal Python error: Segmentation fault\n\n  File "/a.py", line 3 in {}\nSegmentation fault\n'
SAME = [
    (PYTHON_CRASH.format("test_sum"), log("segfault")),
    (log("lld"), "error: undefined symbol: xla::Ring::Spin(int)"),
    (log("lld"), "ImportError: /venv/plugin.so: undefined symbol: _ZN3xla4Ring4SpinEi"),
    (log("gcc"), "error: 'RingSize' was not declared in this scope"),
    (log("gcc"), COMPILING),
    (log("absltest"), "AssertionError:\nNot equal to tolerance rtol=1e-05, atol=0"),
    (log("absltest"), "FAILED tests/dot_test.py::DotTest::test_bf16 - AssertionError: Not equal to tole..."),
    (log("gtest"), "[  FAILED  ] RingTest.Spins"),
    (suite_output("Spins"), "@xla//xla/gpu:ring_test   FAILED in 3.0s"),
    ("//xla/gpu:ring_test   FAILED in 3.0s", suite_output("Spins")),
    (log("target"), "no such target '@@toolkit//cuda:rings'"),
    (log("illegal address"), "INTERNAL: Failed to launch: CUDA_ERROR_ILLEGAL_ADDRESS: bad access"),
    ("a.cc:1:1: fatal error: 'x/ring.h' file not found", "b.cc:9:1: fatal error: x/ring.h: No such file or directory"),
    (log("lld") + log("gcc"), log("gcc") + log("nvcc")),
    (log("gcc") + "error: the ring is square", "error: the ring is square"),
    ("fetching 12 files\nwrong value 17.5e-3 at commit 9f8e7d6c5b\ncleaning up", log("script")),
    ("[10:11:12] bad sum in /tmp/tmpab12cd34/out on Tue Mar 4 2025", "[09:00:01] bad sum in /var/x on Fri Dec 25 2026"),
    ("trying the ring\nFAIL", "step 3 of 9\nFAIL\nmake: *** [check] Error 1"),
    ("Building ring.cc\n", "HEAD is now at 9f8e7d6 Fix a bad error\nChecking wheel.cc\n"),
    ("", "make: *** [Makefile:2: all] Error 1"),
    ("kernel time\ngather 1.61 ms\nscatter 18.0 ms", log("timings")),
]
DIFFERENT = [
    (log("gcc").replace("RingSize", "WheelSize"), log("gcc")),
    (log("gcc").replace("ring.h", "wheel.h"), log("gcc")),
    (log("lld").replace("Spin", "Stop"), log("lld")),
    (log("gtest").replace("Spins", "Stops"), log("gtest")),
    (suite_output("Stops"), suite_output("Spins")),
    (log("absltest").replace("bf16", "f32"), log("absltest")),
    (log("absltest").replace("AssertionError: \n", "KeyError: 'x'\n"), log("absltest")),
    (log("target").replace("rings", "wheels"), log("target")),
    (log("patch").replace("arm.patch", "ppc.patch"), log("patch")),
    (log("lld") + PIP_END, log("gcc")),
    (log("gcc"), BAZEL_END + PIP_END),
    ("FAILED a_test.py::test_sum - assert 1 == 2", "FAILED b_test.py::test_sum - assert 1 == 2"),
    ("a.cc:1:1: fatal error: 'x/ring.h' file not found", "a.cc:1:1: fatal error: 'y/ring.h' file not found"),
    ("the ring is square", "the wheel is flat"),
    ("wrong shape\nFAIL", "missing output\nFAIL"),
    ("error: no ring\nERROR: build failed", "error: no wheel\nERROR: build failed"),
    (log("gcc") + "the check gave up", "the check gave up"),
    ("", log("script")),
    (GENRULE + "the table is lopsided", GENRULE + "the ring is square"),
    (PYTHON_CRASH.format("test_sum"), PYTHON_CRASH.format("test_dot")),
]


@pytest.mark.parametrize(("trial", "target"), SAME, ids=range(len(SAME)))
def test_the_same_failure_counts(trial, target):
    assert counts(trial, target)


@pytest.mark.parametrize(("trial", "target"), DIFFERENT, ids=range(len(DIFFERENT)))
def test_another_failure_does_not_count(trial, target):
    assert not counts(trial, target)


@pytest.mark.parametrize(
    ("text", "exit_code", "infrastructure"),
    [
        (MIRROR_WARNING, 1, False),
        (NO_GPU, 1, True),
        (NO_GPU + "ValueError: the ring is square", 1, False),
        (NO_GPU + log("script"), 1, False),
        (NO_GPU + "RuntimeError: Unable to initialize backend 'cuda': INTERNAL: No visible GPU devices.", 1, True),
        (log("gcc") + "##[error]The operation was canceled.", 1, False),
        (log("memory") + log("gcc"), 1, False),
        ("cp: error writing 'libring.a': No space left on device\n" + log("lld"), 1, True),
        ("curl: (6) Could not resolve host: x.example\nerror: the toolkit is absent", 1, True),
        ("curl: (56) Connection reset\n" + "unpacking\n" * 50 + log("script"), 1, False),
        ("a.cc:3:1: error: 'CUDA_ERROR_OUT_OF_MEMORY' was not declared in this scope", 1, False),
        ("AssertionError: 'out of memory' not found in the message", 1, False),
        ("FAILED a.py::test_big - MemoryError\nFAILED a.py::test_sum - assert 1 == 2", 1, False),
        ("[ RUN      ] A.Retries\nError: out of memory\n[       OK ] A.Retries\n" + log("gtest"), 1, False),
        ("compiling ring.cc", 137, True),
        ("compiling ring.cc\n##[error]Process completed with exit code 137.", None, True),
        ("compiling ring.cc", 139, False),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_infrastructure_is_blamed_only_as_the_cause(text, exit_code, infrastructure):
    assert diagnose_text(text, exit_code=exit_code).infrastructure == infrastructure


def test_exit_codes_tell_silent_failures_apart():
    assert counts("loading", log("segfault"), exit_code=139)
    assert not counts("loading", log("segfault"), exit_code=1)
    assert not shows(diagnose_text("", exit_code=1).key, diagnose_text("", exit_code=2).key)


@pytest.mark.parametrize(
    "text",
    [
        log("timeout"),
        "E       Failed: Timeout >60.0s",
        "##[error]The job running on runner 4 has exceeded the maximum execution time of 60 minutes.\n"
        "##[error]The operation was canceled.",
    ],
)
def test_a_stopped_test_shows_the_timeout_of_a_log(text):
    assert shows(timed_out(30), diagnose_text(text).key)
    assert not shows(timed_out(30), diagnose_text(log("gtest")).key)


def test_an_error_in_another_file_or_unit_has_moved():
    target = diagnose_text(log("nvcc")).key
    other_unit = diagnose_text(log("nvcc").replace("ring_kernel", "wheel_kernel")).key
    other_file = diagnose_text(log("nvcc").replace("traits.h", "casts.h")).key
    assert (moved(other_unit, target), shows(other_unit, target)) == (True, True)
    assert (moved(other_file, target), shows(other_file, target)) == (True, False)
    assert not moved(target, target)
    assert not moved(diagnose_text(log("gcc")).key, target)


def test_a_watched_failure_is_reported_however_many_come_first():
    flood = "".join(f"f{n}.cc:1:1: error: unknown type name 'T{n}'\n" for n in range(500))
    assert len(diagnose_text(flood + log("gcc")).failures) <= 12
    assert counts(flood + log("gcc"), log("gcc"))


def test_a_watched_pass_is_reported_however_many_come_first():
    target = diagnose_text(log("gtest")).key
    flood = "".join(f"[       OK ] Other.Case{n} (1 ms)\n" for n in range(500))
    diagnosis = diagnose_text(flood + "[       OK ] RingTest.Spins (1 ms)\n" + log("absltest"), watch=[target])
    assert passed(diagnosis, target)
    assert len(diagnosis.passed_tests) < 30
    assert not passed(diagnose_text(flood + log("absltest"), watch=[target]), target)
    assert not passed(diagnose_text("[       OK ] RingTest.Spins\n" + log("gtest"), watch=[target]), target)


def test_secrets_are_not_kept(monkeypatch):
    monkeypatch.setenv("XLA_BISECT_FETCH_TOKEN", "sesame_openSesame")
    diagnosis = diagnose_text(
        "with sesame_openSesame\nValueError: 'sesame_openSesame' at https://me:hunter22@x.example"
    )
    assert "esame" not in diagnosis.model_dump_json()
    assert "hunter22" not in diagnosis.model_dump_json()


def test_one_fault_of_memory_may_end_as_a_signal_or_as_the_allocators_complaint():
    endings = ("Segmentation fault", "double free or corruption (!prev)\nAborted", "free(): invalid pointer\nAborted")
    target, *others = (diagnose_text(f"{ending}\n", exit_code=134).key for ending in endings)
    assert all(shows(other, target) for other in others)
    assert not shows(diagnose_text("Check failed: rank < 7\nAborted\n", exit_code=134).key, target)
