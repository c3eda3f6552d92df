"""Turn a request into one about a package's releases, however it came in."""

from collections.abc import Collection

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bot.record.releases import End, Installed, PackageQuestion, Project
from bot.record.request import Request
from workers.config.errors import UserError
from workers.presets.packages import package_of
from workers.presets.recipes import environment_of, preset_of, test_of, with_cuda_of


def parse_package(text: str) -> tuple[str, tuple[str, ...]]:
    """The name and the extras in `NAME` or `NAME[EXTRA,...]`."""
    try:
        parsed = Requirement(text)
    except InvalidRequirement:
        parsed = None
    if parsed is None or parsed.specifier or parsed.url or parsed.marker:
        raise UserError(f"{text!r} is no package's name; write it like jax or jax[cuda12], and the releases as ends.")
    return canonicalize_name(parsed.name), tuple(sorted(parsed.extras))


def about_package(
    request: Request,
    package: str,
    *,
    builds: bool,
    project: Project | None = None,
    ends: tuple[End, End] | None = None,
    reads_xla: bool = True,
    installed: Installed | None = None,
    installed_extras: Collection[str] = (),
) -> Request:
    """The request's `good` and `bad` become releases. With `builds`, the package's preset makes the source builds."""
    (name, extras), settings = parse_package(package) if package else ("", ()), request.settings
    known = package_of(settings, name)
    if request.mode != "culprit" or request.base or request.head or request.pr:
        raise UserError("A package is searched for what broke it between two releases; give only those ends.")
    if test_of(settings, request.test) is None or not (settings.test or request.test):
        raise UserError("A package needs a test to run in each release; give --test, such as 'python repro.py'.")
    gpus = environment_of(settings, request.environment).gpus
    extras = extras or tuple(installed_extras) or tuple((gpus and known.gpu_extras) or known.extras)
    if builds and ends:
        raise UserError("Source builds start from two releases; use `triage` to find those, and give them to `run`.")
    if builds and not (settings.build or preset_of(settings)):
        preset = known.gpu_preset if gpus or set(extras) & set(known.plugins) else known.preset
        if preset is None:
            raise UserError(f"It is not known how to build {name}; give --build, or use `xla-bisect triage`.")
        settings = settings.but(preset=preset)
    if builds:
        settings = with_cuda_of(extras, settings)
    if builds and not settings.consumer:
        if known.url is None:
            raise UserError(f"Source builds need the repository of {name}; give --consumer, or use `triage`.")
        settings = settings.but(url=known.url)
    asked = PackageQuestion(
        name=name,
        extras=extras,
        good=request.good,
        bad=request.bad,
        installed=installed,
        project=project,
        ends=ends,
        builds=builds,
        reads_xla=builds or reads_xla,
    )
    return request.but(settings=settings, package=asked, good=None, bad=None)
