"""Makes the Python environment of jax's tests, and installs a trial's wheels in it.

Runs inside the build image, in jax's checkout, with only the standard library.
"""

import importlib.util
import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
import zlib
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote, urlsplit

# Exit codes that jax.sh tells apart.
NO_WHEELS, NOT_WHAT_WAS_BUILT = 3, 4
JAX_NEEDS = ("ml_dtypes", "numpy", "opt_einsum", "scipy")
TESTS_NEED = Path("build/test-requirements.txt")
# Trees without a lock file are older than NumPy 2, and than SciPy's removal of functions that they call.
BEFORE_LOCK_FILES = ["numpy<2", "scipy<1.13"]


def fail(code: int, message: str) -> NoReturn:
    print(f"ERROR: {message}", flush=True)
    sys.exit(code)


def pip_install(environment: Path, *arguments: str) -> None:
    options = ["--quiet", "--disable-pip-version-check", f"--cache-dir={os.environ['XLA_BISECT_CACHE']}/pip"]
    command = [str(environment / "bin/python"), "-I", "-m", "pip", "install", *options]
    if subprocess.run([*command, f"--constraint={environment}/constraints.txt", *arguments], check=False).returncode:
        sys.exit(1)


def locked_versions(lock: str) -> "list[str]":
    """The versions that jax's own CI uses at this commit, without the releases of jax's own wheels."""
    if not lock:
        return BEFORE_LOCK_FILES
    pins = re.findall(r"^([\w.-]+)(?:\[.*?\])?(==[^\\\n]+)", Path(lock).read_text(), re.MULTILINE)
    return [name + version.strip() for name, version in pins if not name.startswith("jax")]


def create(environment: Path, lock: str, packages: "list[str]") -> None:
    """An environment that earlier trials made for the same Python and packages is kept."""
    versions = "\n".join(locked_versions(lock))
    tests = TESTS_NEED.read_text() if TESTS_NEED.exists() else ""
    stamp, contents = environment / "contents.json", json.dumps([sys.version, versions, tests, packages])
    if stamp.exists() and stamp.read_text() == contents and (environment / "bin/python").exists():
        return
    venv.create(environment, clear=True, symlinks=True, with_pip=True)
    (environment / "constraints.txt").write_text(versions)
    pip_install(environment, *JAX_NEEDS, *packages, *(["--requirement", str(TESTS_NEED)] if tests else []))
    stamp.write_text(contents)


def built_wheels(folder: Path, events: Path) -> "list[Path]":
    """Those that a program wrote to `folder`, and those that Bazel reported. Neither holds an earlier trial's."""
    lines = events.read_text(encoding="utf-8").splitlines()
    sets = [json.loads(line).get("namedSetOfFiles", {}) for line in lines if "namedSetOfFiles" in line]
    paths = {Path(unquote(urlsplit(file.get("uri", "")).path)) for files in sets for file in files.get("files", [])}
    return sorted(path for path in (*paths, *folder.glob("*")) if path.suffix == ".whl")


def install(wheels: "list[Path]") -> None:
    if not any(wheel.name.startswith("jaxlib-") for wheel in wheels):
        fail(NO_WHEELS, f"the build made {', '.join(wheel.name for wheel in wheels) or 'no wheel'}")
    environment, packages = Path(sys.prefix), Path(sysconfig.get_path("platlib"))
    # Every trial's wheels have the same version, which pip would take as installed already.
    pip_install(environment, "--force-reinstall", "--no-deps", *map(str, wheels))
    pip_install(environment, *(f"{wheel}[with-cuda]" if "_plugin-" in wheel.name else str(wheel) for wheel in wheels))
    # jax itself is plain Python, and is used from the checkout.
    if not (packages / "jax").exists():
        (packages / "jax").symlink_to(Path("jax").resolve())
    prove(wheels, packages)


def prove(wheels: "list[Path]", packages: Path) -> None:
    """Fails unless `import jaxlib` leads to `packages`, and every file there is the wheels' own."""
    importlib.invalidate_caches()
    spec = importlib.util.find_spec("jaxlib")
    if not (spec and spec.origin and packages in Path(spec.origin).parents):
        fail(NOT_WHAT_WAS_BUILT, f"`import jaxlib` finds {spec and spec.origin}")
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            files = [file for file in archive.infolist() if not re.search(r"\.(dist-info|data)/|/$", file.filename)]
        for file in files:
            path = packages / file.filename
            if not path.is_file() or zlib.crc32(path.read_bytes()) != file.CRC:
                fail(NOT_WHAT_WAS_BUILT, f"{path} is not the file in {wheel.name}")
        print(f"xla-bisect: the test's python has all {len(files)} files of {wheel.name}")


def main(action: str, first: str, second: str, *more: str) -> None:
    if action == "create":
        create(Path(first), second, list(more))
    else:
        install(built_wheels(Path(first), Path(second)))


if __name__ == "__main__":
    main(*sys.argv[1:])
