import io
import os
import shutil
import tarfile

import pytest

from benchmarks.cluster import PROGRAMS, cluster, find_program
from tests.support.images import TOOLS, require, shell_root
from workers.config.settings import Slurm

OPTIONS = {"build": ["--partition=cpu"], "test": ["--partition=gpu"]}


def on_slurm(**changes):
    """The fields of a trial whose build goes to the CPU node, and its test to a GPU node."""
    return {"executor": "slurm", "slurm": Slurm(**OPTIONS | changes)}


def running_cluster(gpu_nodes):
    require(all(map(find_program, PROGRAMS)), "Slurm is not installed; run .ci/install")
    with cluster(gpu_nodes) as made, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", made.env["SLURM_CONF"])
        yield made


@pytest.fixture(scope="module")
def two_nodes():
    yield from running_cluster(1)


@pytest.fixture(scope="module")
def three_nodes():
    yield from running_cluster(2)


@pytest.fixture
def apptainer(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TOOLS}/apptainer/bin")
    require(shutil.which("apptainer"), "Apptainer is not installed; run .ci/install")


@pytest.fixture(scope="session")
def shell_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("busybox")
    with tarfile.open(fileobj=io.BytesIO(shell_root())) as root:
        root.extractall(folder, filter="tar")
    for name in ("dev", "proc"):
        (folder / name).mkdir()
    return str(folder)
