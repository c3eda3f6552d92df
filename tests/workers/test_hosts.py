"""Machines that differ from the usual one. Their programs are scripts here, which print what the real ones document."""

import os
from types import SimpleNamespace

import docker.errors
import pytest

from bot.service.embedded_redis import server_program
from workers.config.errors import UserError
from workers.host.gpus import Gpu, find_gpus
from workers.queue.connection import require_recent

GPU = "<gpu><product_name>NVIDIA A100</product_name><uuid>{}</uuid><minor_number>{}</minor_number>{}</gpu>"
DIVIDED = "<mig_mode><current_mig>Enabled</current_mig></mig_mode>"
REPORT = GPU.format("GPU-aa11", 0, DIVIDED) + GPU.format("GPU-bb22", 1, "")
NVIDIA_SMI = f"""[ "$1" = -L ] || exec echo '<log>{REPORT}</log>'
echo 'GPU 0: NVIDIA A100 (UUID: GPU-aa11)
  MIG 3g.20gb     Device  0: (UUID: MIG-cc33)
  MIG 1g.5gb      Device  1: (UUID: MIG-dd44)
GPU 1: NVIDIA A100 (UUID: GPU-bb22)'"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("visible", "found"),
    [(None, ["MIG-cc33", "MIG-dd44", "GPU-bb22"]), ("MIG-dd44", ["MIG-dd44"]), ("GPU-bb", ["GPU-bb22"]), ("", [])],
)
def test_a_gpu_under_mig_is_offered_as_its_slices(program, monkeypatch, visible, found):
    program("nvidia-smi", NVIDIA_SMI)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    gpus = find_gpus()
    assert [gpu.uuid for gpu in gpus] == found
    assert all(("MIG" in gpu.model) == gpu.uuid.startswith("MIG") for gpu in gpus)


def test_a_driver_that_gives_no_uuid_still_gives_its_gpu(program, tmp_path, monkeypatch):
    program("nvidia-smi", "exit 1")
    (tmp_path / "0000:3b:00.0").mkdir()
    (tmp_path / "0000:3b:00.0/information").write_text("Model: \t\t NVIDIA H100\nDevice Minor: \t 3\n")
    monkeypatch.setattr("workers.host.gpus._DRIVERS_GPUS", tmp_path)
    assert find_gpus() == [Gpu(uuid="0", model="NVIDIA H100", minor=3)]


def test_a_redis_that_cannot_run_jobs_is_passed_over_or_refused(program):
    program("redis-server", "echo 'Redis server v=6.0.16 sha=0'")
    recent = program("valkey-server", "echo 'Valkey server v=8.1.0 sha=0'")
    assert server_program() == recent
    with pytest.raises(UserError, match=r"6\.0\.16 is too old"):
        require_recent(SimpleNamespace(info=lambda section: {"redis_version": "6.0.16"}))


def test_a_rootless_engine_runs_the_build_as_the_user_that_it_maps_to_ours(trials, shell_image, monkeypatch):
    assert trials.output("id -u", image=shell_image) != ["0"]
    monkeypatch.setattr("docker.DockerClient.info", lambda client: {"SecurityOptions": ["name=rootless"]})
    assert trials.output("id -u", image=shell_image) == ["0"]


def test_the_toolkits_own_refusal_is_not_hidden_by_the_next_gpu_mode(trials, shell_image, monkeypatch):
    def refuse(*_, **__):
        raise docker.errors.APIError("", explanation="nvidia-container-cli: requirement error: unsatisfied cuda>=12.8")

    monkeypatch.setattr("docker.models.containers.Container.start", refuse)
    trials.slot.update(gpus=(Gpu(uuid="GPU-made-up-refused", model="NVIDIA H100", minor=0),))
    trouble = trials.run("true", image=shell_image, gpus=1).trouble
    assert trouble.kind == "unfit" and "cuda>=12.8" in trouble.reason
