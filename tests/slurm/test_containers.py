"""Steps in Apptainer, for real, and the options that Pyxis is given."""

import os
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from tests.slurm.conftest import on_slurm
from workers.executors.slurm.forms import Pyxis, runtime_for
from workers.executors.step import Step
from workers.host.workspace import Workspace

pytestmark = pytest.mark.usefixtures("two_nodes", "apptainer")
FORK = "fork:stranger/plugin"


def test_an_untrusted_build_sees_nothing_of_the_node(trials, shell_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("OPERATORS_OWN", "value")
    monkeypatch.setenv("APPTAINER_BIND", str(tmp_path))
    looks = [
        f"for path in {tmp_path} {Path.home()} $SLURM_CONF /proc/{os.getpid()}; do [ ! -e $path ] || echo $path; done",
        'echo "<$OPERATORS_OWN> $PWD $HOME $TEXT"',
        "cat version",
        "grep CapEff /proc/self/status",
        "! touch ../git/xla/HEAD 2>/dev/null",
        "grep -c : /proc/net/dev",
    ]
    fields = {"image": shell_folder, "trust": FORK, "network": False, "variables": {"TEXT": "$(id)"}}
    lines = trials.output(" && ".join(looks), **fields, **on_slurm())
    assert lines == ["<> /workspace/xla /workspace/home $(id)", "0", "CapEff:\t0000000000000000", "1"]


def test_mounts(trials, shell_folder, tmp_path):
    for name in ("data", "results"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/weights").write_text("42\n")
    mounts = (f"{tmp_path}/data:/data:ro", f"{tmp_path}/results:/results")
    command = "cp /data/weights /results/ && ! touch /data/new 2>/dev/null"
    trials.output(command, image=shell_folder, mounts=mounts, **on_slurm())
    assert (tmp_path / "results/weights").read_text() == "42\n"


def test_a_container_that_does_not_start_is_no_evidence(trials, shell_folder):
    result = trials.run("true", image=shell_folder, mounts=("/nonesuch:/data",), **on_slurm())
    assert result.build is None and result.trouble.kind == "infrastructure" and "/nonesuch" in result.trouble.reason


def test_a_registrys_image_is_pulled_once_and_held(trials, registry, monkeypatch, tmp_path):
    monkeypatch.setenv("APPTAINER_NOHTTPS", "1")
    monkeypatch.setenv("APPTAINER_CACHEDIR", str(tmp_path / "home"))
    name = registry.push("first")
    first = trials.run("cat /edition", image=name, **on_slurm())
    assert first.trouble is None
    assert not [path for path in (tmp_path / "home").rglob("*") if path.is_file()], "the pull fills no cache at home"
    registry.push("second")
    held = {"image": name, "image_digest": first.image_digest, "image_source": first.image_source, **on_slurm()}
    assert trials.output("cat /edition", **held) == ["first"]
    Path(first.image_source).unlink()
    assert "changed during the bisection" in trials.run("true", **held).trouble.reason


@pytest.mark.parametrize("image", [None, "/images/jax.sqsh"], ids=["bare", "Pyxis"])
def test_a_form_without_isolation_refuses_untrusted_code(trials, image):
    result = trials.run("true", image=image, trust=FORK, **on_slurm())
    assert (result.build, result.trouble.kind) == (None, "setup") and "untrusted" in result.trouble.reason


def test_pyxis_gets_the_options_that_its_manual_lists(trials):
    fields = {"image": "nvcr.io/nvidia/jax:25.01", "gpus": 1, "mounts": ("/data:/data:ro",)}
    spec = trials.prepare("true", **fields, **on_slurm(container="pyxis")).spec
    runtime, workspace = runtime_for(spec), Workspace(trials.slot.folder, trials.slot.state, spec, "digest")
    workspace.open(fresh=True)
    step = Step("true", {"XLA_DIR": workspace.working_folder}, Path(), 1, 1, threading.Event(), is_test=True)
    launch = runtime.launch(Path("/images/jax.sqsh"), step, workspace)
    image, mounts, *others = launch.options
    plain = ["--no-container-mount-home", "--no-container-entrypoint", "--no-container-remap-root"]
    assert isinstance(runtime, Pyxis) and image == "--container-image=/images/jax.sqsh"
    assert others == ["--container-workdir=/workspace/xla", *plain] and launch.variables["XLA_DIR"] == "/workspace/xla"
    listed = mounts.removeprefix("--container-mounts=").split(",")
    assert {f"{workspace.working_folder}:/workspace/xla", "/data:/data:ro"} <= set(listed)
    saving = runtime.pulling(spec.recipe.image, Path("/images/new.sqsh"))[1].options
    assert saving == ["--container-image=nvcr.io#nvidia/jax:25.01", "--container-save=/images/new.sqsh", *plain]
    build = runtime.launch(Path("/images/jax.sqsh"), replace(step, is_test=False), workspace)
    drivers = (launch, build, runtime.pulling(spec.recipe.image, Path())[1])
    assert [each.runtime_variables["NVIDIA_VISIBLE_DEVICES"] for each in drivers] == ["all", "void", "void"]
