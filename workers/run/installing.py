"""What the step that installs a release needs from the worker: uv, and this machine's indexes."""

import re
import shutil
from pathlib import Path

from uv import find_uv_bin

from workers.config.variables import redact
from workers.host.workspace import Workspace
from workers.indexes import configured_indexes
from workers.presets.packages import CACHE_FOLDER, DOWNLOADS_FOLDER
from workers.trial import TRUSTED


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
