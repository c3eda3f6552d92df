"""What Bazel's own lines add to a failure."""

import pytest

from tests.diagnosis.logs import BAZEL_END, COMPILING, STARLARK, log
from workers.diagnosis import diagnose_text, passed

UNDECLARED = "xla/gpu/ring.cc:25:16: error: use of undeclared identifier 'RingSize'\n"


@pytest.mark.parametrize(
    ("report", "owner", "file"),
    [
        ("Compiling xla/a.cc failed: (Exit 1): gcc failed: error executing command (from target @xla//xla:a) gcc",
         "@xla//xla:a", "xla/a.cc"),
        ("Compiling xla/a.cc [for tool] failed: (Exit 1): error executing CppCompile command "
         "(from cc_library rule target @@xla+//xla:a) gcc", "@@xla+//xla:a", "xla/a.cc"),
        ("Linking xla/liba.so failed: (Exit 1): gcc failed: error executing command", "", "xla/liba.so"),
        ("C++ compilation of rule '//xla:a' failed (Exit 1)", "//xla:a", ""),
        ("Linking of rule '//xla:a' failed (Exit 1)", "//xla:a", ""),
        ("Executing genrule //xla:table failed: (Exit 1): bash failed", "//xla:table", ""),
        ("Compiling xla/a.cc failed: undeclared inclusion(s) in rule '//xla:a':", "//xla:a", "xla/a.cc"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("output", ["", UNDECLARED, log("lld")], ids=["alone", "compiler", "linker"])
def test_a_failure_names_its_action(report, owner, file, output):
    failures = diagnose_text(f"ERROR: /src/xla/BUILD:5:11: {report}\n{output}").failures
    assert {(failure.owner, failure.action_file) for failure in failures} == {(owner, file)}


def test_an_action_owns_only_its_own_output():
    second = COMPILING.replace("ring", "wheel") + UNDECLARED.replace("ring", "wheel")
    failures = diagnose_text(COMPILING + UNDECLARED + second + BAZEL_END + log("lld")).failures
    assert [failure.owner for failure in failures] == ["//xla/gpu:ring", "//xla/gpu:wheel", ""]
    assert failures[0].signature == diagnose_text(UNDECLARED).key.signature
    assert "owner" not in failures[2].model_dump()


LINKING = "ERROR: /src/app/BUILD:9:17: Linking app/plugin.so failed: (Exit 1): gcc failed\n"


@pytest.mark.parametrize(
    ("text", "compiled"),
    [
        (LINKING + BAZEL_END, True),
        (LINKING + log("lld"), True),
        (LINKING.replace(" failed", " [for tool] failed", 1) + BAZEL_END, False),
        (LINKING + "FAILED: Build did NOT complete successfully", False),
        (LINKING + COMPILING + BAZEL_END, False),
        (COMPILING + "dyld[41]: missing LC_UUID load command\n" + BAZEL_END, False),
    ],
)
def test_only_the_link_of_the_one_product_shows_that_its_compiles_passed(text, compiled):
    assert passed(diagnose_text(text), diagnose_text(UNDECLARED).key) == compiled


def test_the_message_of_a_long_fail_is_the_key():
    text = STARLARK.format(error="Error in fail: \nNo lock file fits this Python.\nKnown: 3.9")
    [failure] = diagnose_text(text.replace("the rule gave up", "\nNo lock file fits this Python.")).failures
    assert failure.error == "Error in fail: No lock file fits this Python."


def unloadable(reason):
    return f"ERROR: --@xla//xla/python:rpaths=true :: Error loading option @xla//xla/python:rpaths: {reason}\n"


def test_an_option_that_cannot_be_loaded_gives_its_cause():
    key = diagnose_text(unloadable("no such target '@@xla//xla/python:rpaths': not declared"), exit_code=2).key
    assert (key.kind, key.signature) == ("analysis", "no such target //xla/python:rpaths")
    assert key.symbols == ("rpaths", "@xla//xla/python:rpaths")
    [failure] = diagnose_text(log("starlark") + unloadable("the toolkit is too old")).failures
    alone = diagnose_text(unloadable("the toolkit is too old")).key
    assert (failure.kind, failure.signature) == (alone.kind, alone.signature) == ("analysis", "the toolkit is too old")


def test_a_failed_download_under_an_option_is_infrastructure():
    assert diagnose_text(log("download") + unloadable("no such package '@xla//': the rule gave up")).infrastructure
    assert diagnose_text(unloadable("java.io.IOException: Error downloading [https://x.example]: 503")).infrastructure


@pytest.mark.parametrize(
    "text",
    [log("gtest"), "Executing tests from //xla/gpu:ring_test\n" + log("absltest")],
    ids=["summary", "test.log"],
)
def test_a_failed_case_names_its_bazel_test(text):
    assert diagnose_text(text).key.suite == "//xla/gpu:ring_test"
