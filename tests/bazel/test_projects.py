"""What each project's preset asks of Bazel, on trees with the shape of the real ones. Bazel is a stand-in."""

import sys
from typing import get_args

import pytest

from tests.bazel.workspaces import XLA, write_files
from workers.config.settings import Preset
from workers.presets.projects import DEFAULTS, PLUGIN
from workers.run.stages import project_arguments

MINOR = sys.version_info.minor
ANALYSIS = {"XLA_BISECT_SCOPE": "analysis"}

PJRT_WORKFLOW = """\
jobs:
  build:
    strategy:
      matrix:
        pjrt:
          - target: rocm
            config: "--config=rocm"
            bazel_target: //xla/pjrt/c:rocm_plugin
          - target: cuda
            config: "--enable_workspace --config=cuda_nvcc"\x20
            bazel_target: //xla/pjrt/c:gpu_plugin
          - target: cuda
            config: "--config=arm64"
    env:
      USE_BAZEL_VERSION: ${{ matrix.pjrt.target == 'cpu' && '8.5.1' || '7.7.0' }}
"""
ELIXIR = """\
  def other(), do: ["--not-for-bazel"]
  def make_env() do
    bazel_build_flags_accelerator =
      case xla_target() do
        "cuda" <> _ = target ->
          shared = [
            # "--commented-out",
            "--config=cuda",
            ~s/--action_env=NVCC="1"/
          ]
          case target do
            "cuda12" ->
              [~s/--repo_env CUDA="12.9" --repo_env=ARCHS="sm_80,sm_90"/]
            "cuda13" ->
              [~s/--repo_env=CUDA="13.0"/]
          end
        "tpu" <> _ ->
          ["--define=tpu=true"]
        _ ->
          []
      end
    bazel_build_flags_shared = [
      "--repo_env=CC=clang"
    ]
"""


@pytest.fixture
def slot(stand_in_slot):
    return stand_in_slot


def locking(*minors, default='default_python_version = "system",'):
    locks = "".join(f'        "3.{minor}": "//:requirements_lock_3_{minor}.txt",\n' for minor in minors)
    return {"WORKSPACE": f"python_init_repositories(\n    requirements = {{\n{locks}    }},\n    {default}\n)\n"}


def test_every_preset_has_a_description():
    assert set(DEFAULTS) == set(get_args(Preset))


@pytest.mark.parametrize(
    ("files", "minor"),
    [
        (locking(MINOR - 1, MINOR, MINOR + 1), MINOR),
        (locking(MINOR - 3, MINOR - 1), MINOR - 1),
        (locking(MINOR + 1, MINOR + 2), MINOR + 1),
        (locking(MINOR + 1, default=""), None),
        (locking(MINOR + 1) | {".bazelrc": "common --repo_env=HERMETIC_PYTHON_VERSION=3.99\n"}, None),
    ],
)
def test_python_is_the_locked_version_nearest_to_the_images_unless_the_project_chose(slot, files, minor):
    write_files(slot.consumer, files)
    slot.build(ANALYSIS, "bazel-consumer", flags=[])
    assert slot.options() == [f"--repo_env=HERMETIC_PYTHON_VERSION=3.{minor}"] * bool(minor)


def test_xla_is_configured_with_nccl(slot):
    assert slot.build(ANALYSIS).targets == [PLUGIN]
    assert (slot.xla / "xla_configure.bazelrc").read_text() == "build --config=cuda"


def test_every_trial_is_configured_anew_and_a_warm_one_needs_no_wrapper_of_python(slot, tmp_path):
    (slot.bin / "python3").unlink()
    slot.add_program("python3", f'echo >>{tmp_path}/wrapped\nexec {sys.executable} "$@"')
    script = "import shutil\nshutil.copy('xla/options', 'xla_configure.bazelrc')"
    for number, warm in enumerate(["new", "kept", "kept"]):
        write_files(slot.xla, {"configure.py": script, "xla/options": f"# {number}"})
        assert slot.build({"XLA_BISECT_WARM": warm}).exit_code == 0
        assert (slot.xla / "xla_configure.bazelrc").read_text() == f"# {number}"
    assert (tmp_path / "wrapped").read_text() == "\n"


def test_a_kept_server_is_asked_for_its_version_only_if_the_commit_names_another(slot):
    def is_asked(warm, version):
        write_files(slot.xla, {".bazelversion": version})
        commands = slot.build({"XLA_BISECT_WARM": warm}).commands
        assert (slot.report / "version.log").read_text() == "bazel 7.7.0\n"
        return "--version" in commands

    trials = [("new", "7.4.1"), ("kept", "7.4.1"), ("kept", "7.7.0"), ("new", "7.7.0")]
    assert [is_asked(*trial) for trial in trials] == [True, False, True, True]


