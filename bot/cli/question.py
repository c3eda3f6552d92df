"""The options that `run` and `verify` share, and the request that they make."""

import re
import subprocess
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationError
from typer import Option

from bot.cli import options
from bot.cli.attachments import attachments, inline_requirements
from bot.cli.installed import find_installed
from bot.cli.local_config import named_or_local
from bot.cli.options import (
    Bad,
    Config,
    Environment,
    Good,
    Log,
    TestName,
    Text,
    Via,
    Workaround,
    question_in,
    target_from,
    variables_for,
    with_via,
)
from bot.cli.output import JsonOption
from bot.cli.project import read_end, read_project
from bot.coordinator.package_requests import about_package, parse_package
from bot.record.releases import End, Project
from bot.record.request import FLAG_SETTINGS, Mode, Origin, Request
from workers.config.errors import UserError
from workers.config.loading import absolute_mount, config_path, load_settings
from workers.config.settings import DEFAULT_ENVIRONMENT, DEFAULT_UPSTREAM, Package, Repo, Settings
from workers.config.variables import read_variables
from workers.git.mirror import absolute, open_source
from workers.presets.packages import ANY_PACKAGE, package_of
from workers.presets.recipes import consumer_url, in_containers

_RELEASE = re.compile(r"\d+(?:\.\w+)+")


