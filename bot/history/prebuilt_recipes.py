"""The recipe of a trial that runs something prebuilt."""

from datetime import date, timedelta

from bot.record.bisection import Bisection
from bot.record.history import Subject
from bot.record.releases import PackageQuestion
from workers.config.settings import Package
from workers.presets.packages import in_environment, install_command, package_of, survey_command, with_python
from workers.presets.recipes import in_containers
from workers.trial import Artifact, Recipe

# A release's companions can be uploaded a little after it.
_UPLOAD_DAYS = 3
# A switch can make a program crawl, so its run may take this many times a plain one's time, or else these seconds.
_SLOWEST, _LEAST_SECONDS = 5, 20


def prebuilt_recipe(bisection: Bisection, subject: Subject, usual: Recipe) -> Recipe:
    """`usual` with the installation of the subject's artifact as its build, and the test run in what that makes."""
    request, artifact = bisection.request, subject.prebuilt
    assert request.package and artifact
    asked, settings = request.package, request.settings
    package = package_of(settings, asked.name)
    requirements = _requirements(asked, package, artifact)

    def inside(command: str) -> str:
        if artifact.kind == "installed" and asked.installed:
            return with_python(asked.installed.python, command)
        return command if artifact.kind == "image" else in_environment(requirements, command)

    on_gpu = usual.gpus or set(asked.extras) & set(package.plugins)
    recipe = usual.but(
        build=None,
        test=inside(settings.tests[request.test].command if request.test else settings.test or ""),
        survey=inside(survey_command()) if subject.surveyed else None,
        bazel=False,
        keep_outputs=False,
        keeps_output=usual.keeps_output or subject.is_switched,
        variables=package.variables | (package.gpu_variables if on_gpu else {}) | usual.variables,
        test_seconds=_test_seconds(bisection, subject, usual.test_seconds),
    )
    if artifact.kind == "image":
        image = (package.images or "").replace("{date}", artifact.version)
        return recipe.but(executor=in_containers(usual.executor), image=image)
    if artifact.kind == "installed":
        return recipe
    before = artifact.date and (date.fromisoformat(artifact.date) + timedelta(_UPLOAD_DAYS)).isoformat()
    index = package.nightly_index if artifact.kind == "nightly" else None
    return recipe.but(build=install_command(requirements, before=before, python=artifact.lowest_python, index=index))


def _requirements(asked: PackageQuestion, package: Package, artifact: Artifact) -> list[str]:
    extras = f"[{','.join(asked.extras)}]" if asked.extras else ""
    companions = package.companions if artifact.kind == "nightly" else []
    return [*(f"{name}=={artifact.version}" for name in (asked.name + extras, *companions)), *package.requirements]


def _test_seconds(bisection: Bisection, subject: Subject, allowed: float) -> float:
    plain = (trial for trial in bisection.trials if trial.subject.prebuilt and not trial.subject.is_switched)
    runs = [run for trial in plain if trial.result for run in trial.result.runs]
    # A run that fails may have ended early, or hung.
    seconds = [run.seconds for run in runs if not run.exit_code] or [run.seconds for run in runs]
    return min(allowed, max(_LEAST_SECONDS, _SLOWEST * max(seconds))) if subject.variables and seconds else allowed
