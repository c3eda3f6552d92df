"""The checks of `doctor` that run a real trial, so that mounts, the user, the GPU and Bazel are tried as in a build."""

from pathlib import Path
from uuid import uuid4

from bot.history.sources import Sources, is_private
from bot.record.history import History, Subject
from bot.record.request import Request
from bot.specs.recipes import recipe_for
from bot.specs.trials import via_sources
from workers.config.errors import UserError
from workers.config.settings import DEFAULT_ENVIRONMENT, Settings
from workers.config.variables import Variables
from workers.git.repository import Repository
from workers.host.gpus import describe_need, find_gpus, require_gpus
from workers.host.slot import open_slot
from workers.run.runner import TrialRun
from workers.trial import Recipe, Source, TrialResult, TrialScope, TrialSpec

_COUNT_GPUS = (
    "if command -v nvidia-smi >/dev/null; then nvidia-smi -L | grep GPU; "
    'elif [ -n "$SLURM_JOB_ID" ]; then [ -n "$CUDA_VISIBLE_DEVICES" ]; '
    "else (: < /dev/nvidiactl) && ls /dev/nvidia[0-9]*; fi"
)


def current_pin(request: Request, variables: Variables) -> tuple[TrialSpec, str]:
    """A trial of the consumer's head with its pin and patches, or else of XLA's head; and that in words."""
    history, recipe = History(), recipe_for(request, DEFAULT_ENVIRONMENT)
    sources = Sources(request, history, variables.state, lambda: _token(variables))

    def source(url: str, commit: str) -> Source:
        return Source(url=url, commit=commit, private=is_private(request, url))

    if request.consumer is None:
        head = sources.xla.resolve("HEAD")
        return _spec(source(request.settings.upstream, head), recipe), f"XLA alone, now at {head[:10]}"
    head = sources.consumer.resolve("HEAD")
    pin = sources.pin(head)
    pinned = sources.as_pinned(Subject(xla=pin.commit), head, pin)
    patches = tuple(history.patches[key] for key in pinned.all_patches)
    for url in (request.settings.upstream, *request.settings.forks):
        if commit := sources.open(url, pin.commit).find(pin.commit):
            spec = _spec(source(url, commit), recipe).but(consumer=source(request.consumer, head), patches=patches)
            spec = spec.but(via=via_sources(request, pinned))
            spec = spec.but(submodule=pin.file) if pin.format == "submodule" else spec
            return spec, f"{pin.file} pins {pin.commit[:10]}, with {len(patches)} patch files"
    raise UserError(f"{pin.file} pins {pin.commit}, which upstream lacks; correct `upstream`, or add to `forks`.")


def check_environment(recipe: Recipe, settings: Settings, variables: Variables) -> str:
    """Runs a command on an empty commit, with the GPUs that a trial would get."""
    require_gpus(find_gpus(), recipe.own_gpus, recipe.gpu_model)
    probe = recipe.but(build="true", test=_COUNT_GPUS if recipe.gpus else "true", bazel=False, metric=None)
    result = _run(_spec(_empty_commit(variables.state), probe), settings, variables)
    places = [f"in a container of {recipe.image}"] * bool(recipe.image)
    if nodes := result.nodes.test:
        places.append(f"with its build on {', '.join(result.nodes.build)} and its test on {', '.join(nodes)}")
    where = ", ".join(places) or "on this machine"
    if failed := next((step.diagnosis for step in (result.build, *result.runs) if step and step.diagnosis), None):
        remedy = "check the driver and `worker.gpu_mode`" if result.runs and recipe.gpus else "use an image with `sh`"
        raise UserError(f"A trial failed {where} ({failed.key.error}); {remedy}.")
    return f"a trial ran {where}" + (f" and saw {describe_need(recipe.gpus, recipe.gpu_model)}" if recipe.gpus else "")


def check_analysis(spec: TrialSpec, settings: Settings, variables: Variables) -> str:
    """Runs a preset as far as Bazel's analysis, which fetches everything and compiles nothing."""
    recipe = spec.recipe.but(test=None, gpus=0, gpu_model=None)
    result = _run(spec.but(recipe=recipe, scope=TrialScope(step="analysis")), settings, variables)
    at = f"at {spec.name}"
    if result.rejected:
        raise UserError(f"A patch does not apply {at} ({result.rejected.key.error}); update it in the consumer.")
    if result.build and result.build.diagnosis:
        raise UserError(
            f"The preset fails {at} ({result.build.diagnosis.key.error}); "
            "if the project's own build passes there, correct `preset`, `target`, `flags` or `image`."
        )
    return f"Bazel fetched and analysed the preset's targets {at} in {result.seconds:.0f} s"


def _spec(xla: Source, recipe: Recipe) -> TrialSpec:
    # A key of its own, or a slot that an earlier `doctor` used would skip the build.
    return TrialSpec(id="doctor", bisection="doctor", build_key=uuid4().hex, xla=xla, recipe=recipe)


def _run(spec: TrialSpec, settings: Settings, variables: Variables) -> TrialResult:
    with open_slot(variables.state, settings.worker, find_gpus(), [*settings.repos.values()]) as slot:
        result = TrialRun(spec, slot, lambda key: None, lambda: _token(variables)).run()
    if result.trouble:
        raise UserError(result.trouble.reason)
    return result


def _token(variables: Variables) -> str | None:
    return variables.fetch_token or variables.github_token


def _empty_commit(state: Path) -> Source:
    folder = state / "empty.git"
    who = {f"GIT_{role}_{part}": "xla-bisect" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    repository = Repository(folder, env=who)
    repository.create()
    return Source(url=str(folder), commit=repository.run("commit-tree", "-m", "Empty", repository.run("mktree")))
