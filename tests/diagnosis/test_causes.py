"""The cause is the key error: under a wrapper's lines, on the next line, in a crash, a hang or a stack."""

import io

import pytest

from tests.diagnosis.logs import BAZEL_END, COMPILING, STARLARK, log
from workers.diagnosis import cannot_start, diagnose, diagnose_text, numbers_differ, shows

TRAILERS = [
    "ERROR: Build failed. Not running target",
    "error: builder for '/nix/store/abc-plugin.drv' failed with exit code 1;\nFor full logs, run 'nix log abc'.",
    '** (Mix) Could not compile with "make" (exit status: 2).',
    "ERROR: LoadError: failed process: Process(`bazel build`, ProcessExited(1)) [1]",
    "srun: error: node7: task 0: Exited with exit code 1",
    'Traceback (most recent call last):\n  File "a.py", line 3, in main\n    go()\nRuntimeError: child exit code 1',
]
GAVE_UP_TRAILERS = [
    "ERROR: the nightly wheel is cancelled for today",
    "the wheel could not be made",
    'Traceback (most recent call last):\n  File "a.py", line 3, in main\n    go()\nOSError: no wheel was built',
]


@pytest.mark.parametrize("trailer", TRAILERS + GAVE_UP_TRAILERS)
@pytest.mark.parametrize("output", ["", "the table is lopsided\n", "error: the table is lopsided\n"])
def test_what_follows_a_failed_build_changes_nothing(trailer, output):
    [failure] = diagnose_text(COMPILING + output + BAZEL_END + trailer).failures
    assert failure.signature == diagnose_text(COMPILING + output).key.signature
    assert (output.strip() or "Compiling xla/gpu/ring.cc failed") in failure.error


@pytest.mark.parametrize("trailer", TRAILERS)
@pytest.mark.parametrize("name", ["script", "illegal address", "segfault"])
def test_a_line_that_passes_on_an_exit_code_is_no_failure(name, trailer):
    assert [f.signature for f in diagnose_text(log(name) + trailer).failures] == [
        diagnose_text(log(name)).key.signature
    ]


def test_such_a_line_counts_when_it_is_all_there_is():
    assert diagnose_text("error: the model exited with code 3").key.signature == "the model exited with code #"


def test_a_verbose_command_is_not_a_steps_output():
    command = (
        "(cd /src && \\\n  exec env - \\\n  gcc -c ring.cc)\n# Configuration: 4a\n# Execution platform: @p//:host\n"
    )
    assert diagnose_text(COMPILING + command + BAZEL_END).key.signature == "Compiling ring.cc failed"


@pytest.mark.parametrize(
    ("text", "signature"),
    [
        ("*** Received signal 11 ***\n*** BEGIN MANGLED STACK TRACE ***", "signal SIGSEGV"),
        ("[node7:4141 :0:4141] Caught signal 11 (Segmentation fault: address not mapped)", "signal SIGSEGV"),
        ("[4141] signal 6 (-6): Aborted\nin expression starting at /a.jl:3", "signal SIGABRT"),
        ("[node7:4141] Signal: Bus error (7)", "signal SIGBUS"),
        ("mpirun noticed that process rank 1 exited on signal 4 (Illegal instruction).", "signal SIGILL"),
        ("zsh: segmentation fault  python model.py", "signal SIGSEGV"),
        ("run.sh: line 3: 4141 Abort trap: 6           ./model", "signal SIGABRT"),
        ("Segmentation fault at address 0x10", "signal SIGSEGV"),
        ("SIGSEGV: segmentation violation", "signal SIGSEGV"),
        ("malloc(): corrupted top size\nAborted", "malloc(): corrupted top size"),
        ("Assertion failed: (n > 0), function Spin, file ring.cc, line 9.", "ring.cc | Check failed: n > #"),
        (
            "libc++abi: terminating due to uncaught exception of type std::range_error: no ring",
            "std::range_error: no ring",
        ),
        ("worker 'gw1' crashed while running 'a.py::test_sum'", "a.py | test_sum"),
    ],
)
def test_crashes_are_recognised(text, signature):
    [failure] = diagnose_text(f"loading\n{text}\n").failures
    assert (failure.kind, failure.signature) == ("crash", signature)


