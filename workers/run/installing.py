"""What the step that installs a release needs from the worker: uv, and this machine's indexes."""

import shutil
from pathlib import Path

from uv import find_uv_bin

from config.presets.packages import CACHE_FOLDER
from workers.host.workspace import Workspace
from workers.indexes import configured_indexes


def installer_variables(workspace: Workspace) -> dict[str, str | Path]:
    """On this machine uv uses its usual cache, so that a wheel is downloaded once for all state folders."""
    variables: dict[str, str | Path] = {**configured_indexes().for_uv(remote_only=workspace.for_containers)}
    if not workspace.for_containers:
        return variables | {"XLA_BISECT_UV": find_uv_bin()}
    # The report folder is new, so no earlier step can have left a link here.
    lent = Path(shutil.copy(find_uv_bin(), workspace.report / "uv"))
    return variables | {
        "XLA_BISECT_UV": lent,
        "UV_CACHE_DIR": workspace.cache / CACHE_FOLDER / "uv",
        "UV_PYTHON_INSTALL_DIR": workspace.cache / CACHE_FOLDER / "pythons",
    }
