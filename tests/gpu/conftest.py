"""These tests skip without a GPU, in CI too."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.images import import_image, shell_root
from workers.host.gpus import find_gpus

SOURCES = Path(__file__).parent
IMAGE = "xla-bisect-test-cuda:1"


@pytest.fixture(scope="session")
def gpu():
    gpus = find_gpus()
    if not gpus:
        pytest.skip("this machine has no NVIDIA GPU")
    return gpus[0]


@pytest.fixture(scope="session")
def architecture(gpu):
    query = ["nvidia-smi", f"--id={gpu.uuid}", "--query-gpu=compute_cap", "--format=csv,noheader"]
    return "sm_" + subprocess.check_output(query, text=True).strip().replace(".", "")


@pytest.fixture(scope="session")
def cuda_image(gpu, request, tmp_path_factory):
    """A shell, `compile-kernel` and `run-kernel`. It has no driver: the executor must bring that."""
    nvcc = shutil.which("nvcc")
    if not nvcc:
        pytest.skip("the CUDA toolkit's nvcc is not on the PATH")
    client = request.getfixturevalue("docker_client")
    folder = tmp_path_factory.mktemp("cuda")
    libraries = Path(nvcc).resolve().parents[1] / "lib64"
    compiler, runner = folder / "compile-kernel", folder / "run-kernel"
    rpath = f"-Xlinker=--disable-new-dtags,-rpath={libraries}"
    subprocess.run([nvcc, "-cudart=none", SOURCES / "compile_kernel.c", "-lnvrtc", rpath, "-o", compiler], check=True)
    subprocess.run([nvcc, "-cudart=none", "-O2", SOURCES / "run_kernel.c", "-lcuda", "-o", runner], check=True)

    # NVRTC opens these at run time, so ldd does not list them.
    builtins = list(libraries.glob("libnvrtc-builtins.so.*"))
    archive = io.BytesIO(shell_root([compiler, *builtins]))
    with tarfile.open(fileobj=archive, mode="a", dereference=True) as root:
        for program in (compiler, runner):
            root.add(program, f"bin/{program.name}")
        for library in builtins:
            root.add(library, f"lib/{library.name}")
    import_image(client, IMAGE, archive.getvalue())
    return IMAGE