def test_tensorflows_configure_script_gets_variables_and_no_later_commits_file(slot):
    script = (
        "import os, sys\nprint(sys.argv[1:], os.environ['TF_NEED_CUDA'], os.environ['TF_CUDA_COMPUTE_CAPABILITIES'])"
    )
    write_files(slot.xla, {"configure.py": script, "xla_configure.bazelrc": "build --config=later"})
    assert "[] 1 9.0" in slot.build(ANALYSIS | {"CUDA_COMPUTE_CAPABILITIES": "9.0"}).output
    assert not (slot.xla / "xla_configure.bazelrc").exists()


def test_pytorch_xla_is_pointed_at_the_pytorch_that_python_has(slot, tmp_path):
    torch = {"aten/src/BUILD": "", "torch/__init__.py": "class _C: _GLIBCXX_USE_CXX11_ABI = True"}
    project = {"bazel/dependencies.bzl": 'PYTORCH_LOCAL_DIR = "../"\n', "setup.py": "# _GLIBCXX_USE_CXX11_ABI"}
    slot.check_out(XLA, project | {"WORKSPACE": ""})
    variables = ANALYSIS | {"PYTHONPATH": str(write_files(tmp_path / "pytorch", torch))}

    assert slot.build(variables, "pytorch-xla").targets == ["//:_XLAC.so"]
    assert slot.options() == ["--cxxopt=-D_GLIBCXX_USE_CXX11_ABI=1"]
    assert (slot.consumer / "bazel/dependencies.bzl").read_text().strip() == f'PYTORCH_LOCAL_DIR = "{tmp_path}/pytorch"'
    assert slot.build(variables, "pytorch-xla-cuda").targets == ["//:_XLAC.so", f"@xla{PLUGIN}"]
    assert slot.options()[-1] == "--config=cuda"

    trouble = slot.build({"PYTORCH_DIR": "/absent"}, "pytorch-xla").assessment.trouble
    assert trouble.kind == "setup" and "/absent" in trouble.reason and "PYTORCH_DIR" in trouble.reason


def test_pjrt_artifacts_builds_in_xla_as_its_first_cuda_job_does(slot):
    bazelrcs = {f"openxla/bazelrc/upstream/{name}": f"# {name}" for name in (".bazelrc", "tensorflow.bazelrc")}
    slot.check_out(XLA, bazelrcs | {".github/workflows/_build.yaml": PJRT_WORKFLOW})
    assert slot.build(ANALYSIS, "pjrt-artifacts", flags=["--jobs=4"]).targets == ["//xla/pjrt/c:gpu_plugin"]
    assert slot.options() == ["--enable_workspace", "--config=cuda_nvcc", "--jobs=4"]
    assert project_arguments(slot.report) == ("--enable_workspace", "--config=cuda_nvcc", "//xla/pjrt/c:gpu_plugin")
    copied = [(slot.xla / name).read_text() for name in (".bazelrc", "tensorflow.bazelrc", ".bazelversion")]
    assert copied == ["# .bazelrc", "# tensorflow.bazelrc", "7.7.0\n"]


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("", ["--config=cuda", "--action_env=NVCC=1", "--repo_env=CUDA=12.9", "--repo_env=ARCHS=sm_80,sm_90"]),
        ("cuda13", ["--config=cuda", "--action_env=NVCC=1", "--repo_env=CUDA=13.0"]),
        ("cpu", []),
    ],
)
def test_elixir_links_its_extension_into_xla_and_takes_its_targets_options(slot, target, options):
    project = {"Makefile": "", "extension/BUILD": "# ours", "builds/Dockerfile": "ENV USE_BAZEL_VERSION=7.4.1\n"}
    slot.check_out(XLA, project | {"lib/xla.ex": ELIXIR})
    assert slot.build(ANALYSIS | {"XLA_TARGET": target}, "elixir-xla").targets == ["//xla/extension:xla_extension"]
    assert slot.options()[2:] == [*options, "--repo_env=CC=clang"]
    assert [(slot.xla / name).read_text() for name in ("xla/extension/BUILD", ".bazelversion")] == ["# ours", "7.4.1\n"]


def test_zml_builds_everything_with_no_cuda_config(slot):
    slot.check_out(XLA, {"MODULE.bazel": ""})
    assert (slot.build(ANALYSIS, "zml").targets, slot.options()) == (["//..."], [])


@pytest.mark.parametrize("preset", ["jax", "pytorch-xla", "pjrt-artifacts", "elixir-xla"])
def test_another_projects_preset_stops_and_names_the_file_that_it_misses(slot, preset):
    slot.check_out(XLA, {"WORKSPACE": ""})
    build = slot.build(ANALYSIS, preset)
    assert (build.assessment.trouble.kind, build.calls) == ("setup", [])
    assert f"({preset} needs " in build.assessment.trouble.reason
