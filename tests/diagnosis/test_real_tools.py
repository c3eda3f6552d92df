"""Logs that real compilers, linkers and test runners print here."""

import os
import shutil
import subprocess
import sys

import pytest

from workers.diagnosis import cannot_start, diagnose_text, passed, shows

CLANG = next(filter(shutil.which, ["clang++-16", "clang++"]), "clang++")
PYTEST = f"{sys.executable} -m pytest -p no:cacheprovider"
UNITTEST = f"{sys.executable} -m unittest -b"


@pytest.fixture
def run(tmp_path):
    def run(command, files, watch=()):
        if not shutil.which(command.split()[0]):
            pytest.skip(f"needs {command.split()[0]}")
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(f"({command}) 2>&1", shell=True, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)
        assert done.returncode, done.stdout
        return diagnose_text(done.stdout, watch=watch, exit_code=done.returncode)

    return run


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('#include "gone/ring.h"', "missing header gone/ring.h"),
        ("int a = RingSize;", "undeclared RingSize"),
        ("Ring a;", "undeclared Ring"),
        ("namespace n { struct Ring {}; } int a = n::Ring().size;", "no member size in Ring"),
        ("namespace n {} int a = n::size;", "no member size in n"),
    ],
)
def test_gcc_and_clang_agree_on_plain_errors(run, header, message):
    files = {"a.h": header + "\n", "a.cc": '#include "a.h"\n'}
    gcc = run("g++ -fdiagnostics-color=always -c a.cc", files).key
    clang = run(f"{CLANG} -fcolor-diagnostics -c a.cc", files).key
    assert gcc.signature == clang.signature == f"a.h | {message}"
    assert gcc.files[-2:] == clang.files[-2:] == ("a.h:1", "a.cc:1")


@pytest.mark.parametrize("compiler", ["g++", CLANG])
def test_follows_an_instantiation_to_its_user(run, compiler):
    files = {"box.h": "template <class T> int Size(T t) { return t.size(); }\n"}
    key = run(f"{compiler} -c use.cc", files | {"use.cc": '#include "box.h"\n\nint a = Size(1);\n'}).key
    assert (key.files[0], key.unit) == ("box.h:1", "use.cc")
    assert "use.cc:3" in key.files


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_a_link_error_under_make_is_the_only_failure(run, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"needs ld.{linker}")
    source = "namespace xla { int Spin(int); }\nint main() { return xla::Spin(1); }\n"
    [failure] = run("make", {"a.cc": source, "Makefile": f"a:\n\tg++ -fuse-ld={linker} a.cc\n"}).failures
    assert (failure.kind, failure.signature) == ("link", "undefined symbol xla::Spin")


@pytest.mark.parametrize(
    ("body", "signature"),
    [("assert(1 == 2);", "a.c | Check failed: # == #"), ("*(volatile int *)0 = 1;", "signal SIGSEGV")],
)
def test_crashes(run, body, signature):
    [failure] = run("gcc a.c && ./a.out; exit $?", {"a.c": f"#include <assert.h>\nint main() {{ {body} }}\n"}).failures
    assert (failure.kind, failure.signature) == ("crash", signature)


def test_git_and_patch_agree_on_a_rejection(run):
    files = {"ring.cc": "round\n", "p.diff": "--- a/ring.cc\n+++ b/ring.cc\n@@ -1 +1 @@\n-square\n+flat\n"}
    [git], [patch] = run("git apply p.diff", files).failures, run("patch -p1 -i p.diff", files).failures
    assert (git.kind, git.signature, git.files) == ("patch", patch.signature, ("ring.cc:1",))


def test_bare_assertions_differ_by_their_statement(run):
    first = run(f"{sys.executable} a.py", {"a.py": "assert 1 > 2\n"}).key
    assert shows(run(f"{sys.executable} a.py", {"a.py": "\n\nassert 1 > 2\n"}).key, first)
    assert not shows(run(f"{sys.executable} a.py", {"a.py": "assert not int\n"}).key, first)


