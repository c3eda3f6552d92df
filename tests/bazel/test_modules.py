"""Real Bazel 7 with Bzlmod, on a consumer that reaches XLA through another module."""

import os

import psutil
import pytest

from demo.history import History
from tests.bazel.builder import launcher
from tests.bazel.workspaces import KERNELS, SERVICE_BUILD, XLA, write_files, xla_history
from tests.support.cli import json_of
from tests.support.images import TOOLS, require

pytestmark = pytest.mark.slow

BAZEL = TOOLS / "bazel7"
# Nothing listens there, so Bazel fails unless it takes the checkouts under trial.
NOWHERE = "http://127.0.0.1:9"
# Bazel's own tools depend on these modules. Empty ones serve, except for the two that a C compiler needs.
UNUSED = [
    "apple_support",
    "buildozer",
    "protobuf",
    "rules_java",
    "rules_license",
    "rules_proto",
    "rules_python",
    "zlib",
]
CONSTRAINTS = {"os": "linux osx windows freebsd openbsd android ios", "cpu": "x86_64 aarch64 arm armv7 x86_32 arm64"}


def offline_modules():
    files = {name: text for name, text in XLA.items() if name.startswith("offline/rules_cc/cc")}
    for setting, values in CONSTRAINTS.items():
        lines = ['package(default_visibility = ["//visibility:public"])', f'constraint_setting(name = "{setting}")']
        lines += [f'constraint_value(name = "{each}", constraint_setting = ":{setting}")' for each in values.split()]
        files[f"offline/platforms/{setting}/BUILD"] = "\n".join(lines)
    files["offline/platforms/host/BUILD"] = (
        'platform(name = "host", constraint_values = ["//os:linux", "//cpu:x86_64"], '
        'visibility = ["//visibility:public"])'
    )
    files["offline/platforms/host/constraints.bzl"] = (
        'HOST_CONSTRAINTS = ["@platforms//os:linux", "@platforms//cpu:x86_64"]'
    )
    overrides = ""
    for name in (*UNUSED, "rules_cc", "platforms"):
        files[f"offline/{name}/MODULE.bazel"] = f'module(name = "{name}")\n'
        overrides += f'local_path_override(module_name = "{name}", path = "offline/{name}")\n'
    return files, overrides


def middle_files(xla):
    return {
        "MODULE.bazel": f"""\
module(name = "middle")
http_archive = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(
    name = "xla",
    patch_cmds = ["sed -i s/CONSUMER_VALUE/1/ xla/service/kernel_0.c"],
    urls = ["{NOWHERE}/openxla/xla/archive/{xla}.tar.gz"],
)
""",
        "BUILD": 'cc_library(name = "glue", srcs = ["glue.c"], deps = ["@xla//xla/service:kernels", '
        '"@xla//xla/service:cuda_headers"], visibility = ["//visibility:public"])\n',
        "glue.c": "int glue(void) { return 1; }\n",
    }


def consumer_files(middle):
    files, overrides = offline_modules()
    return files | {
        ".bazelrc": f"common --registry={NOWHERE} --noenable_workspace --lockfile_mode=off\n"
        "startup --host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC\n",
        ".bazelignore": "offline\n",
        "BUILD": 'cc_library(name = "app", deps = ["@middle//:glue"])\n',
        "MODULE.bazel": f"""{overrides}bazel_dep(name = "middle")
archive_override(module_name = "middle", urls = ["{NOWHERE}/example/middle/archive/{middle}.tar.gz"])
""",
    }


def bisect(folder, change, log):
    require((BAZEL / "bin" / "bazel-real").exists(), "Bazel 7 is not installed; run .ci/install")
    commits = xla_history(folder / "xla", change, length=4, culprit=3)
    middle = (
        History(folder / "middle").add("Old", middle_files(commits[0])).add("New", middle_files(commits[-1])).write()
    )
    trees = History(folder / "app").add("Old", consumer_files(middle[0])).add("New", consumer_files(middle[1])).write()
    config = """[repos."example/app"]
url = "app"\nupstream = "xla"\nvia."example/middle" = "middle"
preset = "bazel-consumer"\ntarget = "//:app @middle//:glue"\nflags = []\nexecutor = "local"
"""
    write_files(folder, {"bin/bazel": launcher(BAZEL), "config.toml": config, "log": log})
    (folder / "bin/bazel").chmod(0o755)
    options = ["--config", folder / "config.toml", "--log", folder / "log", "--state", folder / "state"]
    path = f"{folder / 'bin'}:{os.environ['PATH']}"
    found = json_of("run", "--base", trees[0], "--head", trees[1], *options, env={"PATH": path})
    assert (found["verdict"], found["commit"]) == ("culprit", commits[3]), found
    assert not [
        each for each in psutil.process_iter(["cmdline"]) if str(folder) in " ".join(each.info["cmdline"] or ())
    ]
    return found


def test_an_analysis_error_is_bisected_with_no_compile(tmp_path):
    log = (
        "ERROR: /ci/external/middle~/BUILD:1:11: no such target '@@middle~~_repo_rules~xla//xla/service:cuda_headers': "
        "target 'cuda_headers' not declared in package 'xla/service' and referenced by '@@middle~//:glue'\n"
        "ERROR: Analysis of target '//:app' failed; build aborted: Analysis failed\n"
    )
    found = bisect(tmp_path, {"xla/service/BUILD": SERVICE_BUILD.replace('"cuda_headers"', '"gpu_headers"')}, log)
    assert {(trial["scope"], trial["actions"] or 0) for trial in found["trials"]} == {("analysis", 0)}


def test_a_compile_error_builds_only_its_own_target(tmp_path):
    log = (
        "ERROR: /ci/external/middle~~_repo_rules~xla/xla/service/BUILD:2:11: Compiling xla/service/kernel_3.c failed: "
        "(Exit 1): gcc failed: error executing CppCompile command "
        "(from target @@middle~~_repo_rules~xla//xla/service:kernels)\n"
        "external/middle~~_repo_rules~xla/xla/service/kernel_3.c:1:29: error: "
        "'kTileSize' undeclared (first use in this function)\n"
    )
    found = bisect(tmp_path, {"xla/service/kernel_3.c": "int kernel_3(void) { return kTileSize; }\n"}, log)
    assert {trial["scope"] for trial in found["trials"]} == {"target"}
    assert max(trial["actions"] or 0 for trial in found["trials"]) <= len(KERNELS), "glue.c is never compiled"
