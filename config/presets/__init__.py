"""Ready-made commands for Bazel builds, as self-contained texts for `sh -c`. docs/bazel.md describes them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from config.settings import Preset

PLUGIN = "//xla/pjrt/c:pjrt_c_api_gpu_plugin.so"

# Without capabilities, configure.py asks nvidia-smi, and a build needs no GPU.
_CONFIGURE = 'python3 configure.py --backend CUDA --cuda_compute_capabilities "${CUDA_COMPUTE_CAPABILITIES:-8.0}"'
# Bazel exits 2, as for a typo, when it cannot load a Starlark option. But loading one fetches repositories and runs the
# commit's code, so that is a failure like any other. Both `grep -E` and Python read this pattern.
OPTION_DID_NOT_LOAD = "Error loading option|Error computing the main repository mapping|option:? --(no)?(@|//)"
_FOLDER_VARIABLE = re.compile(r"\$(XLA_DIR|DEPENDENCY_DIR)\b")


@dataclass(frozen=True)
class Defaults:
    target: str
    flags: tuple[str, ...] = ()
    configure: str = ""
    workspace: Literal["consumer", "xla"] = "consumer"
    """The checkout that Bazel runs in. In the consumer's, `@xla` is overridden."""


DEFAULTS: dict[Preset, Defaults] = {
    "xla": Defaults(PLUGIN, configure=_CONFIGURE, workspace="xla"),
    "bazel-consumer": Defaults(f"@xla{PLUGIN}", flags=("--config=cuda",)),
}


def build_command(
    preset: Preset,
    *,
    target: str | None = None,
    flags: Sequence[str] | None = None,
    configure: str | None = None,
    remote_cache: str | None = None,
    dependency_repository: str | None = None,
) -> str:
    """None means the preset's default. `dependency_repository` is overridden with `$DEPENDENCY_DIR`."""
    defaults = DEFAULTS[preset]
    settings = {
        "preset": preset,
        "workspace": defaults.workspace,
        "targets": target or defaults.target,
        "configure": defaults.configure if configure is None else configure,
        "remote_cache": remote_cache or "",
        "dependency": dependency_repository or "",
        "option_did_not_load": OPTION_DID_NOT_LOAD,
        "find_owners": _script("driver/owners.awk"),
    }
    arguments = ["set", "--", *map(_quote_flag, defaults.flags if flags is None else flags)]
    return "\n".join([*_assignments(settings), " ".join(arguments), *_driver("analysis", "scopes", "build")])


def bazel_test_command(preset: Preset) -> str:
    """Runs the Bazel tests in `$XLA_BISECT_TARGETS` on what the preset built, never from Bazel's cache."""
    return "\n".join([*_assignments({"workspace": DEFAULTS[preset].workspace}), *_driver("test")])


def smoke_test_command() -> str:
    """Loads the plugin that a preset built, calls `GetPjrtApi`, and fails if no GPU is visible."""
    return f"exec python3 -I -c {shlex.quote(_script('smoke_test.py'))}"


def _assignments(settings: dict[str, str]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in settings.items()]


def _driver(*parts: str) -> list[str]:
    """The functions that both steps use, followed by a step's own parts."""
    return [_script(f"driver/{part}.sh") for part in ("report", "bazel", "overrides", "labels", *parts)]


def _quote_flag(flag: str) -> str:
    """Only the checkouts' folders are expanded, since a config cannot know where they will be."""
    pieces = _FOLDER_VARIABLE.split(flag)
    return "".join(f'"${piece}"' if index % 2 else shlex.quote(piece) for index, piece in enumerate(pieces))


def _script(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
