"""From a repository's settings to the commands, image and address that they mean."""

import re
from collections.abc import Iterable

from workers.config.errors import UserError
from workers.config.settings import DEFAULT_ENVIRONMENT, DEFAULT_IMAGE, Environment, Executor, NamedTest, Preset, Repo
from workers.config.variables import Variables
from workers.presets import build_command, in_built_environment, smoke_test_command
from workers.presets.projects import DEFAULTS


def consumer_url(name: str, repo: Repo, variables: Variables) -> str:
    return repo.url or f"{variables.github_web_url}/{name}"


def with_address(name: str, repo: Repo, variables: Variables) -> Repo:
    return repo.but(url=consumer_url(name, repo, variables))


def preset_of(repo: Repo) -> Preset | None:
    """A build command replaces the preset. With no command at all, the repository's kind chooses one."""
    if repo.build or (repo.test and not repo.preset):
        return None
    return repo.preset or ("bazel-consumer" if repo.consumer else "xla")


def with_cuda_of(extras: Iterable[str], repo: Repo) -> Repo:
    """Have the `jax` preset build for the CUDA that an extra such as `cuda13` installs, unless the config chose one."""
    for extra in extras:
        if preset_of(repo) == "jax" and (cuda := re.match(r"cuda(\d+)", extra)):
            return repo.but(variables={"CUDA_MAJOR_VERSION": cuda[1]} | repo.variables)
    return repo


def build_of(repo: Repo, dependency_repository: str | None = None) -> str | None:
    if (preset := preset_of(repo)) is None:
        return repo.build
    return build_command(
        preset,
        target=repo.target,
        flags=repo.flags,
        configure=repo.configure,
        remote_cache=repo.remote_cache,
        dependency_repository=dependency_repository,
    )


def test_of(repo: Repo, name: str | None) -> NamedTest | None:
    """The named test, or else the repository's own, as it runs after the build."""
    if name is not None:
        if name not in repo.tests:
            raise _unknown("test", name, list(repo.tests))
        test = repo.tests[name]
    elif repo.test or repo.smoke_test:
        test = NamedTest(command=repo.test or smoke_test_command(), metric=repo.metric)
    elif repo.metric:
        raise UserError(
            "A `metric` is read from a test's output, and there is no test; "
            "add `test` beside it, give --test, or move it into one of `tests`."
        )
    else:
        return None
    preset = preset_of(repo)
    return test.but(command=in_built_environment(preset, test.command)) if preset else test


def environment_of(repo: Repo, name: str) -> Environment:
    if name != DEFAULT_ENVIRONMENT and name not in repo.environments:
        raise _unknown("environment", name, [DEFAULT_ENVIRONMENT, *repo.environments])
    chosen = repo.environments.get(name, Environment())
    gpus = next(count for count in (chosen.gpus, repo.gpus, int(_tests_need_gpu(repo))) if count is not None)
    return Environment(
        image=chosen.image or repo.image or (None if repo.executor == "slurm" else DEFAULT_IMAGE),
        variables=repo.variables | chosen.variables,
        gpus=gpus,
        gpu_model=chosen.gpu_model or repo.gpu_model,
    )


def in_containers(executor: str | None) -> Executor:
    """The executor for a trial that must have an image. A cluster has no Docker, and runs images itself."""
    return "slurm" if executor == "slurm" else "docker"


def _tests_need_gpu(repo: Repo) -> bool:
    preset = preset_of(repo)
    return repo.smoke_test or bool(preset and DEFAULTS[preset].tests_need_gpu and (repo.test or repo.tests))


def _unknown(kind: str, name: str, known: list[str]) -> UserError:
    remedy = f"choose one of {', '.join(known)}" if known else f"add it under `{kind}s` in the config"
    return UserError(f"No {kind} named {name!r} is configured; {remedy}.")
