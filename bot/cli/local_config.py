"""The config that `init` writes, which serves a command that has nothing else to go on."""

from pathlib import Path

from bot.cli.output import tell
from workers.config.loading import config_path

FILE_NAME = "xla-bisect.toml"


def named_or_local(config: Path | None) -> Path | None:
    """`config`, unless none was named and this folder has one. It can name commands to run, so the user is told."""
    local = Path.cwd() / FILE_NAME
    if config_path(config) or not local.is_file():
        return config
    tell(f"Using {local}, since no config was named.")
    return local
