"""What a worker is asked to do, and the facts that it reports. The bot judges them."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, StringConstraints

from workers.config.model import Value, Versioned, added, digest
from workers.config.settings import DEFAULT_KEPT_MB, Address, Executor, Metric, Mount, SecretName, Slurm
from workers.diagnosis.model import Diagnosis, Failure

Sha = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,80}$")]

TRUSTED = "trusted"
SKIP_EXIT_CODE = 125
NO_DISK_FOR_FILES = "the disk did not take them; make room, or lower `limits.kept_mb`"


class Patch(Value):
    name: str
    content: bytes
    tool: Literal["patch", "git", "bazel", "commands"] = "patch"
    """With `commands` it is a rule's `patch_cmds`, as a list in JSON."""
    args: tuple[str, ...] = ("-p1",)
    checkout: Annotated[str, StringConstraints(pattern=r"^(xla|consumer|dependency|via/[\w.-]+)$")] = added("xla")

    @property
    def is_diff(self) -> bool:
        return self.tool != "commands"

    @property
    def id(self) -> str:
        return digest(self)[:12]


class Source(Value):
    url: Address
    commit: Sha
    private: bool = False


class ViaSource(Source):
    """A project between the consumer and XLA."""

    name: Annotated[str, StringConstraints(pattern=r"^[\w.-]*[\w-][\w.-]*$")]
    repository: Annotated[str, StringConstraints(pattern=r"^[\w.+~-]+$")]
    """Bazel's name for it."""


def _inside_folder(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or parts[0] in ("/", "//", ".git") or ".." in parts:
        raise ValueError("leaves the working folder")
    return path


class Attachment(Value):
    """A file of the user's that the test finds in its working folder."""

    path: Annotated[str, AfterValidator(_inside_folder)]
    content: bytes
    executable: bool = False


class Artifact(Value):
    """Something built by others, which a trial runs in place of a checkout: a release, a nightly or a dated image."""

    package: str
    version: str
    kind: Literal["release", "nightly", "image", "installed", "environment"] = "release"
    """An `environment` is only a name, in `version`, for an `Installation`."""
    date: str | None = None
    """The day of its upload or its build."""
    lowest_python: int = 9
    """The minor version."""

    @property
    def name(self) -> str:
        return self.version if self.kind == "environment" else f"{self.package} {self.version}"

    @property
    def is_on_index(self) -> bool:
        return self.kind in ("release", "nightly")


PackageName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,200}$")]
Version = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9.!+_-]{0,200}$")]


class Installation(Value):
    """A Python environment, as it is asked for or as it turned out."""

    python: Annotated[str, StringConstraints(pattern=r"^(3\.\d+)?$")] = ""
    """The minor version, such as `3.11`. Any will do if it is empty."""
    packages: tuple[tuple[PackageName, Version], ...] = ()
    whole: bool = False
    """All the packages are installed, and not only those that something needs."""
    before: str | None = None
    """Other packages are taken as they were before this day."""
    project: Sha | None = None
    """The project's commit, if not that of its files as they are."""
    mixed: bool = False
    """Its jax and jaxlib may be of different releases, which jax must not refuse."""
    stamp: Sha | None = None
    """The commit that the package under trial says it was built from."""

    def without(self, *names: str) -> "Installation":
        return self.but(packages=tuple(each for each in self.packages if each[0] not in names))


class Need(Value):
    """What a slot must have."""

    executor: Executor = "local"
    gpus: int = 0
    gpu_model: str | None = None

    @property
    def own_gpus(self) -> int:
        """How many GPUs the slot's own machine must have. A cluster gives its own."""
        return 0 if self.executor == "slurm" else self.gpus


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
    test_variables: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = added({})
    """Only the test sees these, so they need no other build."""
    fail_on: str | None = added(None)
    """A pattern to look for in each line of a test's output."""
    keeps_output: bool = added(False)
    survey: str | None = added(None)
    """A command that asks the build about itself. With one, XLA also dumps its passes during the test."""
    replay: str | None = added(None)
    """A command that replays the programs which the test was seen to give XLA."""
    slurm: Slurm = added(Slurm())
    mounts: tuple[Mount, ...] = added(())
    secrets: tuple[SecretName, ...] = added(())
    """The names of variables whose values the worker reads on its own machine."""
    kept_bytes: int = added(DEFAULT_KEPT_MB << 20)

    @property
    def build_is_test(self) -> bool:
        """With no test command, a build command of the user's may well run the test."""
        return not (self.test or self.bazel)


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


class Nodes(Value):
    """The nodes of a cluster for each step. Elsewhere a trial's slot says which machine it had."""

    build: tuple[str, ...] = ()
    test: tuple[str, ...] = ()


