"""The kinds of trial in the chaos benchmark: one repository for each, and the programs that its workers find."""

import io
import os
import secrets
import shutil
import sys
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from benchmarks.cluster import PROGRAMS, find_program
from tests.bazel.slot import STAND_IN
from tests.support.images import TOOLS
from workers.config.errors import UserError
from workers.system.docker_engine import engine

SECRET = "CHAOS_SECRET"
RELEASES = "acme/released"

_CHECK = 'if [ -e "$XLA_DIR/broken" ]; then cat "$XLA_DIR/broken"; exit 1; fi\n'
_MOUNTED_CHECK = ". /checks/check.sh\n"
# A fault is a file that the next build takes. A commit that hangs twice counts as untestable, so none does.
_LOCAL_FAULTS = """
takes() { rm "$FAULTS/$1" 2>/dev/null; }
if mkdir "$FAULTS/built-$XLA_COMMIT" 2>/dev/null; then
  if takes hang; then sleep 600; fi
  if takes flood; then while :; do seq 10000; done; fi
fi
if takes children; then sleep 600 & setsid sleep 600 & fi
sleep 0.2
"""
_CONTAINER_FAULTS = """
if rm "$XLA_BISECT_CACHE/memory" 2>/dev/null; then dd if=/dev/zero of=/dev/null bs=500M count=1 || exit; fi
sleep 0.5
"""
_TELL_SECRET = f'echo "$XLA_COMMIT was given ${SECRET}" | tee "$XLA_BISECT_KEEP/note" || exit\n'
# The test's own lock on its GPU lasts as long as its processes do, whatever becomes of the worker's.
_USE_GPU = """
exec 9>"$FAULTS/gpu-$CUDA_VISIBLE_DEVICES"
[ -n "$CUDA_VISIBLE_DEVICES" ] && flock -n 9 || echo "$XLA_COMMIT on <$CUDA_VISIBLE_DEVICES>" >>"$FAULTS/gpu-clashes"
sleep 0.5
"""
# A job lasts long enough for a fault to find it in the queue. Its test needs what its build left on another node.
_JOB_BUILD = 'sleep 0.7; echo "$XLA_COMMIT" >"$XLA_BISECT_OUT/built"\n'
_JOB_TEST = 'sleep 0.7; [ -n "$CUDA_VISIBLE_DEVICES" ] && grep -q "$XLA_COMMIT" "$XLA_BISECT_OUT/built" || exit\n'
_BAZEL = f"""{STAND_IN}
case " $* " in
*" aquery "*) printf '%s\\n' "action 'Compiling xla/kernel.cc'" '  Target: @xla//xla:kernel' ;;
*" --nobuild "*) ;;
*" build "*)
    [ -e "$XLA_DIR/broken" ] || exit 0
    echo "ERROR: $XLA_DIR/xla/BUILD:2:11: Compiling xla/kernel.cc failed: (Exit 1): gcc failed"
    {_CHECK} ;;
esac
"""
_GPUS = "echo '<log><gpu><product_name>Made-up GPU</product_name><uuid>{}</uuid></gpu></log>'"


class Trials:
    """All workers see the same one GPU."""

    def __init__(self, folder: Path, image: str) -> None:
        self.triggers, self.wheels = folder / "faults", folder / "wheels"
        self.gpu, self.secret = f"GPU-{secrets.token_hex(8)}", secrets.token_hex(16)
        self._image, self._root, self._checks = image, folder / "root", folder / "checks"
        programs = folder / "bin"
        for each in (self.triggers, self.wheels, self._checks, programs):
            each.mkdir(parents=True)
        path = os.pathsep.join([str(programs), os.environ["PATH"], f"{TOOLS}/apptainer/bin"])
        if not (all(map(find_program, PROGRAMS)) and shutil.which("apptainer", path=path)):
            raise UserError("The benchmark needs Slurm and Apptainer; run .ci/install.")
        for name, script in {"bazel": _BAZEL, "nvidia-smi": _GPUS.format(self.gpu)}.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        (programs / "python3").symlink_to(os.path.realpath(sys.executable))
        (self._checks / "check.sh").write_text(_CHECK)
        _unpack(image, self._root)
        index = {"UV_NO_INDEX": "1", "UV_FIND_LINKS": str(self.wheels), "UV_PYTHON_DOWNLOADS": "never"}
        self.env = {"PATH": path, "UV_CACHE_DIR": str(folder / "uv"), **index}

    @property
    def repos(self) -> dict[str, dict[str, object]]:
        local = {"executor": "local", "variables": {"FAULTS": str(self.triggers)}, "build_minutes": 0.1}
        told: dict[str, object] = {"secrets": [SECRET]}
        contained = {"network": False, "mounts": [f"{self._checks}:/checks:ro"]}
        partitions = {"build": ["--partition=cpu"], "test": ["--partition=gpu"]}
        slurm = told | {"executor": "slurm", "slurm": partitions, "gpus": 1, "build": _JOB_BUILD}
        gpu_test, job_test = _TELL_SECRET + _USE_GPU + _CHECK, _TELL_SECRET + _JOB_TEST
        in_docker = {"image": self._image, "build": _TELL_SECRET + _CONTAINER_FAULTS + _MOUNTED_CHECK}
        return {
            "acme/built": local | {"build": _LOCAL_FAULTS + _CHECK},
            "acme/slurm": slurm | {"test": job_test + _CHECK},
            "acme/contained": told | contained | in_docker,
            "acme/gpu": local | told | {"gpus": 1, "build": _LOCAL_FAULTS, "test": gpu_test},
            "acme/tested": local | {"build": _LOCAL_FAULTS, "test": _CHECK},
            "acme/apptainer": slurm | contained | {"image": str(self._root), "test": job_test + _MOUNTED_CHECK},
            "acme/scoped": {"executor": "local", "preset": "bazel-consumer"},
            RELEASES: {"executor": "local", "test": "python -c 'import toy; assert toy.SUM == 4'"},
        }

    @property
    def gpu_clashes(self) -> list[str]:
        """The tests that found their GPU in use, or were lent none."""
        return [line for path in self.triggers.glob("gpu-clashes") for line in path.read_text().splitlines()]


def _unpack(image: str, folder: Path) -> None:
    """A Docker image's files, as a folder that Apptainer can run."""
    with engine() as client:
        container = client.containers.create(image, "true")
        try:
            archive = io.BytesIO(b"".join(cast(Iterable[bytes], container.export())))
        finally:
            container.remove()
    with tarfile.open(fileobj=archive) as root:
        root.extractall(folder, filter="tar")
