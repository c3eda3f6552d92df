"""`xla-bisect pin`: show which XLA commit a consumer names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import State, Via, variables_for, with_via
from bot.cli.output import JsonOption, print_result
from workers.config.errors import UserError
from workers.config.loading import load_settings
from workers.config.settings import Repo, Settings
from workers.git.repository import Repository
from workers.pins import Pin, Projects, find_pin
from workers.pins.remotes import remote_name

_TOOL_NAMES = {"bazel": "Bazel's own patcher", "git": "git apply"}


def command(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A clone of the consumer, bare or not.")],
    rev: Annotated[str, typer.Option("--rev", metavar="REV", help="The consumer's commit to read.")] = "HEAD",
    config: Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A config with a `pin` rule.")] = None,
    via: Via = None,
    state: State = None,
    as_json: JsonOption = False,
) -> None:
    """Show the XLA commit that a consumer pins, and its patches."""
    repository = Repository.open(path)
    repo = with_via(configured_repo(load_settings(config), repository) or Repo(), via)
    pin = find_pin(
        repository, repository.resolve(rev), repo.pin, Projects.mirrored_in(variables_for(state).state, repo)
    )
    data = pin.model_dump(mode="json", exclude={"literals"})
    data["through"] = [link.model_dump(include={"name", "commit", "file"}) for link in pin.through]
    print_result(data, "\n".join(_describe(pin)), as_json=as_json)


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
    yield f"  pinned in {pin.written_in or pin.file}"
    yield from (f"  through {link.name} at {link.commit}, pinned in {link.file}" for link in pin.through)
    if pin.url:
        yield f"  fetched from {pin.url}"
    if pin.patches:
        yield f"  patched with {' '.join((_TOOL_NAMES.get(pin.patch_tool, pin.patch_tool), *pin.patch_args))}:"
        yield from (f"    {patch}" for patch in pin.patches)
    if pin.patch_cmds:
        yield f"  edited by {len(pin.patch_cmds)} `patch_cmds`"
    yield from (f"  warning: {copy.file} names {copy.commit} instead" for copy in pin.disagreeing)
    yield from (f"  note: {note}" for note in pin.notes)
