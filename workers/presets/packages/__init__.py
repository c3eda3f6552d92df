"""How a package's releases are installed and entered, as texts for `sh -c`. docs/triage.md describes them."""

import shlex
from dataclasses import dataclass

from workers.config.model import digest
from workers.config.settings import Package, Repo
from workers.presets import assignments, read_script

CACHE_FOLDER = "prebuilt"
"""Within a cache: the compiled modules of each package, and in a container uv's own cache."""
DOWNLOADS_FOLDER = f"{CACHE_FOLDER}/uv"
UNUSED_DAYS = 14
"""After so long the worker removes a package's compiled modules."""
ANY_PACKAGE = "any"
"""Stands for the package in a question that names none."""
KNOWN = {
    "jax": Package(
        url="https://github.com/jax-ml/jax",
        extras=["cpu"],
        gpu_extras=["cuda12"],
        companions=["jaxlib"],
        plugins={
            **dict.fromkeys(("cuda12", "cuda", "cuda12-local", "cuda12-pip"), "jax-cuda12-plugin"),
            **dict.fromkeys(("cuda13", "cuda13-local"), "jax-cuda13-plugin"),
            **dict.fromkeys(("rocm", "rocm7", "rocm7-local"), "jax-rocm7-plugin"),
        },
        # A hit in the persistent cache would skip the compiler, and with it the switch under trial.
        variables={"JAX_ENABLE_COMPILATION_CACHE": "false"},
        # Without it jax falls back to the CPU, and a GPU test passes for the wrong reason.
        gpu_variables={"JAX_PLATFORMS": "cuda"},
        preset="jax-cpu",
        gpu_preset="jax",
    )
}
# A release supports its lowest Python and a few after it.
_PYTHONS_TRIED = 4
_REFERENCE = "$XLA_BISECT_OUT/reference"
_CAPTURE = 'export XLA_BISECT_CAPTURE="$XLA_BISECT_OUT/captured"'
_REPLAY_MODULES = (
    "__init__",
    "__main__",
    "capture",
    "comparing",
    "program",
    "reducing",
    "reproducer",
    "running",
    "server",
)
_ENVIRONMENT = 'environment="$XLA_BISECT_OUT/environment"'


def package_of(repo: Repo, name: str) -> Package:
    """What is known of a package, with the repository's own settings for it on top."""
    known, own = KNOWN.get(name, Package()), repo.packages.get(name or ANY_PACKAGE)
    return Package(**known.model_dump() | own.model_dump(exclude_defaults=True)) if own else known


def family_of(repo: Repo, name: str) -> tuple[str, ...]:
    """A package, and those that are released with it under the same version."""
    package = package_of(repo, name)
    plugins = [*package.plugins.values(), *(plugin.replace("-plugin", "-pjrt") for plugin in package.plugins.values())]
    return name, *package.companions, *plugins


@dataclass(frozen=True)
class Order:
    """An environment to make."""

    package: str
    requirements: tuple[str, ...]
    pins: tuple[str, ...]
    """Versions to take if their package is needed, whatever other packages declare."""
    python: str
    """A minor version. If empty, the machine's own is tried, and then those from `lowest_python` on."""
    lowest_python: int
    before: str | None
    """Take what was uploaded before this day. Unless it is an `exact_day`, today's will do if nothing else does."""
    exact_day: bool
    undated: tuple[str, ...]
    """Packages to take from any day, as a nightly index gives no dates."""
    index: str | None
    project_extras: tuple[str, ...] | None
    """None unless the project is a package."""
    occasion: str
    """Names the bisection, since what an index gives may change. Equal orders share one environment."""