class TrialSpec(Versioned, Value):
    id: Id
    bisection: Id
    xla: Source | None
    """None if the trial runs something prebuilt; `recipe.build` then installs it."""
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
    prebuilt: Artifact | None = added(None)
    project: Source | None = added(None)
    """The user's project, of which each run of a prebuilt trial gets a fresh copy."""
    via: tuple[ViaSource, ...] = added(())
    files: tuple[Attachment, ...] = added(())
    image_source: str | None = added(None)
    """Where a worker that lacks the image with `image_digest` gets exactly that one."""
    on_nodes: Nodes = added(Nodes())
    """Where its steps should run, to compare with earlier ones. Nodes that are out of service are not waited for."""
    avoided_nodes: tuple[str, ...] = added(())
    """Nodes whose results were odd. They are used only if no others will do."""

    @property
    def name(self) -> str:
        """What is under trial, for logs."""
        return self.xla.commit[:10] if self.xla else self.prebuilt.name if self.prebuilt else ""


class Output(Value):
    """A test run's standard output."""

    digest: str
    start: str
    lines: tuple[int, ...] = added(())
    """A checksum of each of the first lines, and one of all the rest."""


class Survey(Value):
    """What a build says about itself, and what XLA did with the test's programs."""

    backend: str | None = None
    passes: tuple[str, ...] = ()
    """Those that changed a module, in the order of their first change."""
    opcodes: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    """A digest of each program that XLA was given."""
    flags: dict[str, str] = {}
    settings: dict[str, str] = {}
    """XLA's flags and jax's settings, with their defaults."""
    idle_flags: tuple[str, ...] = ()
    """Flags that are said to be deprecated, or to matter only with another that is off."""
    unread_settings: tuple[str, ...] = added(())
    """Settings that may read no variable."""
    flags_cut_short: bool = added(False)


class Reproducer(Value):
    """A small program that was seen to fail on the bad release and to pass on the reference."""

    module: str
    script: str
    inputs: str = ""
    """An npz file in base64, if seeded inputs do not show the fault."""
    instructions: int
    original_instructions: int
    opcodes: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()
    flags: str = ""
    """These two may be the user's."""
    cure: str | None = None


class Replayed(Value):
    """What replays of a test's programs showed."""

    replays: int = 0
    fault: Literal["crash", "wrong", "run", "compile", "memory"] | None = None
    cures: tuple[str, ...] = ()
    reproducer: Reproducer | None = None
    not_replayed: tuple[str, ...] = ()
    """Why some programs were left out."""


class StepResult(Value):
    exit_code: int
    seconds: float
    diagnosis: Diagnosis | None = None
    """Set when the step failed."""
    value: float | None = None
    """The metric that a test run printed."""
    untested: str | None = added(None)
    """Why an exit code of 0 is no pass, such as a test that was skipped."""
    matched: str | None = added(None)
    """The first line in which the recipe's `fail_on` was found."""
    output: Output | None = added(None)
    printed: tuple[int, ...] = added(())
    """Checksums of the lines of a step that passed, which therefore tell nothing about a failure."""
    measurements: tuple[tuple[str, float], ...] = added(())
    """The last numbers that a test run printed, each with the words before it."""
    near_miss: bool = added(False)
    """It passed, but so narrowly that the coordinator has made a failure of it."""


class Trouble(Value):
    """Why a trial says nothing about its commit."""

    kind: Literal["infrastructure", "lost", "limit", "unfit", "setup", "cancelled"]
    """`lost`: its worker died, or a cluster took its job away. `limit`: it hung or printed without end.
    `unfit`: this slot lacks something that another may have. `setup`: it needs a person."""
    reason: str
    outage: bool = False
    """Nothing was built, as a host that works at other times is down."""
    diagnosis: Diagnosis | None = added(None)
    """How the step failed, where only that suggests the machine. A commit may be the cause after all."""


class KeptFiles(Value):
    """How many of the files in `$XLA_BISECT_KEEP` are in the trial's archive. Its log says why the others are not."""

    files: int = 0
    left_out: int = 0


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
    remembered: bool = added(False)
    """The analysis failed on the files alone, and a server that stays warm holds that answer."""
    widened: bool = added(False)
    """The scope's target is not part of this commit's build, so everything was built."""
    project_arguments: tuple[str, ...] = added(())
    """Bazel's options and targets, where a preset read them from the project's tree."""
    ignored_xla: bool = added(False)
    """As far as can be told, the commands never looked at the XLA under trial."""
    survey: Survey | None = added(None)
    installed: Installation | None = added(None)
    replayed: Replayed | None = added(None)
    kept: KeptFiles = added(KeptFiles())
    image_source: str | None = added(None)
    nodes: Nodes = added(Nodes())
    """Where its steps ran. All its test runs had the same nodes."""
    gpus: tuple[str, ...] = added(())
    """The UUIDs of those that its host lent it."""
    gpu_seconds: float = added(0)
    """How long it held GPUs, times their number."""
    waited_seconds: float = added(0)
    """The wait for a GPU or in a cluster's queue, which no other count of seconds includes."""

    def without_files(self, reason: str) -> tuple["TrialResult", str]:
        """The result once its archive could not be stored, and the line that tells its log why."""
        kept = KeptFiles(left_out=self.kept.files + self.kept.left_out)
        return self.but(kept=kept), f"[the kept files are lost: {reason}]\n"
