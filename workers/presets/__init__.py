"""Ready-made commands for Bazel builds, as self-contained texts for `sh -c`. docs/bazel.md describes them."""

import re
import shlex
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from workers.config.settings import Preset
from workers.presets.projects import DEFAULTS

# Bazel exits 2, as for a typo, when it cannot load a Starlark option. But loading one fetches repositories and runs the
# commit's code, so that is a failure like any other. Both `grep -E` and Python read this pattern.
OPTION_DID_NOT_LOAD = "Error loading option|Error computing the main repository mapping|option:? --(no)?(@|//)"
_FOLDER_VARIABLE = re.compile(r"\$(XLA_DIR|DEPENDENCY_DIR|VIA_DIR)\b")
# Whole lines: blank ones, comments other than a `#!` line, and Python's docstrings.
_REMARK = re.compile(r'^ *(?:#(?!!)[^\n]*|""".*?""")?\n', re.MULTILINE | re.DOTALL)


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
        "folder": defaults.folder,
        "targets": target or defaults.target,
        "configure": defaults.configure if configure is None else configure,
        "own_configure": "1" if configure else "",
        "remote_cache": remote_cache or "",
        "dependency": dependency_repository or "",
        "option_did_not_load": OPTION_DID_NOT_LOAD,
        "find_owners": read_script("driver/owners.awk"),
        "helper": read_script(f"projects/{defaults.helper}") if defaults.helper else "",
    }
    arguments = ["set", "--", *map(quote_flag, defaults.flags if flags is None else flags)]
    functions = _driver("python", "stale", "analysis", "scopes", "hooks")
    project = [read_script(f"projects/{defaults.script}")] if defaults.script else []
    return "\n".join(
        [*assignments(settings), " ".join(arguments), *functions, *project, read_script("driver/build.sh")]
    )


def bazel_test_command(preset: Preset) -> str:
    """Runs the Bazel tests in `$XLA_BISECT_TARGETS` on what the preset built, never from Bazel's cache."""
    settings = {"workspace": DEFAULTS[preset].workspace, "folder": DEFAULTS[preset].folder}
    return "\n".join([*assignments(settings), *_driver("test")])


def in_built_environment(preset: Preset, command: str) -> str:
    """A test command that finds what the preset installed, such as jax's wheels."""
    script = DEFAULTS[preset].before_test
    return (
        "\n".join([*assignments({"preset": preset}), read_script(f"projects/{script}"), command]) if script else command
    )


def smoke_test_command() -> str:
    """Loads the plugin that a preset built, calls `GetPjrtApi`, and fails if no GPU is visible."""
    return f"exec python3 -I -c {shlex.quote(read_script('smoke_test.py'))}"


def assignments(settings: dict[str, str]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in settings.items()]


def _driver(*parts: str) -> list[str]:
    """The functions that both steps use, followed by a step's own parts."""
    shared = ("report", "bazel", "server", "share", "overrides", "labels")
    return [read_script(f"driver/{part}.sh") for part in (*shared, *parts)]


def quote_flag(flag: str) -> str:
    """Only the checkouts' folders are expanded, since a config cannot know where they will be."""
    pieces = _FOLDER_VARIABLE.split(flag)
    return "".join(
        f'"${piece}"' if index % 2 else shlex.quote(piece) for index, piece in enumerate(pieces) if piece or not flag
    )


@cache
def read_script(name: str) -> str:
    """Without its comments: a build's command is part of the key of its outputs, and a new key means a cold build."""
    return _REMARK.sub("", files(__name__).joinpath(name).read_text(encoding="utf-8"))
