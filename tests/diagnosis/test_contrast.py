"""Failures are told apart by what a passing run does not print."""

import shutil
import sys

import pytest

from benchmarks.failure_pairs import WRAPPERS, pairs_of, same_in_a_search, same_signature
from benchmarks.scripted import Reply
from tests.support.cli import json_of
from tests.support.scripted import bisect
from workers.diagnosis import diagnose_text, shows
from workers.run.testing import first_match

ACTION = "ERROR: /w/BUILD:20:12: zig build-lib //pjrt:pjrt failed: (Exit 1): zig failed: error executing Zig command"


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("tool", ["perl", "sed", "diff"])
def test_real_failures_of_unknown_tools_are_told_apart_in_any_wrapper(tool, wrapper):
    if not (shutil.which(tool) and shutil.which("make")):
        pytest.skip(f"needs {tool} and make")
    for pair in pairs_of(tool, wrapper):
        assert same_in_a_search(pair) == same_signature(pair) == pair.is_repeat, (pair.first, pair.second)


def wrapped(reason=None):
    lines = ["error: probe for AVX did not link", reason, "cleanup is not complete"]
    return Reply(int(reason is not None), "".join(f"{line}\n" for line in lines if line))


@pytest.mark.parametrize("log", [None, wrapped("layout of operand 0 is odd").text])
def test_lines_that_every_run_prints_identify_no_failure(log):
    build = {0: wrapped(), 3: wrapped("shard is lost"), 6: wrapped(), 7: wrapped("layout of operand 0 is odd")}
    answer = bisect(8, build=build, log=log, suspect=3)
    assert (answer.named, answer["error"]) == (("culprit", 7), "layout of operand 0 is odd")


def test_a_word_that_varies_between_repeats_is_learnt():
    def test(call):
        return Reply(1, f"the lock is held by {'abcdefgh'[call.runs % 8] * 3}{'xyz'[call.runs % 3]} for ever")

    assert bisect(8, test={0: Reply(0, "fine"), 5: test}).named == ("culprit", 5)


def test_a_failure_with_no_reason_is_said_to_be_one():
    assert "cannot be told from another" in bisect(4, build={2: Reply(1)}).text


def test_diagnose_takes_a_passing_log(tmp_path):
    for name, reply in {"pass": wrapped(), "fail": wrapped("shard is lost")}.items():
        (tmp_path / name).write_text(reply.text)
    found = json_of("diagnose", tmp_path / "fail", "--passing", tmp_path / "pass")
    assert (found["error"], found["line"]) == ("shard is lost", 2)


def test_a_failed_action_of_any_compiler_is_a_compile_failure_with_its_target():
    action = f"{ACTION} (from zig_library rule target //pjrt:pjrt)"
    key = diagnose_text(f"{action}\npjrt/a.zig:3:5: error: no field named 'stage'\n").key
    assert (key.kind, key.owner, key.message) == ("compile", "//pjrt:pjrt", "no field named stage")


def test_a_long_message_keeps_the_reason_at_its_end():
    first, second = (diagnose_text(f"ValueError: {'a long call ' * 40}failed: {why}").key for why in ("busy", "gone"))
    assert "busy" in first.signature and not shows(first, second)


def test_fail_on_does_not_match_the_scripts_own_source(tmp_path):
    log = tmp_path / "log"
    log.write_text(
        'Traceback (most recent call last):\n  File "a.py", line 1\n    print("WRONG" if f() else "")\nOSError\n'
    )
    assert first_match(log, "WRONG") is None and first_match(log, "OSError") == "OSError"


@pytest.mark.slow
def test_a_native_abort_under_pytest_gets_its_message(bench, tmp_path):
    test = tmp_path / "test_a.py"
    test.write_text("import os\ndef test_a():\n    os.write(2, b'F0000 a.cc:1] Check failed: x\\n'); os.abort()\n")
    commits = bench.xla(1, {1: {"bad": ""}})
    command = f"[ ! -e bad ] || {sys.executable} -m pytest -q -p no:cacheprovider -p no:xdist {test}"
    answer = bench.run(build="true", test=command, limits={"builds": 10})
    assert answer.named == ("culprit", commits[1]) and "Check failed: x" in answer["error"]


def test_a_test_run_that_collects_nothing_is_a_set_up_error(bench):
    bench.xla(4)
    answer = bench.run(build="true", test="echo 'no tests ran in 0.01s'; exit 5")
    assert answer.bisection.verdict.setup_error and "No test ran" in answer["reason"]


@pytest.mark.parametrize("error", ["MemoryError", "curl: (3) URL rejected: Malformed input"])
def test_what_looks_like_the_machines_fault_but_comes_and_goes_with_a_commit_is_a_regression(bench, error):
    commits = bench.xla(4, {3: {"errors/t": error}})
    assert bench.run(limits={"attempts": 2, "backoff_seconds": 0}).named == ("culprit", commits[3])


def test_and_at_every_commit_it_is_the_machines(bench):
    bench.xla(4, {0: {"errors/t": "MemoryError"}})
    answer = bench.run(limits={"attempts": 2, "backoff_seconds": 0})
    assert answer["verdict"] == "inconclusive" and "The machine failed" in answer["reason"]


@pytest.mark.slow
def test_same_output_compares_bytes_and_ignores_a_line_that_names_the_build(bench):
    commits = bench.xla(8, {5: {"bad": ""}})
    test = r"echo build $(cat number)x; [ -e bad ] && printf '\200' || printf '\300'"
    assert bench.run(build="true", test=test, more={"same_output": True}).named == ("culprit", commits[5])


@pytest.mark.parametrize(
    ("log", "kind", "words"),
    [
        ("step 1\nThe device could not map a page\nAborted (core dumped)", "crash", "could not map"),
        ("FAILED a.ipynb::Cell 2\nCell 2: Timeout of 20 seconds exceeded", "timeout", "Timeout of"),
        ("Arrays are not equal\nMax absolute difference: 3", "test", "not equal"),
        ("* Because a==1 has no wheels\n    for this platform,\n    it cannot be used.", "unknown", "no wheels"),
    ],
)
def test_the_reason_beside_a_line_that_only_says_it_failed(log, kind, words):
    key = diagnose_text(log).key
    assert key.kind == kind and words in key.error
