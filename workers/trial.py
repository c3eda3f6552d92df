"""What a worker is asked to do, and the facts that it reports. The bot judges them."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from config.model import Value, Versioned, added, digest
from config.settings import Address, Executor, Metric
from workers.diagnosis.model import Diagnosis, Failure

Sha = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,80}$")]

TRUSTED = "trusted"
SKIP_EXIT_CODE = 125


class Patch(Value):
    name: str
    content: bytes
    tool: Literal["patch", "git", "bazel"] = "patch"
    args: tuple[str, ...] = ("-p1",)
    checkout: Literal["xla", "consumer", "dependency"] = added("xla")

    @property
    def id(self) -> str:
        return digest(self)[:12]


class Source(Value):
    url: Address
    commit: Sha
    private: bool = False


class Need(Value):
    """What a slot must have."""

    executor: Executor = "local"
    gpus: int = 0
    gpu_model: str | None = None


class Recipe(Need):
    """The commands of a trial and the environment they run in."""

    build: str | None = None
    test: str | None = None
    metric: Metric | None = None
    bazel: bool = False
    """The build is a preset's, so it leaves a report and its exit codes are Bazel's."""
    keep_outputs: bool = False
    """Files that git ignores stay in the checkouts. Only a build that knows all its inputs may rely on them."""
    image: str | None = None
    variables: dict[str, str] = {}
    network: bool = True
    build_seconds: float = 4 * 3600
    test_seconds: float = 1800
    log_bytes: int = 1 << 30


class TrialScope(Value):
    """The part of a preset's build that is enough to show one failure. A trial without a scope builds everything."""

    step: Literal["analysis", "compile", "link", "test"]
    targets: tuple[str, ...] = ()
    """Bazel's labels, as a log wrote them."""
    files: tuple[str, ...] = ()
    """The sources or outputs whose targets are meant, where a log names no label."""


def reaches_test(scope: TrialScope | None) -> bool:
    """Whether a build of this scope makes what a test needs."""
    return scope is None or scope.step == "test"


class TrialSpec(Versioned, Value):
    id: Id
    bisection: Id
    xla: Source
    consumer: Source | None = None
    dependency: Source | None = None
    patches: tuple[Patch, ...] = ()
    submodule: str | None = None
    """Where the consumer has XLA as a submodule; a link to XLA's checkout takes its place."""
    recipe: Recipe
    runs: int = 1
    """Test runs to make; 0 builds only."""
    build_key: str
    """A slot whose last build has this key goes straight to the test."""
    trust: str = TRUSTED
    """Trials share caches and stored results only within one trust level."""
    image_digest: str | None = None
    """The image that earlier trials used; preferred to whatever the tag means by now."""
    reuse: bool = False
    """A stored result of another bisection may answer this trial."""
    fresh: bool = False
    """Outputs of earlier builds must not be used."""
    watch: tuple[Failure, ...] = ()
    """Failures whose presence, and whose tests' success, must be reported however long the log is."""
    scope: TrialScope | None = added(None)
    again: bool = added(False)
    """It checks an earlier trial, so it builds even if the slot holds its build."""


class StepResult(Value):
    exit_code: int
    seconds: float
    diagnosis: Diagnosis | None = None
    """Set when the step failed."""
    value: float | None = None
    """The metric that a test run printed."""
    untested: str | None = added(None)
    """Why an exit code of 0 is no pass, such as a test that was skipped."""


class Trouble(Value):
    """Why a trial says nothing about its commit."""

    kind: Literal["infrastructure", "lost", "limit", "unfit", "setup", "cancelled"]
    """`lost`: its worker died. `limit`: it hung or printed without end. `unfit`: this slot lacks something that
    another may have. `setup`: it needs a person."""
    reason: str
    outage: bool = False
    """Nothing was built, as a host that works at other times is down."""


class TrialResult(Versioned, Value):
    rejected: Diagnosis | None = None
    """A patch did not apply, so nothing was built."""
    build: StepResult | None = None
    """None if the slot already held the build, or never got to it."""
    runs: tuple[StepResult, ...] = ()
    trouble: Trouble | None = None
    image_digest: str | None = None
    gpu_model: str | None = None
    actions: int | None = None
    """How many actions Bazel really ran."""
    seconds: float = 0
    error_line: int | None = None
    """Where the first key error is in the stored log, from 1."""
    reuse_key: str | None = None
    reused_from: str | None = None
    """The trial of another bisection that produced this result."""
    analysed: bool | None = added(None)
    """Whether Bazel's analysis passed. None if there was none."""
    widened: bool = added(False)
    """The scope's target is not part of this commit's build, so everything was built."""
    ignored_xla: bool = added(False)
    """As far as can be told, the commands never looked at the XLA under trial."""
