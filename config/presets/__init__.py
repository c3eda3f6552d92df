"""Ready-made commands for Bazel builds, as self-contained texts for `sh -c`. docs/bazel.md describes them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from config.settings import Preset

PLUGIN = "//xla/pjrt/c:pjrt_c_api_gpu_plugin.so"

# Without capabilities, configure.py asks nvidia-smi, and a build needs no GPU.
_CONFIGURE = 'python3 configure.py --backend CUDA --cuda_compute_capabilities "${CUDA_COMPUTE_CAPABILITIES:-8.0}"'
_FOLDER_VARIABLE = re.compile(r"\$(XLA_DIR|DEPENDENCY_DIR)\b")


@dataclass(frozen=True)
class Defaults:
    target: str
    flags: tuple[str, ...] = ()
    configure: str = ""


DEFAULTS: dict[Preset, Defaults] = {
    "xla": Defaults(PLUGIN, configure=_CONFIGURE),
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
        "targets": target or defaults.target,
        "configure": defaults.configure if configure is None else configure,
        "remote_cache": remote_cache or "",
        "dependency": dependency_repository or "",
    }
    assignments = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    arguments = ["set", "--", *map(_quote_flag, defaults.flags if flags is None else flags)]
    return "\n".join([*assignments, " ".join(arguments), _script("build.sh")])


def smoke_test_command() -> str:
    """Loads the plugin that a preset built, calls `GetPjrtApi`, and fails if no GPU is visible."""
    return f"exec python3 -I -c {shlex.quote(_script('smoke_test.py'))}"


def _quote_flag(flag: str) -> str:
    """Only the checkouts' folders are expanded, since a config cannot know where they will be."""
    pieces = _FOLDER_VARIABLE.split(flag)
    return "".join(f'"${piece}"' if index % 2 else shlex.quote(piece) for index, piece in enumerate(pieces))


def _script(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
