"""`xla-bisect pin`: show which XLA commit a consumer names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.output import JsonOption, print_result
from workers.config.errors import UserError
from workers.config.loading import load_settings
from workers.config.settings import Repo, Settings
from workers.git.repository import Repository
from workers.pins import Pin, find_pin
from workers.pins.remotes import remote_name

_TOOL_NAMES = {"bazel": "Bazel's own patcher", "git": "git apply"}


def command(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A clone of the consumer, bare or not.")],
    rev: Annotated[str, typer.Option("--rev", metavar="REV", help="The consumer's commit to read.")] = "HEAD",
    config: Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A config with a `pin` rule.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the XLA commit that a consumer pins, and its patches."""
    repository = Repository.open(path)
    repo = configured_repo(load_settings(config), repository)
    pin = find_pin(repository, repository.resolve(rev), repo.pin if repo else None)
    print_result(pin.model_dump(mode="json", exclude={"literals"}), "\n".join(_describe(pin)), as_json=as_json)


def configured_repo(settings: Settings, repository: Repository) -> Repo | None:
    """The configured repository that this clone or mirror is, or the only one."""
    for repo in settings.repos.values():
        if repo.url and (repo.url == repository.name or repository.git_dir in (Path(repo.url), Path(repo.url, ".git"))):
            return repo
    if found := settings.repos and settings.find_repo(remote_name(repository) or ""):
        return found[1]
    if len(settings.repos) == 1:
        return next(iter(settings.repos.values()))
    if any(repo.pin for repo in settings.repos.values()):
        raise UserError(f"{repository.name} is none of the config's repositories; set the `url` of one to its path.")
    return None


def _describe(pin: Pin) -> Iterator[str]:
    yield pin.commit
    yield f"  pinned in {pin.file}"
    if pin.url:
        yield f"  fetched from {pin.url}"
    if pin.patches:
        yield f"  patched with {' '.join((_TOOL_NAMES.get(pin.patch_tool, pin.patch_tool), *pin.patch_args))}:"
        yield from (f"    {patch}" for patch in pin.patches)
    yield from (f"  warning: {copy.file} names {copy.commit} instead" for copy in pin.disagreeing)
    yield from (f"  note: {note}" for note in pin.notes)