@pytest.mark.parametrize(
    ("start", "rest"),
    [
        ("INTERNAL: RET_CHECK failure", "(xla/ring.cc:9)\n    turns > 0"),
        ("INTERNAL: RET_CHECK failure (xla/ring.cc:9)", "turns > 0"),
        ("F0412 10:01:02.123456 4141 ring.cc:88] Check failed:", "turns > 0"),
        ("F0412 10:01:02.123456 4141 ring.cc:88]", "the ring is square"),
        ("LLVM ERROR:", "the ring is square"),
        ("RuntimeError:", "the ring is square"),
        ("error:", "the ring is square"),
        ("INTERNAL:", "the ring is square"),
        ("ring.cc:1:1: error:", "unknown type name 'Ring'"),
    ],
)
def test_a_message_on_the_next_line_is_read_as_if_on_the_first(start, rest):
    [failure] = diagnose_text(f"{start}\n    {rest}\n").failures
    assert failure.signature == diagnose_text(" ".join([start, *rest.split()])).key.signature
    assert rest.splitlines()[-1].strip() in failure.error


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("E   AssertionError: \nE   \nE   the ring is square", "the ring is square"),
        ("LLVM Fatal Error while compiling module: jit_f\nReason: the ring is square", "the ring is square"),
        ("thread 'main' panicked at src/ring.rs:3:5:\nthe ring is square", "the ring is square"),
        (STARLARK.format(error="Error in fail: Repository command failed\nERROR: no toolkit here"), "no toolkit here"),
        (log("gtest"), "ring.turns()"),
    ],
)
def test_the_key_error_holds_the_reason_below_it(text, words):
    key = diagnose_text(text).key
    assert words in key.error
    assert words in key.signature


@pytest.mark.parametrize(
    ("frame", "files", "symbols"),
    [
        ("spin_ring at /proc/self/cwd/xla/ring.cc:9", ("xla/ring.cc:9",), ("spin_ring",)),
        ("_ZN3xla4Ring4SpinEi at /opt/libring.so (unknown line)", (), ("Spin", "Ring")),
        ("/opt/libring.so(_ZN3xla4Ring4SpinEi+0x12)[0x7f35907bec76]", (), ("Spin", "Ring")),
        ("#3  0x00007f12 in xla::Ring::Spin (this=0x1) at xla/ring.cc:9", ("xla/ring.cc:9",), ("Spin", "Ring")),
        ('  File "/src/ring.py", line 9 in spin', ("/src/ring.py:9",), ()),
    ],
)
def test_frames_are_read(frame, files, symbols):
    key = diagnose_text(f"*** Received signal 11 ***\ngsignal at /lib/libc.so.6 (unknown line)\n{frame}").key
    assert (key.files, key.symbols) == (files, symbols)


def test_the_frames_of_a_julia_error_are_read():
    text = "ERROR: LoadError: no ring\nSuggestion: add one\nStacktrace:\n [1] spin(n::Int)\n   @ Rings src/Rings.jl:76"
    assert diagnose_text(text).key.files == ("src/Rings.jl:76",)


def stuck(what, seconds=10):
    return (
        f"E0412 10:01:02.123456 4141 rendezvous.cc:99] [id=1] This thread has been waiting for `{what}` for "
        f"{seconds} seconds and may be stuck. Expected 4 threads to join the rendezvous.\n"
    )


def hung(text, target=""):
    watch = diagnose_text(target).failures if target else ()
    return diagnose(io.BytesIO(text.encode()), watch=watch, exit_code=137, hung_after=60)


def hang_shows(text, target):
    return any(shows(seen, wanted) for seen in hung(text, target).failures for wanted in diagnose_text(target).failures)


def test_a_stuck_collective_is_a_hang_of_its_own():
    target = stuck("Acquire clique: devices=4:[0,1]") + "-- Test timed out at 2026-01-01 10:00:00 UTC --"
    assert [failure.kind for failure in diagnose_text(target).failures] == ["timeout"]
    assert hang_shows(stuck("Acquire clique: devices=2:[0,1]; stream=1", 20), target)
    assert not hang_shows(stuck("first call to collective operation 5"), target)
    assert not hang_shows("loading", target)
    assert shows(diagnose_text(target).key, diagnose_text("Timed out after 30 s").key)


def test_a_withdrawn_warning_is_no_failure():
    text = stuck("Acquire clique") + "E0412 10:01:03.1 4141 rendezvous.cc:9] This thread is unstuck\n" + log("gtest")
    assert [failure.kind for failure in diagnose_text(text).failures] == ["test"]


@pytest.mark.parametrize("name", ["check", "script", "illegal address"])
def test_an_error_before_a_hang_is_reported(name):
    assert hang_shows(log(name), log(name))
    assert hung(log(name)).failures[-1].kind == "timeout"
    assert not hung(log(name)).infrastructure


