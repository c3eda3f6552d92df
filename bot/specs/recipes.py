"""The commands and the machine that a subject needs."""

from bot.record.bisection import Bisection
from bot.record.history import Subject
from bot.record.request import Request
from bot.specs.prebuilt import prebuilt_recipe
from workers.executors import backend
from workers.presets.recipes import build_of, environment_of, preset_of, test_of
from workers.trial import TRUSTED, Recipe


def recipe_for(request: Request, environment_name: str, dependency: str | None = None) -> Recipe:
    settings = request.settings
    environment, test = environment_of(settings, environment_name), test_of(settings, request.test)
    inner = settings.dependencies.get(dependency or "")
    bazel = preset_of(settings) is not None and not (inner and inner.build)
    trusted = request.trust == TRUSTED
    return Recipe(
        build=(inner and inner.build) or build_of(settings, inner.bazel_repository if inner else None),
        test=(inner and inner.test) or (test.command if test else None),
        metric=test.metric if test else None,
        bazel=bazel,
        keep_outputs=bazel or settings.keep_outputs,
        executor=settings.executor,
        image=environment.image if backend(settings.executor).uses_image else None,
        variables=environment.variables,
        gpus=environment.gpus or 0,
        gpu_model=environment.gpu_model,
        network=settings.network,
        build_seconds=settings.build_minutes * 60,
        test_seconds=settings.test_minutes * 60,
        log_bytes=int(request.limits.log_mb * 2**20),
        fail_on=request.fail_on,
        keeps_output=request.same_output,
        slurm=settings.slurm,
        mounts=tuple(settings.mounts) if trusted or settings.untrusted_mounts else (),
        secrets=tuple(settings.secrets) if trusted else (),
        kept_bytes=int(request.limits.kept_mb * 2**20),
    )


def recipe_of(bisection: Bisection, subject: Subject, *, repeat: bool = False) -> Recipe:
    recipe = recipe_for(bisection.request, subject.environment, subject.dependency)
    recipe = recipe.but(test_variables=dict(subject.variables))
    if subject.prebuilt:
        recipe = prebuilt_recipe(bisection, subject, recipe, repeat=repeat)
    if recipe.metric and recipe.gpus:
        # Numbers compare only on one model of GPU, so the first sample chooses it.
        measured = (trial.result.gpu_model for trial in bisection.trials if trial.result and trial.result.runs)
        return recipe.but(gpu_model=next(measured, recipe.gpu_model))
    return recipe