class Worse(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


@dataclass
class RunOptions:
    upstream: Annotated[Text, Option(metavar="PATH|URL", help="XLA; builds default to openxla/xla.")] = None
    good: Good = None
    bad: Bad = None
    consumer: Annotated[Text, Option(metavar="PATH|URL", help="The project that pins XLA.")] = None
    base: Annotated[Text, Option(metavar="REV", help="The consumer before the pin update.")] = None
    head: Annotated[Text, Option(metavar="REV", help="The consumer after it.")] = None
    via: Via = None
    build: Annotated[Text, Option(metavar="CMD", help="A shell command; exit 0 passes, 125 skips.")] = None
    test: Annotated[Text, Option(metavar="CMD", help="A shell command that may flake, so is run again.")] = None
    log: Log = None
    image: Annotated[Text, Option(metavar="NAME", help="Run trials in containers of this image.")] = None
    gpus: Annotated[int | None, Option(min=0, metavar="N", help="GPUs for each trial.")] = None
    jobs: Annotated[int, Option(min=1, max=256, metavar="N", help="Trials at once.")] = 1
    keep_outputs: Annotated[bool, Option("--keep-outputs", help="Keep git-ignored files between builds.")] = False
    workaround: Workaround = False
    metric: Annotated[Text, Option(metavar="PATTERN", help="Find a slowdown in the number that this matches.")] = None
    metric_key: Annotated[Text, Option(metavar="KEY", help="Find a slowdown in this key of the test's JSON.")] = None
    worse: Annotated[Worse, Option(help="Which way the metric is worse.")] = Worse.HIGHER
    config: Config = None
    repo: Annotated[Text, Option(metavar="OWNER/NAME", help="Which of the config's repositories to use.")] = None
    environment: Environment = DEFAULT_ENVIRONMENT
    test_name: TestName = None
    state: Annotated[Path | None, Option(metavar="DIR", help="Keep the work here, and resume it from here.")] = None
    comment: Annotated[int | None, Option(metavar="N", help="Post the report on this PR or issue of --repo.")] = None
    json: JsonOption = False
    full_builds: Annotated[bool, Option("--full-builds", help="With a preset, build everything in each trial.")] = False
    package: options.PackageName = None
    project: Annotated[
        Path | None, Option(metavar="PATH", help="Install this project, and run the test in a copy of its files.")
    ] = None
    requirement: Annotated[
        list[str] | None, Option("--with", metavar="NAME", help="Install this beside each release. Repeatable.")
    ] = None
    nightly_index: Annotated[Text, Option(metavar="URL", help="A package index with the package's nightlies.")] = None
    file: options.Files = None
    fail_on: options.FailOn = None
    same_output: options.SameOutput = False
    hint: options.Hints = None
    mount: Annotated[
        list[str] | None, Option(metavar="HOST:PATH[:ro]", help="Show a host folder in the container. Repeatable.")
    ] = None

    def request(self, mode: Mode, *, builds: bool = True, **more: Any) -> tuple[Request, Settings]:
        if not (self.build or self.test or self.image):
            self.config = named_or_local(self.config)
        settings = load_settings(self.config)
        name, configured = self._configured(settings)
        self._check(mode, name, configured)
        request = Request(
            repo=name,
            settings=self._overridden(name, configured),
            limits=settings.limits,
            origin=self._origin(configured),
            mode=mode,
            base=self.base,
            head=self.head,
            target=target_from(self.log),
            files=attachments(self.file or (), self.test if self.is_prebuilt and not self.project else None),
            hints=tuple(self.hint or ()),
            **question_in(vars(self)),
        )
        request = options.judged_by_output(request.but(**more), self.fail_on, same_output=self.same_output)
        return self._about_package(request, builds=builds) if self.is_prebuilt else request, settings

    @property
    def is_prebuilt(self) -> bool:
        return bool(self.package or self.project or self._ends_are_files)

    @property
    def _ends_are_files(self) -> bool:
        return not self.build and any(end and Path(end).is_file() for end in (self.good, self.bad))

    def _ends(self, project: Project | None) -> tuple[End, End] | None:
        """None where they are releases of the package."""
        given = [end for end in (self.good, self.bad) if end]
        if self.package and not self._ends_are_files and (not project or all(map(_RELEASE.fullmatch, given))):
            return None
        if self.good is None:
            raise UserError("The good end is missing; give --good, as a date, a lock or freeze file, or a revision.")
        return read_end(self.good, "good", project), read_end(self.bad, "bad", project)

    def _about_package(self, request: Request, *, builds: bool) -> Request:
        name, settings = parse_package(self.package)[0] if self.package else "", request.settings
        project = read_project(self.project, variables_for(self.state).state) if self.project else None
        ends = self._ends(project)
        own = settings.packages.get(name or ANY_PACKAGE, Package()).model_dump()
        own["requirements"] += [*(self.requirement or ()), *inline_requirements(request.files, name)]
        own["nightly_index"] = self.nightly_index or own["nightly_index"] or self._documented_nightly_index(name)
        try:
            settings = settings.but(packages=settings.packages | {name or ANY_PACKAGE: Package(**own)})
        except ValidationError as error:
            problem = error.errors()[0]
            option = "with" if problem["loc"][0] == "requirements" else "nightly-index"
            raise UserError(f"--{option} {problem['msg'].removeprefix('Value error, ')}.") from None
        installed, extras = None, list[str]()
        if settings.executor == "local" and not ends:
            installed, extras = find_installed(name, package_of(settings, name).plugins)
        if installed and self.bad not in (None, installed.version):
            installed, extras = None, []
        return about_package(
            request.but(settings=settings),
            self.package or "",
            project=project,
            ends=ends,
            builds=builds,
            reads_xla=bool(self.upstream) or settings.upstream != DEFAULT_UPSTREAM,
            installed=installed,
            installed_extras=extras,
        )

    def _documented_nightly_index(self, package: str) -> str | None:
        """Where an end is a nightly, the index that the package's own clone tells people to install nightlies from."""
        if not (self.consumer and any(".dev" in (end or "") for end in (self.good, self.bad))):
            return None
        clone = open_source(absolute(self.consumer), variables_for(self.state).state)
        guide = (clone.read("HEAD", "docs/installation.md") or b"").decode(errors="replace")
        found = re.search(rf"pip install .*--pre {re.escape(package)}\b.* -i (https?://\S+)", guide)
        return found[1] if found else None

    def _origin(self, configured: Repo | None) -> Origin:
        if configured is None:
            return Origin(thread=self.comment)
        given = vars(self) | {"metric": self.metric or self.metric_key, "mounts": self.mount or None}
        replaced = tuple(name for name in FLAG_SETTINGS if given[name] is not None)
        return Origin(thread=self.comment, config=str(config_path(self.config)), replaced=replaced)

    def _configured(self, settings: Settings) -> tuple[str | None, Repo | None]:
        if self.repo:
            if settings.repos and not settings.find_repo(self.repo):
                raise UserError(
                    f"{config_path(self.config)} has no {self.repo}; use one of {', '.join(settings.repos)}."
                )
            return settings.find_repo(self.repo) or (self.repo, None)
        consumer = absolute(self.consumer) if self.consumer else None
        fitting = [(name, repo) for name, repo in settings.repos.items() if consumer and repo.url == consumer]
        fitting = fitting or list(settings.repos.items())
        if len(fitting) > 1:
            raise UserError(f"The config has several repositories; choose with --repo ({', '.join(settings.repos)}).")
        return fitting[0] if fitting else (None, None)

    def _check(self, mode: Mode, name: str | None, configured: Repo | None) -> None:
        if self.comment and not name:
            raise UserError("--comment needs to know the repository; give --repo OWNER/NAME.")
        if (self.base or self.head) and not (self.consumer or configured):
            raise UserError("--base and --head are commits of a consumer; give --consumer too.")
        if (self.requirement or self.nightly_index) and not self.is_prebuilt:
            raise UserError("--with and --nightly-index are about a package's releases; give --package too.")
        if any(each.startswith((".", "/")) for each in self.requirement or ()):
            raise UserError("--with takes a package of an index; give a folder of your own as --project.")
        if self.is_prebuilt and not (self.test or configured):
            raise UserError("A package needs a test to run in each release; give --test, such as 'python repro.py'.")
        if self.file and not (self.test or configured):
            raise UserError("--file is for the test; give --test.")
        if mode == "culprit" and not (
            self.is_prebuilt or (self.good and self.bad) or (self.head and (self.base or self.good))
        ):
            raise UserError("The range is missing; give --good and --bad, or --consumer with --base and --head.")
        if mode == "fix" and not (self.bad or self.head or self.consumer):
            raise UserError("The failing commit is missing; give --bad, or --consumer with --head.")
        if mode == "verify" and bool(self.good) != bool(self.bad) and not self.head:
            raise UserError("Half of a range is given; give both --good and --bad, or neither.")
        if not (self.build or self.test or configured or self.image):
            raise UserError("There is nothing to run; give --build or --test, or a --config with a preset.")
        for option, command in (("--build", self.build), ("--test", self.test)):
            if command and (error := subprocess.run(["sh", "-n", "-c", command], capture_output=True).stderr):
                raise UserError(
                    f"{option} is no command for `sh` ({error.decode(errors='replace').strip()}); correct it."
                )
        if (self.metric or self.metric_key) and not (self.test or (configured and configured.test)):
            raise UserError("A metric is read from a test's output; give --test.")

    def _mounts(self, configured: list[str]) -> list[str]:
        """A container takes one mount at a path, so a flag replaces the config's mount at the same one."""
        mounts = [*configured, *(absolute_mount(mount, Path.cwd()) for mount in self.mount or ())]
        return [*{f"{mount}:".split(":")[1]: mount for mount in mounts}.values()]

    def _overridden(self, name: str | None, configured: Repo | None) -> Repo:
        values = configured.model_dump(exclude_unset=True) if configured else {}
        wants_consumer = (
            self.head or self.base or (configured and (configured.url or configured.preset not in (None, "xla")))
        )
        if name and configured and wants_consumer:
            values["url"] = consumer_url(name, configured, read_variables())
        given = {
            "upstream": self.upstream and absolute(self.upstream),
            "url": self.consumer and absolute(self.consumer),
            "build": self.build,
            "test": self.test,
            "image": self.image,
            "gpus": self.gpus,
            "keep_outputs": self.keep_outputs or None,
            "full_builds": self.full_builds or None,
            "executor": in_containers(values.get("executor")) if self.image else None,
            "mounts": self._mounts(values.get("mounts", [])) if self.mount else None,
        }
        if self.metric or self.metric_key:
            values["metric"] = {"pattern": self.metric, "key": self.metric_key, "worse": self.worse.value}
        values |= {key: value for key, value in given.items() if value is not None}
        names_image = "image" in values or any(env.get("image") for env in values.get("environments", {}).values())
        uses_preset = "preset" in values or not (values.get("build") or values.get("test"))
        values.setdefault("executor", "docker" if names_image or uses_preset else "local")
        try:
            return with_via(Repo.model_validate(values), self.via)
        except ValidationError as error:
            problem = error.errors()[0]
            option = {"url": "consumer", "mounts": "mount"}.get(str(problem["loc"][0]), problem["loc"][0])
            raise UserError(f"--{option} {problem['msg'].removeprefix('Value error, ')}.") from None
