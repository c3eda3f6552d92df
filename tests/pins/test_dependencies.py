import pytest

from tests.pins.samples import A, B, C, archive, consumer
from workers.pins import dependency_of, dependency_pins

LLVM = f"""
def repo(name):
    LLVM_COMMIT = "{A}"
    fetch(name = name, urls = [
        "https://mirror.example/github.com/llvm/llvm-project/archive/{{c}}.tar.gz".format(c = LLVM_COMMIT),
    ])
"""
TRITON = f"""
XPU_TRITON_COMMIT = "{C}"
def repo():
    TRITON_COMMIT = "integration/1.1"
    fetch(name = "triton", url = "https://github.com/openxla/triton/archive/%s.tar.gz" % TRITON_COMMIT)
"""


def test_reads_hashes_tags_and_repositories(tmp_path):
    files = {
        "third_party/llvm/workspace.bzl": LLVM,
        "third_party/tsl/third_party/llvm/workspace.bzl": LLVM.replace(A, C),
        "third_party/triton/workspace.bzl": TRITON,
        "third_party/shardy/workspace.bzl": f'def repo():\n    SHARDY_COMMIT = "{B}"\n',
        "workspace2.bzl": archive("refs/tags/v3.8.0", name="cutlass_archive", url="https://github.com/NVIDIA/cutlass"),
        "WORKSPACE": archive(B, name="rules_ml_toolchain", url="https://github.com/ml/rules"),
        "workspace0.bzl": archive(C, name="rules_ml_toolchain", url="https://github.com/ml/rules"),
    }
    pins = dependency_pins(*consumer(tmp_path, files))
    assert {name: (pin.revision, pin.url, pin.file) for name, pin in pins.items()} == {
        "llvm": (A, "https://github.com/llvm/llvm-project", "third_party/llvm/workspace.bzl"),
        "triton": ("integration/1.1", "https://github.com/openxla/triton", "third_party/triton/workspace.bzl"),
        "shardy": (B, None, "third_party/shardy/workspace.bzl"),
        "cutlass": ("v3.8.0", "https://github.com/NVIDIA/cutlass", "workspace2.bzl"),
        "rules_ml_toolchain": (B, "https://github.com/ml/rules", "WORKSPACE"),
    }


def test_a_tree_without_bazel_files_has_no_dependencies(tmp_path):
    assert dependency_pins(*consumer(tmp_path, {"main.c": ""})) == {}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("external/cutlass_archive/include/cute/layout.hpp", "cutlass"),
        ("/root/.cache/bazel/x/external/llvm-project/mlir/IR/Ops.h", "llvm"),
        ("bazel-out/k8-opt/bin/external/triton~/lib/a.cc", "triton"),
        ("external/xla~~third_party_ext~stablehlo/a.cc", "stablehlo"),
        ("external/xla++third_party_ext+shardy/a.cc", "shardy"),
        ("external/abseil-cpp~20240116.2/absl/a.h", "absl"),
        ("@llvm-project//mlir:IR", "llvm"),
        ("external/xla/xla/service/a.cc", None),
        ("external/xla+/xla/a.cc", None),
        ("external/local_xla/xla/a.cc", None),
        ("external/tsl/tsl/a.h", None),
        ("external/local_config_cuda/cuda/cuda.h", None),
        ("xla/backends/external/a.cc", None),
    ],
)
def test_names_the_dependency_of_a_log_path(path, name):
    assert dependency_of(path) == name
