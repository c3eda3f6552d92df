"""Turn a subject into the spec that a worker is sent."""

import shlex
from dataclasses import dataclass, field

from bot.history.sources import is_private
from bot.record.bisection import Bisection
from bot.record.history import Subject
from bot.record.request import Request
from bot.specs.recipes import recipe_of
from workers.identity import held_build_key
from workers.pins.projects import address_of
from workers.presets import bazel_test_command
from workers.presets.recipes import preset_of
from workers.run.stages import WIDENED
from workers.trial import Nodes, Source, TrialResult, TrialScope, TrialSpec, ViaSource

_MOST_WATCHED = 20


@dataclass(frozen=True)
class Order:
    """A trial that the inquiry asks for."""

    slot: str
    subject: Subject
    runs: int
    rerun: bool
    scope: TrialScope | None = None
    repeat: bool = False
    on_nodes: Nodes = field(default_factory=Nodes)
    avoided_nodes: tuple[str, ...] = ()


def build_key(bisection: Bisection, subject: Subject, scope: TrialScope | None = None) -> str:
    return held_build_key(bisection.id, bisection.created, len(bisection.earlier_rounds), subject, scope)


def spec_for(bisection: Bisection, trial_id: str, order: Order) -> TrialSpec:
    request, ends, subject, scope = bisection.request, bisection.history.ends, order.subject, order.scope
    recipe = recipe_of(bisection, subject, repeat=order.repeat)
    if scope and scope.step == "test" and (preset := preset_of(request.settings)):
        recipe = recipe.but(test=_unless_widened(bazel_test_command(preset), recipe.test))

    def source(url: str | None, commit: str | None) -> Source | None:
        return Source(url=url, commit=commit, private=is_private(request, url)) if url and commit else None

    inner = request.settings.dependencies.get(subject.dependency or "")
    results = [(trial.subject, trial.result) for trial in bisection.trials if trial.result]
    in_image = (result for tried, result in results if result.image_digest and _image_of(tried) == _image_of(subject))
    first_in_image = next(in_image, TrialResult())
    # Whether the environment changed under a nightly's last good state can only be learnt by building it anew.
    checks_environment = bool(request.is_nightly and ends and subject.xla == ends.good)
    first_visit = all((t.subject, t.scope) != (subject, scope) for t in bisection.trials if t.result)
    return TrialSpec(
        id=trial_id,
        bisection=bisection.id,
        xla=source(ends.upstream if ends else None, subject.xla),
        consumer=source(request.consumer, subject.tree),
        dependency=source(inner.url if inner else None, subject.dependency_commit),
        via=via_sources(request, subject),
        patches=tuple(bisection.history.patches[key] for key in subject.all_patches),
        submodule=ends.submodule if ends and subject.xla else None,
        recipe=recipe,
        runs=order.runs,
        build_key=build_key(bisection, subject, scope),
        trust=request.trust,
        image_digest=first_in_image.image_digest,
        image_source=first_in_image.image_source,
        reuse=first_visit
        and not (order.repeat or bisection.earlier_rounds or checks_environment or recipe.metric or recipe.keeps_output)
        and not (subject.prebuilt and recipe.build),
        fresh=checks_environment and ends is not None and subject == ends.good_subject,
        watch=bisection.target.failures[:_MOST_WATCHED] if bisection.target else (),
        scope=scope,
        prebuilt=subject.prebuilt,
        project=_project_of(request, subject),
        files=request.files,
        again=order.repeat and not order.rerun,
        on_nodes=order.on_nodes,
        avoided_nodes=order.avoided_nodes,
    )


def via_sources(request: Request, subject: Subject) -> tuple[ViaSource, ...]:
    sources = []
    for via in subject.via:
        url = address_of(via.project, request.settings.via)
        private = is_private(request, url)
        sources.append(ViaSource(url=url, commit=via.commit, private=private, name=via.name, repository=via.repository))
    return tuple(sources)


def _project_of(request: Request, subject: Subject) -> Source | None:
    project = request.package.project if request.package and subject.prebuilt else None
    commit = subject.installation and subject.installation.project
    return project.source.but(commit=commit or project.source.commit) if project else None


def _image_of(subject: Subject) -> object:
    """Equal for subjects whose trials run in the same image."""
    return subject.prebuilt if subject.prebuilt and subject.prebuilt.kind == "image" else subject.environment


def _unless_widened(probe: str, own_test: str | None) -> str:
    """The probe's test, or the project's own at a commit that lacks the probe's target."""
    fallback = f'[ ! -e "$XLA_BISECT_REPORT/{WIDENED}" ] || exec sh -c {shlex.quote(own_test)}\n' if own_test else ""
    return fallback + probe