@pytest.mark.parametrize(
    "running",
    [
        "a.py::test_one PASSED [ 50%]\na.py::test_{} ",
        "scheduling tests via LoadScheduling\na.py::test_{}\na.py::test_one\n[gw1] [ 50%] PASSED a.py::test_one",
        "[ RUN      ] Ring.one\n[       OK ] Ring.one\n[ RUN      ] Ring.{}",
        "test_one (a.Ring.test_one) ... ok\ntest_{0} (a.Ring.test_{0}) ... ",
        "[12 / 13] 1 / 2 tests; Testing //xla:{}_test; 45s linux-sandbox",
        'a.py .sTimeout (0:00:30)!\nThread 0x7f (most recent call first):\n  File "/a.py", line 3 in test_{}',
        '+++ Timeout +++\n~~~ Stack of MainThread ~~~\n  File "/a.py", line 3, in test_{}\n+++ Timeout +++',
    ],
)
def test_two_tests_that_hang_are_two_failures(running):
    [spins], [stops] = hung(running.format("spins")).failures, hung(running.format("stops")).failures
    assert "spins" in spins.signature
    assert not shows(stops, spins)
    watched = diagnose(io.BytesIO(running.format("stops").encode()), watch=[spins], hung_after=60)
    assert watched.failures == (stops,)
    assert hang_shows(running.format("spins"), "error: timed out after 300 s")


FULL_GPU = [
    "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 7406166528 bytes.",
    "RESOURCE_EXHAUSTED: Failed to allocate request for 2.00GiB (2147483648B) on device ordinal 0",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB.",
    "E0412 10:01:02.1 41 driver.cc:9] failed to allocate 4G from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
]


@pytest.mark.parametrize("text", FULL_GPU)
def test_a_full_gpu_can_be_bisected(text):
    diagnosis = diagnose_text(text, exit_code=1)
    assert (diagnosis.infrastructure, diagnosis.key.signature) == (False, "GPU out of memory")
    [failure] = diagnose_text(f"[ RUN      ] Ring.Big\n{text}\n[  FAILED  ] Ring.Big").failures
    assert failure.signature == "Ring.Big | GPU out of memory"


@pytest.mark.parametrize("name", ["script", "gtest"])
def test_an_allocation_that_was_survived_is_not_the_failure(name):
    [failure] = diagnose_text(f"{FULL_GPU[-1]}\n{log(name)}", watch=diagnose_text(FULL_GPU[0]).failures).failures
    assert failure.signature == diagnose_text(log(name)).key.signature


def test_the_hosts_memory_stays_infrastructure():
    assert diagnose_text("XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 4096 bytes.").infrastructure


OFF_BY = "FAILED a.py::test_dot - AssertionError: off by {}"
NUMPY = "AssertionError:\nNot equal to tolerance rtol=1e-07\n\nMismatched elements: 1\nMax absolute difference: {}"


@pytest.mark.parametrize(
    ("form", "first", "second", "differ"),
    [
        (OFF_BY, "4096.0", "0.0001", True),
        (OFF_BY, "0.51", "0.52", False),
        (OFF_BY, "nan", "0.52", True),
        (OFF_BY, "-3", "3", True),
        (OFF_BY, "1e-07", "1.2e-07", False),
        (NUMPY, "4096.", "1.e-04", True),
        ("F0412 10:01:02.123456 {0} ring.cc:{0}] Check failed: n == 4 (3 vs. 4)", "12", "9000", False),
        ("F0412 10:01:02.123456 41 ring.cc:9] Check failed: n == 4 ({} vs. 4)", "3", "9000", True),
        ("ring.cc:{0}:{0}: error: unknown type name 'Ring'", "3", "900", False),
        ("error: bad sum at 0x7f{0} in pid {0} after {0} ms, in fusion.{0}", "12", "9000", False),
        ("run.sh: line {0}: {0} Segmentation fault      (core dumped) ./model", "12", "9000", False),
    ],
)
def test_numbers_differ_only_where_they_mean_something(form, first, second, differ):
    seen, target = diagnose_text(form.format(first)).key, diagnose_text(form.format(second)).key
    assert shows(seen, target)
    assert numbers_differ(seen, target) == differ
    assert not numbers_differ(seen, diagnose_text("FAILED a.py::test_sum - AssertionError: off by 77").key)


@pytest.mark.parametrize(
    ("text", "exit_code"),
    [
        ("./model: error while loading shared libraries: libring.so: No such file or directory", 127),
        ("ModuleNotFoundError: No module named 'jaxlib'", 1),
        ("run.sh: line 2: nvidia-smi: command not found\nwrong value 3", 1),
        ("error: kernel not found", 1),
    ],
)
def test_a_command_that_ran_and_failed_did_start(text, exit_code):
    assert not cannot_start(diagnose_text(text, exit_code=exit_code), exit_code)


@pytest.mark.parametrize("complaint", ["No module named gone", "can't open file '/gone.py': [Errno 2] No such file"])
def test_an_interpreter_with_a_version_in_its_path_cannot_start_a_missing_program(complaint):
    assert cannot_start(diagnose_text(f"/opt/python/3.11.7/bin/python3: {complaint}", exit_code=1), 1)