def install_command(order: Order, folder: str = _ENVIRONMENT) -> str:
    """Makes the environment, and exits 125 if it cannot be made."""
    later = (f"3.{order.lowest_python + later}" for later in range(_PYTHONS_TRIED))
    settings = {
        "package": order.package,
        "module": _module(order.package),
        "pins": "\n".join(order.pins),
        "exact_python": order.python,
        "pythons": order.python or " ".join(later),
        "before": order.before or "",
        "exact_day": "1" if order.exact_day else "",
        "undated": " ".join(f"--exclude-newer-package {name}=false" for name in order.undated),
        "index": order.index or "",
        "builds": f"[{','.join(order.project_extras)}]" if order.project_extras else "",
        "key": digest(repr(order), folder),
        "describe": read_script("packages/describe.py"),
    }
    arguments = shlex.join(["set", "--", *order.requirements])
    bytecode = f'bytecode="$XLA_BISECT_CACHE/{CACHE_FOLDER}/environments"'
    scripts = [read_script(f"packages/{name}.sh") for name in ("shelve", "install")]
    return "\n".join([folder, bytecode, *assignments(settings), arguments, *scripts])


def in_environment(package: str, version: str | None, command: str) -> str:
    """A command for which `python` is that of the environment that was made last, which has this release."""
    expected = f"export XLA_BISECT_RELEASE={shlex.quote(f'{_module(package)}=={version}' if version else '')}"
    return "\n".join([_ENVIRONMENT, _write_hook(), read_script("packages/enter.sh"), expected, command])


def with_hook(command: str) -> str:
    """A command whose Python, which is not ours to change, loads the hook all the same."""
    load = 'echo "import xla_bisect_hook" >"$XLA_BISECT_OUT/hook/sitecustomize.py"'
    return "\n".join(
        [_write_hook(), load, 'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$XLA_BISECT_OUT/hook"', command]
    )


def with_reference(order: Order, install: str) -> str:
    """Makes a second environment, for replays to compare with, before the command `install` makes the test's."""
    reference = install_command(order, f'environment="{_REFERENCE}"')
    python = shlex.quote('#!/bin/sh\nPYTHONPYCACHEPREFIX="${0%.*}.bytecode" exec "${0%.*}.clean/bin/python" "$@"')
    return f'(\n{reference}\n) || exit\necho {python} >"{_REFERENCE}.python"\nchmod +x "{_REFERENCE}.python"\n{install}'


def capturing(command: str) -> str:
    """A test whose programs are saved for `replay_command`."""
    folder = '"$XLA_BISECT_OUT/hook/xla_bisect_replay"'
    texts = {name: shlex.quote(read_script(f"replay/{name}.py")) for name in _REPLAY_MODULES}
    writes = (f"printf %s {text} >{folder}/{name}.py" for name, text in texts.items())
    return "\n".join([f"mkdir -p {folder}", *writes, _CAPTURE, 'rm -rf "$XLA_BISECT_CAPTURE"', command])


def replay_command(question: str, *, has_reference: bool) -> str:
    reference = f' "{_REFERENCE}.python"' if has_reference else ""
    return f"{_CAPTURE}\npython -m xla_bisect_replay {shlex.quote(question)}{reference}"


def _write_hook() -> str:
    text = shlex.quote(read_script("packages/hook.py"))
    return f'mkdir -p "$XLA_BISECT_OUT/hook"; printf %s {text} >"$XLA_BISECT_OUT/hook/xla_bisect_hook.py"'


def _module(package: str) -> str:
    return package.replace("-", "_")


def with_python(python: str, command: str) -> str:
    """A command for which `python` is an interpreter that exists already. A link to it would leave its environment."""
    stand_in = shlex.quote(f'#!/bin/sh\nexec {shlex.quote(python)} "$@"')
    return (
        f'folder=$XLA_BISECT_OUT/bin; mkdir -p "$folder"; echo {stand_in} >"$folder/python"\n'
        f'chmod +x "$folder/python"; export PATH="$folder:$PATH"\n{command}'
    )


def survey_command() -> str:
    """Writes the release's settings, and the flags that its XLA lists, to files in `$XLA_BISECT_REPORT`."""
    return read_script("packages/survey.sh")
