"""A broken set-up stops the first trial with its remedy, and the same error from a commit stays that commit's."""

import pytest

from tests.bazel.slot import STAND_IN
from tests.bazel.workspaces import CONFIGURE, XLA, write_files, xla_history
from tests.support.cli import json_of

REFUSES_PYTHON = '''fail("""
Could not find requirements_lock.txt file matching specified Python version.
Specified python version: 3.12
Python versions with available requirement_lock.txt files: 3.10, 3.11
""")'''
NEEDS_CLANG = {"configure.py": CONFIGURE + 'raise RuntimeError("Could not find executable `clang`! Please change")'}


def test_a_refused_python_is_quoted_with_the_versions_that_would_do(slot):
    write_files(slot.xla, {"xla/tsl/flag.bzl": REFUSES_PYTHON})
    trouble = slot.build().assessment.trouble
    assert trouble.kind == "setup"
    assert all(part in trouble.reason for part in ("version: 3.12", "3.10, 3.11", "HERMETIC_PYTHON_VERSION"))


def test_a_program_that_an_action_misses_is_named(slot):
    write_files(slot.xla, {"xla/gen/BUILD": 'genrule(name = "data", outs = ["data.h"], cmd = "clang-99 -E - >$@")'})
    trouble = slot.build(target="//xla/gen:data").assessment.trouble
    assert trouble.kind == "setup" and "(clang-99: command not found)" in trouble.reason


def test_a_missing_compiler_is_the_commits_failure_once_another_commit_passed(stand_in_slot):
    slot = stand_in_slot
    write_files(slot.xla, NEEDS_CLANG)
    trouble = slot.build().assessment.trouble
    assert trouble.kind == "setup" and "(Could not find executable `clang`)" in trouble.reason

    write_files(slot.xla, XLA)
    assert slot.build().exit_code == 0
    write_files(slot.xla, NEEDS_CLANG)
    build = slot.build()
    assert (build.exit_code, build.assessment.trouble) == (1, None)
    assert slot.build({"CC": "another"}).assessment.trouble.kind == "setup", "that pass was with other tools"


def bisect(slot, folder, commits, *options):
    config = folder / "config.toml"
    config.write_text('[repos."example/xla"]\npreset = "xla"\nexecutor = "local"\n')
    where = ("--config", config, "--upstream", folder / "xla.git", "--state", folder / "state")
    return json_of("run", "--good", commits[0], "--bad", commits[-1], *where, *options, env={"PATH": slot.env["PATH"]})


@pytest.mark.slow
def test_a_bisection_on_a_machine_without_the_compiler_ends_after_one_trial(stand_in_slot, tmp_path):
    result = bisect(stand_in_slot, tmp_path, xla_history(tmp_path / "xla.git", {"a": ""}, start=XLA | NEEDS_CLANG))
    assert (result["verdict"], result["builds"]) == ("inconclusive", 1)
    assert "finds no compiler" in result["reason"]


@pytest.mark.slow
def test_the_commit_that_began_to_need_the_compiler_is_found_by_its_log(stand_in_slot, tmp_path):
    write_files(stand_in_slot.xla, NEEDS_CLANG)
    (tmp_path / "log").write_text(stand_in_slot.build().output)
    commits = xla_history(tmp_path / "xla.git", NEEDS_CLANG, length=3, culprit=1)
    result = bisect(stand_in_slot, tmp_path, commits, "--log", tmp_path / "log")
    assert (result["verdict"], result["commit"]) == ("culprit", commits[1])


@pytest.mark.parametrize(
    ("output", "remedy"),
    [
        ("ERROR: fetch\nError in fail: Cannot find gcc or CC; either correct your path", "finds no compiler"),
        ("ERROR: analysis\nError in fail: path parameter of tool must be a nonempty string.", "finds no compiler"),
        ("ERROR: fetch\nCould not find any cudnn.h matching version '8' in any subdirectory:", "no CUDA toolkit"),
        ("ERROR: fetch\nError in fail: The supported CUDA versions are [12.3.2]. Please", "this toolchain"),
        ("ERROR: fetch\n/usr/bin/env: 'python3': No such file or directory", "lacks a program"),
        ("status.sh: python: not found\nERROR: no such target '//a:b'", None),
    ],
)
def test_what_a_failed_analysis_says_that_the_machine_lacks(stand_in_slot, output, remedy):
    stand_in_slot.set_bazel(STAND_IN + 'echo "$OUTPUT"; exit 1')
    trouble = stand_in_slot.build({"OUTPUT": output}).assessment.trouble
    assert (trouble.kind == "setup" and remedy in trouble.reason) if remedy else trouble is None
