"""The jax presets, with a stand-in for Bazel and real wheels, pip and environments."""

import sys
import zipfile

import pytest

from bot.coordinator.package_requests import about_package
from bot.record.request import Request
from tests.bazel.slot import STAND_IN
from tests.bazel.workspaces import XLA, write_files
from workers.config.settings import Repo
from workers.presets import recipes

# No image has this Python, so only the one that Bazel "downloads" can serve.
VERSION = "3.99"
ANALYSIS = {"XLA_BISECT_SCOPE": "analysis"}

_BUILD_SCRIPT = """\
import argparse, os, pathlib, subprocess
parser = argparse.ArgumentParser()
parser.add_argument("--python_version")
parser.add_argument("--cuda_major_version")
{arguments}
given = parser.parse_args()
cuda = {cuda}
subprocess.run(["bazel", "--version"], check=True)
written = [f'--repo_env=HERMETIC_PYTHON_VERSION="{{given.python_version}}"', *["--config=cuda"] * cuda]
pathlib.Path(".jax_configure.bazelrc").write_text("".join(f"build {{option}}\\n" for option in written))
for name in ["jaxlib", *["plugin"] * cuda]:
    subprocess.run({call}, shell=True, check=True)
"""
# As since 2025, when the wheels are targets; and as in 2024, when programs wrote them.
WHEEL_TARGETS = _BUILD_SCRIPT.format(
    arguments='parser.add_argument("command", choices=["build"])\nparser.add_argument("--wheels")',
    cuda='"cuda" in given.wheels',
    call="f\"bazel build {written[0]} {cuda * '--config=cuda_libraries_from_stubs'} //tools:{name}_wheel\"",
)
WHEEL_PROGRAMS = _BUILD_SCRIPT.format(
    arguments='for flag in ("--enable_cuda", "--build_gpu_plugin"): parser.add_argument(flag, action="store_true")',
    cuda="given.enable_cuda and given.build_gpu_plugin",
    call='f"bazel --batch run //tools:build_{name}_wheel -- --output_path={os.getcwd()}/dist --cpu=x86_64"',
)
MAKES_WHEEL = """\
downloaded=$XLA_BISECT_OUT/bazel/external/python_linux/bin
mkdir -p "$downloaded" && ln -sf "$(command -v python3)" "$downloaded/python3.99"
case "$*" in
*" run "*" --cpu=x86_64") mkdir -p "${5#*=}" && cp "$WHEEL" "${5#*=}" ;;
*:jaxlib_wheel*) echo '{"namedSetOfFiles":{"files":[{"uri":"file://'"$WHEEL"'"}]}}' >>"$events" ;;
esac
"""


def jax(script):
    return {
        "MODULE.bazel": "",
        f"build/requirements_lock_{VERSION.replace('.', '_')}.txt": "jaxlib==0.1\nnumpy==1.0 \\\n    --hash=sha256:0\n",
        "build/build.py": script,
        "jax/__init__.py": "import numpy\nfrom jaxlib import BUILT",
    }


def wheel(folder, name, version, text=""):
    folder.mkdir(exist_ok=True)
    path, about = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", text)
        archive.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n")
        archive.writestr(f"{about}/RECORD", "")
    return str(path)


@pytest.mark.parametrize(
    ("preset", "script", "targets", "options"),
    [
        ("jax", WHEEL_TARGETS, ["jaxlib", "plugin"], ["--config=cuda_libraries_from_stubs"]),
        ("jax", WHEEL_PROGRAMS, ["build_jaxlib", "build_plugin"], []),
        ("jax-cpu", WHEEL_TARGETS, ["jaxlib"], []),
        ("jax-cpu", WHEEL_PROGRAMS, ["build_jaxlib"], []),
    ],
    ids=["cuda-2025", "cuda-2024", "cpu-2025", "cpu-2024"],
)
def test_the_build_script_decides_what_is_analysed_and_no_option_comes_twice(
    stand_in_slot, preset, script, targets, options
):
    stand_in_slot.check_out(XLA, jax(script))
    build = stand_in_slot.build(ANALYSIS, preset)
    assert (build.exit_code, build.targets) == (0, [f"//tools:{name}_wheel" for name in targets])
    assert stand_in_slot.options() == options
    assert build.commands.count("build") == 1


