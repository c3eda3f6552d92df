"""Files that users give as a log: other formats, wrapped lines, and files with no failure in them."""

import io
import json
import textwrap
import zipfile

import pytest

from benchmarks.scripted import Reply
from tests.diagnosis.logs import LOGS, NO_GPU, log
from tests.support.scripted import ELSE, PASS, bisect
from workers.config.errors import UserError
from workers.diagnosis import diagnose_text, read_target

PASSED = "INFO: Found 1 target...\nINFO: Build completed successfully, 3 total actions\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_target(tmp_path / "log")

    return read


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("build/3_Build.txt", text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(log("gcc")), "zip archive"),
        (f"<!DOCTYPE html>\n<html><pre>{log('lld')}</pre></html>", "saved HTML page"),
        ('<?xml version="1.0"?>\n<testsuites><failure message="assert 1 &lt; 0"/></testsuites>', "JUnit XML"),
        (json.dumps({"id": {"progress": {}}, "progress": {"stderr": log("gcc")}}), "Bazel's JSON build events"),
        ('{\n  "message": "Not Found"\n}\n', "is JSON"),
        ("Skip to content\nSign in to view logs\nUsername\nPassword\n", "no failure: it is a sign-in"),
        (PASSED, "no failure: it is the log of a run that passed"),
        ("error: no cache, going on\n" + PASSED + "Artifact wheel is 12 MB\n", "a run that passed"),
        (NO_GPU + "a.py ..  [100%]\n=== 2 passed in 1.0s ===\n", "a run that passed"),
        ("[       OK ] Ring.Spins\n[  PASSED  ] 1 test.\n", "a run that passed"),
        ("Cloning the repository\nCompiling ring.cc\n", "no failure: it shows only progress"),
        ("Since the update of the pin, the build fails on my machine.\nIs that a known error?\n", "it is prose"),
        ("Hi, I think that the model is out of memory with the new pin.\n", "it is prose"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_that_is_no_failures_log_is_called_what_it_is(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@pytest.mark.parametrize(
    "text",
    [
        *map(log, LOGS),
        "the ring is square",
        "error: I think that we lost the ring, and it is gone",
        "make: *** [Makefile:2: all] Error 1",
        PASSED + "wrong value 3\n",
        PASSED + "gather 8.5 ms\n",
        PASSED + "[[1. 1.]\n [1. 0.]]\n",
        PASSED + "##[error]Process completed with exit code 1.\n",
    ],
    ids=lambda _: "",
)
def test_a_failures_log_is_read_as_a_trials_would_be(read, text):
    assert read(text) == diagnose_text(text)


def cut(text, width):
    return "".join(line[at : at + width] + "\n" for line in text.splitlines() for at in range(0, len(line) or 1, width))


def at_words(text, width):
    return "".join(textwrap.fill(line, width, break_on_hyphens=False) + "\n" for line in text.splitlines())


@pytest.mark.parametrize("width", [72, 80, 100])
@pytest.mark.parametrize("wrap", [cut, at_words])
def test_a_wrapped_log_finds_its_culprit(wrap, width):
    error = (
        "ERROR: /w/external/xla/xla/BUILD:12:11: no such target '@protobuf//:any_cc_proto': "
        + "it is not declared " * 3
    )
    assert bisect(8, build={2: ELSE, 4: PASS, 6: Reply(1, error)}, log=wrap(error, width)).named == ("culprit", 6)
