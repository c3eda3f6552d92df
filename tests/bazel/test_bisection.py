"""`xla-bisect run` with the consumer preset: real Bazel, in a container of the builder image, with no network."""

import json

import pytest

from tests.bazel.workspaces import CLEAN_ACTIONS, KERNELS, REMOVED_FLAG, SERVICE_BUILD, consumer_history, xla_history
from tests.support.cli import xla_bisect

# Each trial starts a Bazel server, so the histories are as short as they can be.
CULPRIT = 2
# Each log is as a consumer's CI would print it, with paths that differ from the container's.
EXTERNAL = "/home/runner/.cache/bazel/_bazel_runner/0f3c/external"
MISSING_TARGET = f"""\
ERROR: {EXTERNAL}/xla/xla/pjrt/c/BUILD:1:10: no such target '@xla//xla/service:cuda_headers': \
target 'cuda_headers' not declared in package 'xla/service' defined by {EXTERNAL}/xla/xla/service/BUILD \
and referenced by '@xla//xla/pjrt/c:pjrt_c_api_gpu_plugin.so'
ERROR: Analysis of target '@xla//xla/pjrt/c:pjrt_c_api_gpu_plugin.so' failed; build aborted:
"""
COMPILE_ERROR = f"""\
ERROR: {EXTERNAL}/xla/xla/service/BUILD:2:11: Compiling xla/service/kernel_3.c failed: (Exit 1): gcc failed
external/xla/xla/service/kernel_3.c: In function 'kernel_3':
external/xla/xla/service/kernel_3.c:1:29: error: 'kTileSize' undeclared (first use in this function)
"""
STALE_PATCH = """\
ERROR: An error occurred during the fetch of repository 'xla':
Error in fail: Error applying patch //patches:value.patch:
patching file xla/service/kernel_0.c
Hunk #1 FAILED at 1.
1 out of 1 hunk FAILED -- saving rejects to file xla/service/kernel_0.c.rej
"""


class Project:
    def __init__(self, folder, image):
        self.folder, self.image = folder, image

    def update_pin(self, change, repository="xla"):
        upstream = self.folder / "xla.git"
        self.commits = xla_history(upstream, change, length=CULPRIT, culprit=CULPRIT)
        pins = [self.commits[0], self.commits[-1]]
        self.base, self.head = consumer_history(self.folder / "consumer.git", upstream, pins, repository)

    def run(self, *command, log=None, settings=""):
        config = self.folder / "config.toml"
        table = f'[repos."example/consumer"]\npreset = "bazel-consumer"\nimage = "{self.image}"\nnetwork = false\n'
        config.write_text(table + settings)
        options = ["--upstream", self.folder / "xla.git", "--consumer", self.folder / "consumer.git"]
        options += ["--base", self.base, "--head", self.head, "--config", config, "--state", self.folder / "state"]
        if log:
            (self.folder / "log.txt").write_text(log)
            options += ["--log", self.folder / "log.txt"]
        done = xla_bisect(*command, *options, "--json")
        print(done.stderr, done.stdout)
        return json.loads(done.stdout)


@pytest.fixture
def project(tmp_path, builder_image):
    return Project(tmp_path, builder_image)


def work_done(result):
    return {(trial["scope"], trial["actions"] or 0) for trial in result["trials"]}


def test_a_removed_target_is_found_with_no_compile(project):
    project.update_pin({"xla/service/BUILD": SERVICE_BUILD.replace('"cuda_headers"', '"gpu_headers"')})
    result = project.run("run", log=MISSING_TARGET)
    assert (result["verdict"], result["commit"]) == ("culprit", project.commits[CULPRIT])
    assert work_done(result) == {("analysis", 0)}


def test_a_removed_flag_is_found_with_no_compile_and_no_log(project):
    project.update_pin(REMOVED_FLAG)
    result = project.run("run")
    assert (result["verdict"], result["commit"]) == ("culprit", project.commits[CULPRIT])
    assert "enable_cuda" in result["error"] and work_done(result) == {("full", 0), ("analysis", 0)}


def test_a_compile_error_builds_only_its_own_target(project):
    project.update_pin({"xla/service/kernel_3.c": "int kernel_3(void) { return kTileSize; }\n"})
    result = project.run("run", log=COMPILE_ERROR)
    assert (result["verdict"], result["commit"]) == ("culprit", project.commits[CULPRIT])
    assert {trial["scope"] for trial in result["trials"]} == {"target"}
    assert sum(trial["actions"] for trial in result["trials"] if trial["outcome"] == "passed") == 1, "only kernel_3"
    assert result["trials"][0]["actions"] in (len(KERNELS) - 1, len(KERNELS)), "neither the plugin's file nor its link"


def test_finds_where_a_patch_stops_applying_without_a_build(project):
    project.update_pin({"xla/service/kernel_0.c": "long kernel_0(void) { return CONSUMER_VALUE + 1; }\n"})
    result = project.run("run", log=STALE_PATCH)
    assert (result["verdict"], result["commit"], result["builds"]) == ("culprit", project.commits[CULPRIT], 0)


def test_an_ignored_override_stops_the_bisection_with_that_reason(project):
    project.update_pin({"xla/service/kernel_3.c": "broken\n"}, repository="openxla")
    settings = """target = "@openxla//xla/pjrt/c:pjrt_c_api_gpu_plugin.so"
pin = { file = "WORKSPACE", pattern = 'xla-([0-9a-f]{40})' }"""
    result = project.run("run", settings=settings)
    assert (result["verdict"], result["builds"]) == ("inconclusive", 1)
    assert "Bazel ignored the override of @xla" in result["reason"]


def test_a_wider_scope_and_a_neighbouring_commit_keep_the_warm_outputs(project):
    project.update_pin({"xla/service/kernel_3.c": "int kernel_3(void) { return 2; }\n"})
    result = project.run("verify", project.commits[CULPRIT], log=COMPILE_ERROR)
    assert result["verdict"] == "cleared"
    assert [(trial["scope"], trial["actions"]) for trial in result["trials"]] == [
        ("target", len(KERNELS)),
        ("target", 1),
        ("full", CLEAN_ACTIONS - len(KERNELS)),
        ("full", 1),
    ]
