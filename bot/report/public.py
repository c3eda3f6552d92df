"""The operator's settings as a report may show them to anyone."""

import re
from pathlib import Path
from typing import Any

from workers.config.settings import Repo

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(?<![a-z])(?:token|secret|password|passwd|credentials?|(?:api)?key|auth|authorization|cookie)(?![a-z])"
    r"|(?:remote|bes)\w*_header",
    re.IGNORECASE,
)
# NAME=VALUE, `--name VALUE` and `Name: Bearer VALUE`, unless the value only names a variable.
_SETTING = re.compile(
    r"""(?<![\w-])(?=(?P<name>--[\w-]+ |[\w-]+(?:=|: ))"""
    r"""(?P<value>"[^"$][^"]*"|'[^']+'|(?:\w+=)?(?:Bearer |Basic )?[^\s"'$;-][^\s"';]*))"""
)
_RANDOM = re.compile(r"(?![0-9a-f]{40}$)(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9][\w+=-]{19,}")
# Options of `srun` that say who pays or is told, and nothing about how a step runs.
_OPERATORS_OWN = re.compile("-A|--(account|mail-|reservation|wckey|comment)")
_SHORTEST = 4


def public_settings(settings: Repo) -> Repo:
    """Without the remote cache, the host's folders, the cluster's accounts, and whatever may be a credential."""
    tables = (settings.variables, *(environment.variables for environment in settings.environments.values()))
    variables = [item for table in tables for item in table.items()]
    secrets = [value for name, value in variables if _SECRET_NAME.search(name) or _RANDOM.fullmatch(value)]

    def hide(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hide(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [hide(inner) for inner in value]
        return without_secrets(value, secrets) if isinstance(value, str) else value

    shown = {"variables", "environments", "build", "test", "tests", "configure", "flags", "dependencies"}
    fixups = [fixup.but(patch=Path(fixup.patch).name) for fixup in settings.fixups]
    # The reader needs the same files at the path that the commands use.
    mounts = [re.sub("^[^:]*:([^:]*)", r"\1:\1", mount) for mount in settings.mounts]
    slurm = settings.slurm.but(build=_for_anyone(settings.slurm.build), test=_for_anyone(settings.slurm.test))
    private = settings.but(remote_cache=None, secrets=[], untrusted_mounts=False)
    values = private.but(fixups=fixups, mounts=mounts, slurm=slurm).model_dump()
    return Repo.model_validate({key: hide(value) if key in shown else value for key, value in values.items()})


def _for_anyone(options: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(without_secrets(option) for option in options if not _OPERATORS_OWN.match(option))


def without_secrets(text: str, known: list[str] | None = None) -> str:
    """A command or a flag, without the `known` values and those that it gives to a name such as `--token`."""
    if text in (known or ()):
        return HIDDEN
    given = [found["value"].strip("\"'") for found in _SETTING.finditer(text) if _SECRET_NAME.search(found["name"])]
    for secret in sorted({*given, *(known or ())}, key=len, reverse=True):
        text = text.replace(secret, HIDDEN) if len(secret) >= _SHORTEST else text
    return text
