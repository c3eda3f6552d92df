"""A miniature XLA and a consumer of it, which Bazel 6 builds with no network."""

import subprocess

from demo.history import History

_BAZELRC = """\
startup --host_jvm_args=-XX:TieredStopAtLevel=1 --host_jvm_args=-XX:+UseSerialGC
build:cuda --copt=-DGOOGLE_CUDA --{xla}//xla/tsl:enable_cuda
"""
# As in the real ones, the `cuda` config sets a Starlark flag, so Bazel loads XLA's code while it reads its options.
_FLAG = {
    "xla/tsl/flag.bzl": "flag = rule(implementation = lambda ctx: [], build_setting = config.bool(flag = True))\n",
    "xla/tsl/BUILD": 'load(":flag.bzl", "flag")\nflag(name = "enable_cuda", build_setting_default = False)\n',
}
REMOVED_FLAG = {"xla/tsl/BUILD": _FLAG["xla/tsl/BUILD"].replace("enable_cuda", "use_cuda")}

# Bazel would download these two, only to forward to rules that it has built in.
_RULES = {
    "offline/rules_cc/WORKSPACE": "",
    "offline/rules_cc/cc/BUILD": "",
    "offline/rules_cc/cc/defs.bzl": "".join(
        f"def {rule}(**attributes):\n    native.{rule}(**attributes)\n"
        for rule in ("cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite")
    ),
    "offline/rules_java/WORKSPACE": "",
    "offline/rules_java/java/BUILD": "",
    "offline/rules_java/java/defs.bzl": "".join(
        f"def {rule}(**attributes):\n    native.{rule}(**attributes)\n"
        for rule in ("java_binary", "java_import", "java_runtime", "java_toolchain")
    ),
}
WORKSPACE = """\
local_repository(name = "rules_cc", path = "offline/rules_cc")
local_repository(name = "rules_java", path = "offline/rules_java")
"""

KERNELS = [f"kernel_{number}" for number in range(6)]
CLEAN_ACTIONS = len(KERNELS) + 2  # Each kernel and the plugin's own file are compiled, and then linked.
SERVICE_BUILD = """\
package(default_visibility = ["//visibility:public"])
cc_library(name = "kernels", srcs = glob(["kernel_*.c"]), linkstatic = True)
cc_library(name = "cuda_headers")
"""
PLUGIN_SOURCE = """\
#ifndef GOOGLE_CUDA
#error "built without --config=cuda"
#endif
static struct { long size, extension, version_header[2]; int major, minor; } api = {.size = sizeof api, .minor = 7};
void *GetPjrtApi(void) { return &api; }
"""
CONFIGURE = """\
import argparse, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--backend", required=True, choices=["CPU", "CUDA"])
parser.add_argument("--cuda_compute_capabilities")
parser.add_argument("--nccl", action="store_true")
given = parser.parse_args()
options = "build --config=cuda" + ("" if given.nccl else " --config=nonccl")
pathlib.Path("xla_configure.bazelrc").write_text(options if given.backend == "CUDA" else "")
"""
XLA = _RULES | {
    **_FLAG,
    "WORKSPACE": WORKSPACE,
    ".bazelrc": _BAZELRC.format(xla="") + "try-import %workspace%/xla_configure.bazelrc\n",
    ".gitignore": "bazel-*\nxla_configure.bazelrc\n",
    "configure.py": CONFIGURE,
    "xla/pjrt/c/BUILD": """\
cc_binary(
    name = "pjrt_c_api_gpu_plugin.so",
    srcs = ["plugin.c"],
    linkshared = True,
    deps = ["//xla/service:cuda_headers", "//xla/service:kernels"],
)
""",
    "xla/pjrt/c/plugin.c": PLUGIN_SOURCE,
    "xla/service/BUILD": SERVICE_BUILD,
    **{f"xla/service/{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in KERNELS},
}

# The consumer's XLA does not compile without its patch, so a passing build shows that the patch was applied.
NEEDS_PATCH = {"xla/service/kernel_0.c": "int kernel_0(void) { return CONSUMER_VALUE; }\n"}
PATCH = """\
--- a/xla/service/kernel_0.c
+++ b/xla/service/kernel_0.c
@@ -1 +1 @@
-int kernel_0(void) { return CONSUMER_VALUE; }
+int kernel_0(void) { return 1; }
"""


def xla_history(path, change, *, length=8, culprit=5, start=XLA | NEEDS_PATCH):
    """Commits 0 to `length`. The one at `culprit` makes `change`, and the others edit a note."""
    history = History(path).add("Start", start)
    for number in range(1, length + 1):
        history.add(f"Change {number}", change if number == culprit else {"docs/notes.md": f"{number}\n"})
    return history.write()


def consumer_files(commit, url, name="xla"):
    return _RULES | {
        ".bazelrc": _BAZELRC.format(xla=f"@{name}"),
        "patches/BUILD": "",
        "patches/value.patch": PATCH,
        "WORKSPACE": WORKSPACE
        + f"""\
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(
    name = "{name}",
    patch_args = ["-p1"],
    patch_tool = "patch",
    patches = ["//patches:value.patch"],
    strip_prefix = "xla-{commit}",
    urls = ["{url}/xla/archive/{commit}.tar.gz"],
)
""",
    }


def consumer_history(path, upstream, pins, name="xla"):
    """One commit a pin. Each holds its pin's archive, so Bazel can build the pinned XLA if an override is ignored."""
    history = History(path)
    for pin in pins:
        archive = subprocess.check_output(
            ["git", "-C", upstream, "archive", "--format=tar.gz", f"--prefix=xla-{pin}/", pin]
        )
        files = consumer_files(pin, "file:///workspace/consumer/mirror", name)
        history.add("Update the XLA pin", files | {f"mirror/xla/archive/{pin}.tar.gz": archive})
    return history.write()


def write_files(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder
