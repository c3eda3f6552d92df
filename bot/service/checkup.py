"""The checks of `doctor`. Each returns what it found, or raises an error that holds the remedy."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bot.github.access import access_limits, check_access
from bot.github.account import Account
from bot.github.hooks import own_hooks
from bot.record.request import Request
from bot.service.embedded_redis import server_program
from bot.service.served_settings import with_addresses
from bot.service.trial_checks import check_analysis, check_environment, current_pin
from bot.specs.recipes import recipe_for
from workers.config.errors import UserError
from workers.config.loading import config_path, load_settings
from workers.config.settings import DEFAULT_ENVIRONMENT, Settings
from workers.config.variables import Variables
from workers.executors import backend
from workers.queue.connection import FULL, connect, explaining_outages, require_recent
from workers.system.folders import free_bytes

_OLDEST_GIT = (2, 32)
_LEAST_FREE_GB = 5
_NEARLY_FULL = 0.95
_NOT_SERVED = "not set up, and the command line needs none; for `serve`, set XLA_BISECT_WEBHOOK_SECRET"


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


def check_everything(
    config: Path | None, variables: Variables, announce: Callable[[str], None] = lambda text: None
) -> Iterator[Check]:
    """Each check's result as it comes. `announce` is told of a check that can take minutes."""
    yield (readable := _check("config", partial(_config, config)))
    yield _check("git", _tools)
    yield _check("disk", partial(_disk, variables.state))
    settings = with_addresses(load_settings(config), variables) if readable.ok else Settings()
    served = _is_served(settings, variables)
    if served or variables.redis_url:
        yield _check("Redis", partial(_redis, variables))
    yield _check("webhook secret", partial(_secret, variables)) if served else Check("webhook", True, _NOT_SERVED)
    working = {"local": True}
    for executor in sorted({repo.executor for repo in settings.repos.values()} - {"local"}):
        yield (reached := _check(executor.capitalize(), backend(executor).check))
        working[executor] = reached.ok
    for name, repo in settings.repos.items():
        if served:
            yield _check(f"{name}: GitHub", partial(_github, variables, name, settings.service.url))
        yield from _trials(Request(repo=name, settings=repo), settings, variables, working[repo.executor], announce)


def _trials(
    request: Request, settings: Settings, variables: Variables, can_run: bool, announce: Callable[[str], None]
) -> Iterator[Check]:
    name, pinned = request.repo, None
    if not (commands := _check(f"{name}: commands", lambda: str(recipe_for(request, DEFAULT_ENVIRONMENT)))).ok:
        yield commands
        return

    def read_pin() -> str:
        nonlocal pinned
        pinned, words = current_pin(request, variables)
        return words

    yield _check(f"{name}: pin", read_pin)
    if not can_run:
        return
    for environment in dict.fromkeys((DEFAULT_ENVIRONMENT, *request.settings.environments)):
        recipe = recipe_for(request, environment)
        if recipe.executor == "slurm":
            announce(f"Submitting a build job and a test job for {name}; they wait their turn in the queue.")
        works = _check(f"{name}: environment {environment}", partial(check_environment, recipe, settings, variables))
        yield works
        # Other environments are there to show which toolchains fail, so only the default one must pass.
        if works.ok and pinned and recipe.bazel and environment == DEFAULT_ENVIRONMENT:
            announce(f"Running Bazel's analysis for {name}; the first time, its downloads take minutes.")
            yield _check(f"{name}: analysis", partial(check_analysis, pinned, settings, variables))


def _config(config: Path | None) -> str:
    if not (repos := load_settings(config).repos):
        raise UserError("No repository is configured; run `xla-bisect init` in the consumer, or give --config.")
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
        require_recent(redis)
        info: dict[str, Any] = redis.info()
    if info.get("maxmemory") and (policy := info.get("maxmemory_policy")) != "noeviction":
        raise UserError(f"Under {policy}, a full Redis evicts bisections; set `maxmemory-policy noeviction`.")
    if 0 < info.get("maxmemory", 0) * _NEARLY_FULL < info["used_memory"]:
        raise UserError(FULL)
    if info.get("role") == "slave":
        raise UserError("This Redis is a replica, which takes no writes; set XLA_BISECT_REDIS_URL to its primary.")
    if not info.get("aof_enabled"):
        raise UserError("Redis would lose bisections when it restarts; set `appendonly yes` in its config.")
    return f"version {info['redis_version']}, with persistence"


def _secret(variables: Variables) -> str:
    if not variables.webhook_secret:
        raise UserError("It is not set, so `serve` will not start; set XLA_BISECT_WEBHOOK_SECRET.")
    return "set"


def _github(variables: Variables, name: str, service_url: str | None) -> str:
    if problems := check_access(variables, name, service_url):
        raise UserError(" ".join(problems))
    limits = "".join(f"; {limit}" for limit in access_limits(variables, name))
    return f"the bot has the permissions it needs{limits and f'{limits} (an App can)'}"


def _is_served(settings: Settings, variables: Variables) -> bool:
    """Whether this is the set-up of a service. A token alone also serves `run --comment`, so GitHub is asked."""
    if variables.webhook_secret or variables.app_id:
        return True
    for name in settings.repos if variables.github_token else ():
        with suppress(UserError), Account(variables).repository(name) as api:
            if own_hooks(api, settings.service.url):
                return True
    return False
