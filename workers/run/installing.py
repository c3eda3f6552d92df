"""What the step that installs a release needs from the worker, and what it and the test then report."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from uv import find_uv_bin

from workers.config.variables import redact
from workers.host.workspace import Workspace
from workers.indexes import configured_indexes
from workers.presets.packages import CACHE_FOLDER, DOWNLOADS_FOLDER
from workers.system.folders import read_untrusted_tail, remove_tree
from workers.trial import TRUSTED, Installation

_REPORT_BYTES = 1 << 20


def installer_variables(workspace: Workspace, trust: str) -> dict[str, str | Path]:
    """On this machine uv uses its usual cache, so that a wheel is downloaded once for all state folders."""
    indexes = configured_indexes().for_uv(remote_only=workspace.for_containers)
    if trust != TRUSTED:
        # An index's address may hold its password, or be one of the config's secrets.
        public = {name: re.sub(r"(?<=://)[^\s/]*@", "", value) for name, value in indexes.items()}
        indexes = {name: value for name, value in public.items() if redact(value) == value}
    variables: dict[str, str | Path] = {**indexes}
    if not workspace.for_containers:
        return variables | {"XLA_BISECT_UV": find_uv_bin()}
    # The report folder is new, so no earlier step can have left a link here.
    lent = Path(shutil.copy(find_uv_bin(), workspace.report / "uv"))
    return variables | {
        "XLA_BISECT_UV": lent,
        "UV_CACHE_DIR": workspace.cache / DOWNLOADS_FOLDER,
        "UV_PYTHON_INSTALL_DIR": workspace.cache / CACHE_FOLDER / "pythons",
    }


def read_installation(report: Path) -> Installation | None:
    """What the step said that it installed."""
    with suppress(ValidationError):
        return Installation.model_validate_json(read_untrusted_tail(report, "installed.json", _REPORT_BYTES))
    return None


def wrongly_loaded(report: Path, name: str) -> str | None:
    """Why the last test run says nothing about the environment that was made for it, if that is so."""
    notes = read_untrusted_tail(report, "loaded", _REPORT_BYTES).splitlines()
    remove_tree(report / "loaded")
    if not notes:
        return (
            f"The test never ran the Python that has {name}, so it says nothing about that; "
            "start it with `python`, and install the tools that it runs with --with."
        )
    if other := next((note for note in notes if note != "started"), None):
        return f"The test loaded not {name}, but the package {other[:300]}; have it leave the package to the trial."
    return None