def test_a_wrapping_exception_differs_by_its_cause(run):
    script = "try:\n    {}\nexcept Exception as e:\n    raise RuntimeError('the model did not load') from e\n"
    [first] = run(f"{sys.executable} a.py", {"a.py": script.format("1 / 0")}).failures
    [second] = run(f"{sys.executable} a.py", {"a.py": script.format("import no_such_ring")}).failures
    assert first.error == second.error == "RuntimeError: the model did not load"
    assert not shows(second, first)


SUITE = """\
import unittest

class RingTest(unittest.TestCase):
    def test_spins(self):
        note = "error: out of memory"
        print("ValueError: handled already")
        self.assertEqual({turns}, 4)

    def test_stops(self):
        self.assertEqual(3, 4)
"""


@pytest.mark.parametrize("runner", [f"{PYTEST} -v", f"{PYTEST} -rA --tb=short", f"{sys.executable} -m unittest -vb"])
def test_tells_tests_apart_and_sees_one_pass(run, runner):
    both = run(f"{runner} test_ring.py", {"test_ring.py": SUITE.format(turns=3)})
    spins, stops = both.failures
    assert spins.test.endswith("test_spins")
    assert spins.message == stops.message == "AssertionError: # != #"
    later = run(f"{runner} test_ring.py", {"test_ring.py": SUITE.format(turns="2 + 2")}, watch=both.failures)
    assert [(shows(failure, spins), shows(failure, stops)) for failure in later.failures] == [(False, True)]
    assert (passed(later, spins), passed(later, stops)) == (True, False)


@pytest.mark.parametrize(
    ("runner", "vouches"),
    [(PYTEST, True), (f"{PYTEST} -x", False), (UNITTEST, True), (f"{UNITTEST} -f", False)],
)
def test_a_test_that_always_failed_does_not_hide_a_later_pass(run, runner, vouches):
    target = diagnose_text("FAILED test_ring.py::RingTest::test_stops - AssertionError: 3 != 4").key
    suite = SUITE.format(turns=2).replace("assertEqual(3, 4)", "assertEqual(4, 4)")
    suite += "\nclass ATest(unittest.TestCase):\n    def test_first(self): pass\n"
    assert passed(run(f"{runner} test_ring.py", {"test_ring.py": suite}, watch=[target]), target) == vouches


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("sh -c no-such-command", 127),
        ("bash -c ./a.sh", 126),
        ("bash gone.sh", 127),
        ("sh gone.sh", 2),
        (f"{sys.executable} gone.py", 2),
        (f"{sys.executable} -m gone", 1),
        (f"{PYTEST} gone.py", 4),
        (f"{PYTEST} --gone", 4),
    ],
)
def test_a_command_that_cannot_start(run, command, exit_code):
    assert cannot_start(run(command, {"a.sh": "true"}), exit_code)


@pytest.mark.slow
def test_pytest_styles_show_the_same_failure(run):
    source = (
        "import pytest\n@pytest.mark.parametrize('t', ['f32 x'])\ndef test_sum(t):\n    raise KeyError('no ring')\n"
    )
    styles = ["", "--color=yes -q", "--tb=native", "--tb=line", "--tb=no"]
    found = [run(f"{PYTEST} {style} test_a.py", {"test_a.py": source}).failures for style in styles]
    assert {tuple(f.signature for f in failures) for failures in found} == {
        ("test_a.py | test_sum[f32 x] | KeyError: no ring",)
    }


def test_a_suite_whose_tests_ran_got_past_a_conftest_that_could_not_be_loaded(tmp_path):
    def diagnosed(conftest, test):
        (tmp_path / "conftest.py").write_text(conftest)
        (tmp_path / "test_it.py").write_text(f"def test_one():\n    pass\n\ndef test_two():\n    {test}\n")
        command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider"]
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return diagnose_text(done.stdout)

    target = diagnosed("from os import gone", "pass").key
    assert passed(diagnosed("", "assert 1 == 2"), target)
    assert not passed(diagnosed("", "from os import gone"), target)
    assert not passed(diagnosed("from os import other", "pass"), target)
