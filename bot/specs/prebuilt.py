"""The recipe of a trial that runs something prebuilt."""

import re
from datetime import date, timedelta

from bot.record.bisection import Bisection
from bot.record.history import Replay, Subject
from bot.record.releases import PackageQuestion
from workers.config.model import digest
from workers.config.settings import Package
from workers.presets.packages import (
    Order,
    capturing,
    in_environment,
    install_command,
    package_of,
    replay_command,
    survey_command,
    with_hook,
    with_python,
    with_reference,
)
from workers.presets.recipes import in_containers
from workers.trial import Installation, Recipe

# A release's companions can be uploaded a little after it.
_UPLOAD_DAYS = 3
# A switch can make a program crawl, so its run may take this many times a plain one's time, or else these seconds.
_SLOWEST, _LEAST_SECONDS = 5, 20


def prebuilt_recipe(bisection: Bisection, subject: Subject, usual: Recipe, *, repeat: bool) -> Recipe:
    """`usual` with the installation of the subject's artifact as its build, and the test run in what that makes."""
    request, artifact = bisection.request, subject.prebuilt
    assert request.package and artifact
    asked, settings = request.package, request.settings
    package = package_of(settings, artifact.package)
    test = settings.tests[request.test].command if request.test else settings.test or ""
    wanted = subject.installation or Installation()

    def inside(command: str) -> str:
        if artifact.kind == "installed" and asked.installed:
            return with_python(asked.installed.python, with_hook(command))
        if artifact.kind == "image":
            return with_hook(command)
        return in_environment(artifact.package, artifact.version if artifact.is_on_index else None, command)

    jax = package_of(settings, "jax") if asked.project or asked.ends else package_of(settings, asked.name)
    plugins = {extra for extra in asked.extras if extra in jax.plugins}
    on_nvidia = any(extra.startswith("cuda") for extra in plugins) or (usual.gpus and not plugins)
    variables = jax.variables | package.variables | (jax.gpu_variables if on_nvidia else {})
    setting = next((name for name, _ in subject.variables if name.startswith("JAX_")), None)
    hooks = {"XLA_BISECT_SETTING": setting or "", "XLA_BISECT_MIXED": "1" if wanted.mixed else ""}
    recipe = usual.but(
        build=None,
        test=inside(capturing(test) if subject.replay else test),
        replay=inside(_replay_command(subject.replay)) if subject.replay else None,
        survey=inside(survey_command()) if subject.surveyed else None,
        bazel=False,
        keep_outputs=False,
        keeps_output=usual.keeps_output or subject.is_switched,
        variables=variables | usual.variables,
        test_variables=usual.test_variables | {name: value for name, value in hooks.items() if value},
        test_seconds=_test_seconds(bisection, subject, usual.test_seconds),
    )
    if artifact.kind == "image":
        image = (package.images or "").replace("{date}", artifact.version)
        return recipe.but(executor=in_containers(usual.executor), image=image)
    if artifact.kind == "installed":
        return recipe
    beside = package_of(settings, asked.name)
    # Repeats do not share the search's environment, so that one bad installation convicts no release.
    occasion = digest(bisection.id, bisection.created, len(bisection.earlier_rounds), wanted.project, repeat)
    install = install_command(_order(asked, package, beside, subject, test, occasion))
    if subject.replay and subject.replay.reference:
        reference = subject.but(prebuilt=artifact.but(kind="environment"), installation=subject.replay.reference)
        install = with_reference(_order(asked, package, beside, reference, test, occasion), install)
    return recipe.but(build=install)


def _replay_command(replay: Replay) -> str:
    return replay_command(replay.model_dump_json(exclude={"reference"}), has_reference=replay.reference is not None)


def _order(
    asked: PackageQuestion, package: Package, beside: Package, subject: Subject, test: str, occasion: str
) -> Order:
    """`package` is that of the subject's artifact, and `beside` the one that was asked about."""
    artifact, wanted = subject.prebuilt, subject.installation or Installation()
    assert artifact
    pins = [f"{name}=={version}" for name, version in wanted.packages]
    requirements = [*beside.requirements, *(pins if wanted.whole else ())]
    if re.search(r"\bpy\.?test\b", test):
        requirements.append("pytest")
    nightlies: list[str] = []
    if artifact.is_on_index:
        extras = asked.extras if artifact.package == asked.name and not asked.ends else _extras(asked, package)
        requirements.append(f"{artifact.package}[{','.join(extras)}]=={artifact.version}")
        if artifact.kind == "nightly":
            # A nightly's extra accepts a release's plugin, which is where XLA's GPU compiler is.
            nightlies = [*package.companions, *(package.plugins[each] for each in extras if each in package.plugins)]
            requirements += (f"{name}=={artifact.version}" for name in nightlies)
    day = artifact.date and (date.fromisoformat(artifact.date) + timedelta(_UPLOAD_DAYS)).isoformat()
    has_nightlies = artifact.kind == "nightly" or any(".dev" in version for _, version in wanted.packages)
    return Order(
        package=artifact.package,
        requirements=(*requirements, *(asked.project.requirements if asked.project else ())),
        pins=tuple(pins),
        python=wanted.python,
        lowest_python=artifact.lowest_python,
        before=wanted.before or (None if wanted.packages else day),
        exact_day=bool(wanted.before),
        undated=(artifact.package, *nightlies) if artifact.kind == "nightly" else (),
        index=(package.nightly_index or beside.nightly_index) if has_nightlies else None,
        project_extras=asked.project.extras if asked.project else None,
        occasion=occasion,
    )


def _extras(asked: PackageQuestion, package: Package) -> tuple[str, ...]:
    """Those that bring the plugins which the bad end has."""
    has = dict(asked.ends[1].installation.packages) if asked.ends else {}
    by_plugin = {plugin: extra for extra, plugin in reversed(package.plugins.items()) if plugin in has}
    return tuple(by_plugin.values()) or tuple(package.extras)


def _test_seconds(bisection: Bisection, subject: Subject, allowed: float) -> float:
    plain = (trial for trial in bisection.trials if trial.subject.prebuilt and not trial.subject.is_switched)
    runs = [run for trial in plain for run in trial.runs]
    # A run that fails may have ended early, or hung.
    seconds = [run.seconds for run in runs if not run.exit_code] or [run.seconds for run in runs]
    return min(allowed, max(_LEAST_SECONDS, _SLOWEST * max(seconds))) if subject.variables and seconds else allowed
