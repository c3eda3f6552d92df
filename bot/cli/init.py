"""`xla-bisect init`: write a first config from what a consumer's clone shows."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.init_build import has_cuda_config, project_preset
from bot.cli.init_nightlies import scheduled_builds
from bot.cli.local_config import FILE_NAME
from bot.cli.options import Via, with_via
from bot.cli.output import JsonOption, print_json, print_text
from workers.config.errors import UserError
from workers.config.settings import DEFAULT_IMAGE, DEFAULT_UPSTREAM, Preset, Repo
from workers.config.text import to_toml
from workers.config.variables import read_variables
from workers.git.repository import Repository
from workers.git.snapshot import Snapshot
from workers.pins import Pin, Projects
from workers.pins.absence import is_xla_itself
from workers.pins.find import pin_if_any
from workers.pins.remotes import remote_name, remote_url
from workers.pins.starlark import BazelFiles
from workers.presets.projects import DEFAULTS


@dataclass(frozen=True)
class Project:
    name: str
    url: str | None
    pin: Pin | None
    is_xla: bool
    workspace: str | None
    """The folder of the Bazel workspace that holds the pin."""
    nightly: list[str]
    nightly_commit_pattern: str | None = None
    unreadable_nightly: Sequence[str] = ()
    own_preset: Preset | None = None
    has_cuda_config: bool = True
    via: Mapping[str, str] = field(default_factory=dict)

    @property
    def preset(self) -> Preset | None:
        return "xla" if self.is_xla else self.own_preset or ("bazel-consumer" if self.workspace == "" else None)

    @property
    def fork(self) -> str | None:
        url = (self.url if self.is_xla else self.pin and self.pin.url) or ""
        return url if url.startswith("https://") and url.lower() != DEFAULT_UPSTREAM else None


def command(
    path: Annotated[Path, typer.Argument(metavar="[PATH]", help="A clone of the consumer.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help=f"Replace an existing {FILE_NAME}.")] = False,
    via: Via = None,
    as_json: JsonOption = False,
) -> None:
    """Write a short, commented config for a consumer."""
    repository = Repository.open(path)
    top = _work_tree(path.resolve(), repository)
    file = (top or Path.cwd()) / FILE_NAME
    found = _inspect(repository, top or repository.git_dir, with_via(Repo(), via))
    _write(file, "\n".join(_lines(found)) + "\n", force)
    step = f"xla-bisect doctor --config {shlex.quote(str(file))}"
    if as_json:
        pin = found.pin.commit if found.pin else None
        details = {"preset": found.preset, "upstream": found.fork or DEFAULT_UPSTREAM, "nightly": found.nightly}
        details["nightly_commit_pattern"] = found.nightly_commit_pattern
        print_json({"file": str(file), "repo": found.name, "pin": pin, **details, "next": step})
    else:
        print_text(f"Wrote {file} for {found.name}.\nNext: {_left_to_do(found)} in it, then run `{step}`.")


def _left_to_do(found: Project) -> str:
    if found.preset:
        return "check the image" if found.own_preset else "check the target"
    return "set `build`" if found.pin else "set `pin` and `build`"


def _work_tree(path: Path, repository: Repository) -> Path | None:
    """None for a bare repository, which is never written to."""
    if repository.git_dir.name != ".git" and path.is_relative_to(repository.git_dir):
        return None
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def _write(file: Path, text: str, force: bool) -> None:
    if force:
        file.unlink(missing_ok=True)
    try:
        # Creating it anew also keeps a symbolic link in the clone from redirecting the write.
        with file.open("x", encoding="utf-8") as output:
            output.write(text)
    except FileExistsError:
        raise UserError(f"{file} already exists; edit it, or add --force to replace it.") from None


def _inspect(repository: Repository, folder: Path, settings: Repo) -> Project:
    if not (commit := repository.find("HEAD")):
        raise UserError(f"{repository.name} has no commit to read; commit the project's files first.")
    snapshot = Snapshot(repository, commit)
    pin = pin_if_any(snapshot, None, Projects.mirrored_in(read_variables().state, settings))
    local_name = re.sub(r"[^A-Za-z0-9._-]+", "-", folder.name.removesuffix(".git")) or "consumer"
    nightlies = scheduled_builds(snapshot)
    return Project(
        name=remote_name(repository) or f"local/{local_name}",
        url=remote_url(repository) or str(folder),
        pin=pin,
        is_xla=is_xla_itself(snapshot),
        workspace=BazelFiles(snapshot).root(pin.file) if pin and pin.format in ("workspace", "module") else None,
        nightly=nightlies.workflows,
        nightly_commit_pattern=nightlies.commit_pattern,
        unreadable_nightly=nightlies.unreadable,
        own_preset=project_preset(snapshot),
        has_cuda_config=has_cuda_config(snapshot),
        via=settings.via,
    )


def _lines(found: Project) -> Iterator[str]:
    yield "# Settings for xla-bisect. Every key is optional; docs/configuration.md describes them all."
    yield to_toml({"repos": {found.name: {"url": found.url}}}).rstrip()
    if found.fork:
        yield _setting("upstream", found.fork) + "  # a fork of XLA, so its history is the one searched"
    yield ""
    yield from _pin_lines(found)
    yield from _build_lines(found)
    yield '# test = "./run_tests.sh"  # run after the build, and repeated if it is flaky'
    yield f'# image = "{DEFAULT_IMAGE}"  # or executor = "local", for trusted code only'
    yield "# gpus = 1"
    yield ""
    yield from _nightly_lines(found)


def _setting(key: str, value: object) -> str:
    return to_toml({key: value}).rstrip()


def _nightly_lines(found: Project) -> Iterator[str]:
    yield "# Scheduled workflows that build XLA. A failure of one starts a bisection."
    yield _setting("nightly", found.nightly) if found.nightly else '# nightly = ["nightly.yml"]'
    if pattern := found.nightly_commit_pattern:
        yield f"nightly_commit_pattern = '{pattern}'  # where a job that builds XLA's head names the commit"
    if found.unreadable_nightly:
        names = ", ".join(map(repr, found.unreadable_nightly))
        yield f"# Left out: {names}. To add a workflow that builds XLA's head, have it print"
        yield "# the commit, and set `nightly_commit_pattern` to read it."


def _pin_lines(found: Project) -> Iterator[str]:
    if found.pin:
        yield f"# The XLA pin is in {found.pin.file!r}, and is found without a setting."
        yield from (f"# It passes through {link.project}." for link in found.pin.through)
        yield from (f"via.{_setting(project, address)}" for project, address in found.via.items())
    elif not found.is_xla:
        yield "# No XLA pin was found. Name its file, and a pattern with one group around the hash."
        yield """# pin = { file = "versions.txt", pattern = 'xla: ([0-9a-f]{40})' }"""


def _build_lines(found: Project) -> Iterator[str]:
    if found.preset:
        about, hints = DEFAULTS[found.preset].about, DEFAULTS[found.preset].hints
        yield f'preset = "{found.preset}"  # {about}'
        if found.preset == "bazel-consumer" and not found.has_cuda_config:
            hints = ('target = "//..."', "flags = []  # .bazelrc has no `cuda` config, which is the default")
        yield from hints
        return
    yield "# The build runs in this project's checkout, with the patched XLA to try in $XLA_DIR."
    hint = 'cd "$XLA_DIR" && bazel build //xla/...'
    if found.workspace:
        hint = f'cd {shlex.quote(found.workspace)} && bazel build --override_repository=xla="$XLA_DIR" //...'
    yield "# " + _setting("build", hint)
