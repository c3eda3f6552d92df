"""The checks of `doctor`. Each returns what it found, or raises an error that holds the remedy."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.github.access import check_access
from bot.history.sources import Sources
from bot.inquiry.specs import recipe_for
from bot.record.history import History
from bot.record.request import Request
from bot.service.embedded_redis import server_program
from bot.service.served_settings import with_addresses
from config.errors import UserError
from config.loading import config_path, load_settings
from config.settings import DEFAULT_ENVIRONMENT, Settings
from config.variables import Variables
from workers.git.repository import Repository
from workers.host.gpus import describe_need, find_gpus, require_gpus
from workers.host.slot import open_slot
from workers.queue.connection import connect, explaining_outages
from workers.run.runner import TrialRun
from workers.system.docker_engine import engine, find_image
from workers.system.folders import free_bytes
from workers.trial import Recipe, Source, TrialSpec

_OLDEST_GIT = (2, 31)
_LEAST_FREE_GB = 5
_COUNT_GPUS = (
    "if command -v nvidia-smi >/dev/null; then nvidia-smi -L | grep GPU; "
    "else (: < /dev/nvidiactl) && ls /dev/nvidia[0-9]*; fi"
)


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def _check(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name, True, probe())
    except UserError as error:
        return Check(name, False, str(error))
    except OSError as error:
        return Check(name, False, f"{error}; check the path and its permissions.")


def check_everything(config: Path | None, variables: Variables) -> Iterator[Check]:
    yield (readable := _check("config", partial(_config, config)))
    yield _check("git", _tools)
    yield _check("disk", partial(_disk, variables.state))
    yield _check("Redis", partial(_redis, variables))
    yield _check("webhook secret", partial(_secret, variables))
    settings = with_addresses(load_settings(config), variables) if readable.ok else Settings()
    docker = None
    if any(repo.executor == "docker" for repo in settings.repos.values()):
        yield (docker := _check("Docker", _docker))
    for name, repo in settings.repos.items():
        request = Request(repo=name, settings=repo)
        yield _check(f"{name}: pin", partial(_pin, request, variables))
        yield _check(f"{name}: GitHub", partial(_github, variables, name))
        for environment in dict.fromkeys((DEFAULT_ENVIRONMENT, *repo.environments)):
            recipe = recipe_for(request, environment)
            if not recipe.image or (docker and docker.ok):
                yield _check(f"{name}: environment {environment}", partial(_environment, recipe, settings, variables))


def _config(config: Path | None) -> str:
    if not (repos := load_settings(config).repos):
        raise UserError(
            "No repository is configured; run `xla-bisect init` in the consumer, and set XLA_BISECT_CONFIG."
        )
    return f"{config_path(config)} serves {', '.join(repos)}"


def _tools() -> str:
    if missing := [program for program in ("git", "patch") if not shutil.which(program)]:
        raise UserError(f"{' and '.join(missing)} is not on PATH; install it.")
    version = subprocess.run(["git", "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise UserError(f"{version} is too old; install {'.'.join(map(str, _OLDEST_GIT))} or later.")
    return version


def _disk(state: Path) -> str:
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryFile(dir=state):
        free = free_bytes(state) / 2**30
    if free < _LEAST_FREE_GB:
        raise UserError(f"Only {free:.1f} GB is free in {state}; make room, or set XLA_BISECT_STATE to a larger disk.")
    return f"{free:.0f} GB free in {state}"


def _redis(variables: Variables) -> str:
    if not variables.redis_url:
        return f"`serve` will run {server_program()}"
    with explaining_outages(), connect(variables.redis_url) as redis:
        info: dict[str, object] = redis.info()
    if not info.get("aof_enabled"):
        raise UserError("Redis would lose bisections when it restarts; set `appendonly yes` in its config.")
    return f"version {info['redis_version']}, with persistence"


def _secret(variables: Variables) -> str:
    if not variables.webhook_secret:
        raise UserError("It is not set, so `serve` will not start; set XLA_BISECT_WEBHOOK_SECRET.")
    return "set"


def _docker() -> str:
    with engine() as client:
        return f"engine {client.version()['Version']}"


def _github(variables: Variables, name: str) -> str:
    if problems := check_access(variables, name):
        raise UserError(" ".join(problems))
    return "the bot has the permissions it needs"


def _pin(request: Request, variables: Variables) -> str:
    token = variables.fetch_token or variables.github_token
    sources = Sources(request, History(), variables.state, lambda: token)
    if request.consumer is None:
        return f"XLA alone, now at {sources.xla.resolve('HEAD')[:10]}"
    head = sources.consumer.resolve("HEAD")
    pin = sources.pin(head)
    patches = sources.patches(head, pin)
    upstreams = (request.settings.upstream, *request.settings.forks)
    if not any(sources.open(url, pin.commit).find(pin.commit) for url in upstreams):
        raise UserError(f"{pin.file} pins {pin.commit}, which upstream lacks; correct `upstream`, or add to `forks`.")
    return f"{pin.file} pins {pin.commit[:10]}, with {len(patches)} patch files"


def _environment(recipe: Recipe, settings: Settings, variables: Variables) -> str:
    """Runs a real trial of an empty commit, so that mounts, the user and the GPU are tried as a build would."""
    gpus = find_gpus()
    if recipe.image:
        with engine() as client:
            find_image(client, recipe.image)
    require_gpus(gpus, recipe.gpus, recipe.gpu_model)
    probe = recipe.but(build=_COUNT_GPUS if recipe.gpus else "true", test=None, bazel=False)
    with open_slot(variables.state, settings.worker, gpus) as slot:
        spec = TrialSpec(
            id="doctor", bisection="doctor", xla=_empty_commit(variables.state), recipe=probe, build_key=""
        )
        result = TrialRun(spec, slot, lambda key: None, lambda: None).run()
    if result.trouble:
        raise UserError(result.trouble.reason)
    where = f"in a container of {recipe.image}" if recipe.image else "on this machine"
    if result.build and result.build.diagnosis:
        remedy = "check the driver and `worker.gpu_mode`" if recipe.gpus else "use an image that has `sh`"
        raise UserError(f"A trial failed {where} ({result.build.diagnosis.key.error}); {remedy}.")
    return f"a trial ran {where}" + (f" and saw {describe_need(recipe.gpus, recipe.gpu_model)}" if recipe.gpus else "")


def _empty_commit(state: Path) -> Source:
    folder = state / "empty.git"
    who = {f"GIT_{role}_{part}": "xla-bisect" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    repository = Repository(folder, env=who)
    repository.create()
    return Source(url=str(folder), commit=repository.run("commit-tree", "-m", "Empty", repository.run("mktree")))
