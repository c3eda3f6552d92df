"""What identifies work: when a question, a build, its outputs or a result may stand in for another.

Every field counts unless it is listed here as not counting, so a forgotten one costs a rebuild and never a wrong
result. A field that format 1 lacks is left out while it is unused, which keeps the keys of format 1 valid.
"""

from workers.config.model import Model, digest
from workers.trial import TRUSTED, TrialScope, TrialSpec

# Who asked, and how much may be spent, do not change the question.
_NOT_THE_QUESTION = {"limits", "origin"}
# A trial's own names, and how it is to be carried out. What the commands see of these is counted through the commits,
# the patches' ids, the image's digest and the GPU that was really used.
_NOT_THE_RESULT = {
    "format", "id", "bisection", "build_key", "runs", "reuse", "fresh", "again", "watch", "image_digest",
    "xla", "consumer", "dependency", "submodule", "patches", "recipe", "trust",
    "via", "image_source", "on_nodes", "avoided_nodes",
}  # fmt: skip
_NOT_THE_COMMANDS = {
    "executor", "slurm", "image", "gpu_model", "bazel", "build_seconds", "test_seconds", "log_bytes", "kept_bytes",
}  # fmt: skip
# What only the test sees, and what a build may use without its outputs changing.
_NOT_THE_OUTPUTS = _NOT_THE_COMMANDS | {
    "test", "metric", "test_variables", "fail_on", "keeps_output", "survey", "gpus", "network", "keep_outputs",
    "secrets", "replay",
}  # fmt: skip
# The parts of a subject that only its test sees.
_NOT_THE_BUILD = {"variables", "surveyed"}
_FOLDER_DIGITS = 16


def question_key(request: Model) -> str:
    """Equal for two requests that ask the same, so that one can resume the other."""
    return digest(request.model_dump(mode="json", exclude=_NOT_THE_QUESTION))


def held_build_key(bisection: str, created: float, retries: int, subject: Model, scope: TrialScope | None) -> str:
    """Equal where a slot's last build can be tested again. No build outlives its bisection or a retry."""
    built = subject.model_dump(mode="json", exclude=_NOT_THE_BUILD)
    return digest(bisection, created, retries, built, *filter(None, [scope]))


def workspace_key(spec: TrialSpec) -> str:
    """Equal for trials that may share checkouts on a slot."""
    return digest(*_owner(spec))[:_FOLDER_DIGITS]


def cache_key(spec: TrialSpec, image_digest: str | None) -> str:
    """Equal for trials that may share a cache. Bazel's own keys leave out the image's compiler and headers."""
    return digest(*_owner(spec), image_digest)[:_FOLDER_DIGITS]


def outputs_key(spec: TrialSpec, image_digest: str | None) -> str:
    """Equal for trials that may build on each other's outputs. Neither the test nor the scope counts."""
    inputs = spec.recipe.model_dump(mode="json", exclude=_NOT_THE_OUTPUTS)
    if spec.prebuilt:
        # Each environment has a key of its own, and so has the project's wheel.
        inputs["build"] = "prebuilt"
    return digest(inputs.pop("build"), inputs.pop("variables"), image_digest, *filter(None, [inputs]))


def warm_key(spec: TrialSpec) -> str | None:
    """Equal for trials that may share a Bazel server. Untrusted code gets none, as it must end with each step."""
    if not spec.recipe.bazel or spec.trust != TRUSTED:
        return None
    # Whether Bazel obeys the overrides is checked once for each server, and depends on the trees that it reads.
    trees = [source and source.commit for source in (spec.consumer, *spec.via)]
    return digest(spec.bisection, workspace_key(spec), outputs_key(spec, spec.recipe.image), trees)


def result_key(spec: TrialSpec, image_digest: str, gpu_model: str | None) -> str:
    """Equal for trials that may answer for each other. The scope counts: a narrow pass answers for nothing wider."""
    commits = [source and source.commit for source in (spec.xla, spec.consumer, spec.dependency, *spec.via)]
    patches = [patch.id for patch in spec.patches]
    commands = spec.recipe.model_dump(mode="json", exclude=_NOT_THE_COMMANDS)
    rest = spec.model_dump(mode="json", exclude=_NOT_THE_RESULT)
    return digest(commits, patches, image_digest, commands, gpu_model, spec.trust, *filter(None, [rest]))


def _owner(spec: TrialSpec) -> tuple[str, str, str]:
    source = spec.consumer or spec.xla or spec.project
    return source.url if source else "prebuilt", spec.trust, spec.recipe.executor
