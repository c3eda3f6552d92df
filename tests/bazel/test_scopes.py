"""What the consumer preset builds at each scope, with real Bazel."""

import pytest

from tests.bazel.workspaces import CLEAN_ACTIONS, KERNELS, SERVICE_BUILD, XLA, consumer_files, write_files
from workers.presets import bazel_test_command

TEST_BUILD = """\
cc_test(name = "sum_test", srcs = ["sum_test.c"], tags = ["gpu"])
cc_library(name = "unused", srcs = ["unused.c"])
"""
TEST_SOURCE = '#include <stdio.h>\nint main(void) { puts("the sum is off"); return SUM; }\n'
TESTS = {
    "xla/tests/BUILD": TEST_BUILD,
    "xla/tests/sum_test.c": TEST_SOURCE.replace("SUM", "0"),
    "xla/tests/unused.c": "",
}


@pytest.fixture
def slot(warm_slot):
    warm_slot.check_out(XLA | TESTS, consumer_files("0" * 40, "file:///absent"))
    warm_slot.forget_outputs()
    return warm_slot


def build(slot, scope, targets="", files="", **settings):
    variables = {"XLA_BISECT_SCOPE": scope, "XLA_BISECT_TARGETS": targets, "XLA_BISECT_FILES": files}
    return slot.build(variables, "bazel-consumer", **settings)


def test_analysis_runs_no_action(slot):
    write_files(slot.xla, {"xla/service/kernel_3.c": "broken"})
    passed = build(slot, "analysis")
    assert (passed.exit_code, passed.assessment.actions, passed.markers) == (0, 0, {"analysing", "analysed"})
    assert passed.commands == ["--version", "build", "shutdown"]


def test_a_failed_analysis_ends_a_narrow_build(slot):
    write_files(slot.xla, {"xla/service/BUILD": SERVICE_BUILD.replace("cuda_headers", "gpu_headers")})
    failed = build(slot, "compile", "//xla/service:kernels")
    assert (failed.exit_code, failed.assessment.trouble, failed.markers) == (1, None, {"analysing"})


@pytest.mark.parametrize(
    ("targets", "files", "compiles"),
    [
        ("@@xla~//xla/service:kernels //xla/gone:gone", "", len(KERNELS)),
        ("", "external/xla/xla/service/kernel_3.c", len(KERNELS)),
        ("@@xla+//xla/service:moved", "plugin.c", 1),
    ],
)
def test_compile_runs_only_the_compiles_of_the_failing_target(slot, targets, files, compiles):
    done = build(slot, "compile", targets, files)
    assert (done.exit_code, done.assessment.actions, done.markers) == (0, compiles, {"analysing", "analysed"})


def test_compile_shows_every_error_of_the_target(slot):
    write_files(slot.xla, {f"xla/service/{name}.c": f"int {name} = undeclared_{name};" for name in KERNELS})
    done = build(slot, "compile", "//xla/service:kernels")
    assert (done.exit_code, done.assessment.trouble) == (1, None)
    assert all(f"undeclared_{name}" in done.output for name in KERNELS)


def test_link_builds_the_target_of_the_output(slot):
    done = build(slot, "link", files="external/xla/xla/service/libkernels.a")
    assert (done.exit_code, done.assessment.actions) == (0, len(KERNELS) + 1)
    assert "widened" not in done.markers


def test_a_target_outside_the_graph_widens_to_the_full_build_without_an_error(slot):
    done = build(slot, "compile", "//xla/tests:unused //xla/gone:gone", "unused.c nel_3.c")
    assert (done.exit_code, done.assessment.actions) == (0, CLEAN_ACTIONS)
    assert "widened" in done.markers
    assert "ERROR" not in done.output


def test_a_bazel_test_is_built_without_the_plugin_and_really_runs_each_time(slot):
    targets, flags = "//xla/tests:sum_test @@xla~//xla/tests:gone_test", ["--config=cuda", "--test_tag_filters=-gpu"]
    done = build(slot, "test", targets, flags=flags)
    compile_and_link = 2
    assert (done.exit_code, done.assessment.actions, done.markers) == (0, compile_and_link, {"analysing", "analysed"})
    assert "ERROR" not in done.output
    for _ in range(2):
        run = slot.run(bazel_test_command("bazel-consumer"), XLA_BISECT_TARGETS=targets)
        assert run.returncode == 0
        assert "Executed 1 out of 1 test" in run.stdout
    assert slot.calls()[-1][-1] == "shutdown"

    write_files(slot.xla, {"xla/tests/sum_test.c": TEST_SOURCE.replace("SUM", "1")})
    run = slot.run(bazel_test_command("bazel-consumer"), XLA_BISECT_TARGETS=targets)
    assert run.returncode == 3
    assert "the sum is off" in run.stdout


def test_a_test_that_does_not_exist_widens_the_build_and_skips_the_test_step(slot):
    targets = "@xla//xla/tests:gone_test //xla/gone:test"
    done = build(slot, "test", targets)
    assert (done.exit_code, done.assessment.actions) == (0, CLEAN_ACTIONS)
    assert "ERROR" not in done.output
    assert slot.run(bazel_test_command("bazel-consumer"), XLA_BISECT_TARGETS=targets).returncode == 125