@pytest.mark.slow
def test_the_tests_python_has_the_wheel_of_this_trial_and_the_locked_packages(stand_in_slot, tmp_path):
    slot, index = stand_in_slot, tmp_path / "index"
    slot.set_bazel(STAND_IN + MAKES_WHEEL)
    for name, version in ("numpy", "1.0"), ("numpy", "2.0"), ("scipy", "1.0"), ("ml_dtypes", "1"), ("opt_einsum", "1"):
        wheel(index, name, version, f"VERSION = {version}")
    command = "cd / && python -c 'import jax; print(jax.BUILT, jax.numpy.VERSION)' && echo $JAX_PLATFORMS"
    test = recipes.test_of(Repo(preset="jax", test=command), None).command

    def build(script, number, **variables):
        slot.check_out(XLA, jax(script))
        made = wheel(tmp_path / str(number), "jaxlib", "0.5.dev0+selfbuilt", f"BUILT = {number}")
        return slot.build({"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index), "WHEEL": made, **variables}, "jax-cpu")

    for number, script in enumerate((WHEEL_PROGRAMS, WHEEL_TARGETS)):
        assert build(script, number).exit_code == 0
        assert slot.run(test).stdout == f"{number} 1.0\ncuda\n"

    other = write_files(tmp_path / "other", {"jaxlib/__init__.py": ""})
    trouble = build(WHEEL_TARGETS, 2, PYTHONPATH=str(other)).assessment.trouble
    assert trouble.kind == "setup" and "other/jaxlib" in trouble.reason


def test_a_python_that_the_image_lacks_stops_before_anything_is_built(stand_in_slot):
    stand_in_slot.check_out(XLA, jax(WHEEL_TARGETS))
    build = stand_in_slot.build({}, "jax")
    assert build.assessment.trouble.kind == "setup" and "python3.99" in build.assessment.trouble.reason
    assert build.commands.count("build") == 1


@pytest.mark.parametrize(
    ("variables", "cause", "analyses"),
    [({}, "requirements_lock_3_*.txt", 0), ({"HERMETIC_PYTHON_VERSION": "3.11"}, "requirements_lock_3_11.txt", 1)],
)
def test_without_a_lock_file_no_versions_are_guessed_and_nothing_is_built(stand_in_slot, variables, cause, analyses):
    stand_in_slot.check_out(XLA, {"MODULE.bazel": "", "build/build.py": WHEEL_TARGETS})
    build = stand_in_slot.build(variables, "jax-cpu")
    assert build.assessment.trouble.kind == "setup" and cause in build.assessment.trouble.reason
    assert build.commands.count("build") == analyses


def test_the_python_is_the_locked_one_nearest_to_the_images(stand_in_slot):
    minor = sys.version_info.minor
    locks = {f"build/requirements_lock_3_{name}.txt": "" for name in (minor + 1, minor + 2, f"{minor}_ft")}
    stand_in_slot.check_out(XLA, jax(WHEEL_TARGETS) | locks)
    assert f"--python_version=3.{minor + 1}\n" in stand_in_slot.build(ANALYSIS, "jax-cpu").output


@pytest.mark.parametrize(
    ("package", "offered", "outcome"),
    [
        ("jax[cuda13]", ["12", "13"], f"{VERSION} --cuda_major_version=13\n"),
        ("jax[cuda12]", ["12", "13"], f"{VERSION} --cuda_major_version=12\n"),
        ("jax[cuda12]", [], f"--python_version={VERSION}\n"),
        ("jax[cuda13]", [], None),
        ("jax[cuda12]", ["13"], None),
    ],
)
def test_the_wheels_are_built_for_the_cuda_of_the_releases_or_not_at_all(stand_in_slot, package, offered, outcome):
    settings = about_package(Request(settings=Repo(test="true")), package, builds=True).settings
    bazelrc = "".join(f"common:cuda{major} --config=cuda_common\n" for major in offered)
    stand_in_slot.check_out(XLA, jax(WHEEL_TARGETS) | {".bazelrc": bazelrc})
    build = stand_in_slot.build(ANALYSIS | settings.variables, settings.preset)
    if outcome:
        assert build.exit_code == 0 and outcome in build.output
    else:
        assert "CUDA_MAJOR_VERSION" in build.assessment.trouble.reason and build.calls == []


def test_no_test_gets_an_executable_from_jaxs_persistent_cache(stand_in_slot):
    test = recipes.test_of(Repo(preset="jax-cpu", test="echo $JAX_ENABLE_COMPILATION_CACHE"), None).command
    assert stand_in_slot.run(test, JAX_ENABLE_COMPILATION_CACHE="true").stdout == "false\n"


@pytest.mark.parametrize(("preset", "test", "gpus"), [("jax", "true", 1), ("jax", None, 0), ("jax-cpu", "true", 0)])
def test_only_a_test_of_the_cuda_wheels_asks_for_a_gpu(preset, test, gpus):
    assert recipes.environment_of(Repo(preset=preset, test=test), "default").gpus == gpus
