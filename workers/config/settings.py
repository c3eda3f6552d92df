"""The schema of the config file. docs/configuration.md describes every key."""

import math
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from workers.config.model import Model, added
from workers.config.variables import SECRETS

DEFAULT_UPSTREAM = "https://github.com/openxla/xla"
DEFAULT_IMAGE = "xla-bisect-builder"
DEFAULT_ENVIRONMENT = "default"
DEFAULT_KEPT_MB, MOST_KEPT_MB = 32, 256
DAY = 24 * 3600
_LONGEST_PAUSE_SECONDS = 300
_UNLIMITED = 1e7


def _one_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"is not a regular expression ({error}); correct it") from None
    if groups != 1:
        raise ValueError("needs exactly one group; put parentheses around the value to read")
    return pattern


def is_remote(address: str) -> bool:
    """Git's own rule: a colon comes before the first slash."""
    return ":" in address.partition("/")[0]


def is_image_file(image: str) -> bool:
    """Whether an image is named by its path, and not by its name in a registry."""
    return image.startswith(("/", ".", "~")) or image.endswith((".sif", ".sqsh", ".squashfs"))


def _address(address: str) -> str:
    if not address or address.startswith("-"):
        raise ValueError("is not a URL or a path; give one")
    parts = urlsplit(address)
    if parts.password or (parts.username and parts.scheme.startswith("http")):
        raise ValueError("holds a credential, which would be stored; remove it and set XLA_BISECT_FETCH_TOKEN")
    return address


def _project_on_the_way(project: str) -> str:
    if (name := project.rpartition("/")[2]) in ("xla", "consumer", "releases", "verify", ".", ".."):
        raise ValueError(f"cannot name a project `{name}`; XLA itself is given as `upstream`")
    return project


def _capped(value: object) -> object:
    """TOML's `inf` means no limit, but JSON, Redis and timers cannot hold it."""
    return min(value, _UNLIMITED) if isinstance(value, float) else value


def _requirement(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*(\[[\w,. -]*\])? *([<>=!~]=?[\w.*+!, <>=~-]+)?", text):
        raise ValueError("is no requirement; write it like flax or 'numpy<2'")
    return text


def _mount(text: str) -> str:
    source, _, rest = text.partition(":")
    target, _, mode = rest.partition(":")
    if not source or not target.startswith("/") or mode not in ("", "ro", "rw") or "," in text:
        raise ValueError("is no mount; write it like /data:/data or /data:/data:ro, with no comma")
    if re.fullmatch(r"/*|/(tmp|cache)/*|/workspace(/.*)?", target):
        raise ValueError(f"would hide {target}, which the trial needs; mount it at another path")
    return text


def _secret(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("is no variable's name; give only the name here, and set its value where the worker runs")
    if name in SECRETS:
        raise ValueError("is one of the bot's own secrets, which no build gets; use a variable of another name")
    return name


def _srun_option(text: str) -> str:
    if not re.match(r"--[a-z]|-[A-Za-z]", text) or re.match(r"[^= ]+ ", text):
        raise ValueError("is no single option of srun; write each like --partition=gpu")
    if re.match(r"(--(output|error|input|pty|job-name|jobid|chdir|export|container-image)(=|$))|-[oeiJD]", text):
        raise ValueError("is an option that xla-bisect sets itself; remove it")
    if re.match(r"--clusters?(=|$)|-M", text):
        raise ValueError("would hide the job from squeue and scancel; set SLURM_CLUSTERS in the environment instead")
    return text


Pattern = Annotated[str, AfterValidator(_one_group)]
Address = Annotated[str, AfterValidator(_address)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
RepoName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*/[A-Za-z0-9._-]+$")]
Mount = Annotated[str, AfterValidator(_mount)]
SecretName = Annotated[str, AfterValidator(_secret)]
SrunOption = Annotated[str, AfterValidator(_srun_option)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_capped)]
Most = Annotated[int, Field(ge=1), BeforeValidator(_capped)]
Seconds = Annotated[float, Field(ge=0, le=_UNLIMITED)]
ViaName = Annotated[RepoName, AfterValidator(_project_on_the_way)]
Preset = Literal[
    "xla", "bazel-consumer", "jax", "jax-cpu", "pytorch-xla", "pytorch-xla-cuda", "pjrt-artifacts", "elixir-xla", "zml",
    "enzyme-jax", "reactant",
]  # fmt: skip
Executor = Literal["docker", "local", "slurm"]
GpuMode = Literal["auto", "runtime", "cdi", "devices"]


class Section(Model):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Environment(Section):
    """Unset keys come from the repository's own `image`, `variables`, `gpus` and `gpu_model`."""

    image: str | None = None
    variables: dict[str, str] = {}
    gpus: Count | None = None
    gpu_model: str | None = None


class PinRule(Section):
    file: str
    pattern: Pattern


class Fixup(Section):
    """A patch file that the XLA commits from `first` to `last`, both included, need in order to build."""

    patch: str
    first: str | None = None
    last: str | None = None


class DependencyRecipe(Section):
    """How to build with one of XLA's dependencies at a chosen commit, found at `$DEPENDENCY_DIR`."""

    url: Address
    build: str | None = None
    test: str | None = None
    bazel_repository: Name | None = None


class Metric(Section):
    pattern: Pattern | None = None
    key: str | None = None
    worse: Literal["higher", "lower"] = "higher"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.pattern is None) == (self.key is None):
            raise ValueError("needs either `pattern` or `key`; give exactly one")
        return self


class NamedTest(Section):
    command: str
    metric: Metric | None = None


class Package(Section):
    """How the releases of one Python package are found, installed and built."""

    url: Address | None = None
    tag: str | None = None
    """The consumer's tag of a release, with `{version}`. The usual forms are tried without it."""
    extras: list[Name] = []
    gpu_extras: list[Name] = []
    plugins: dict[Name, Name] = {}
    """For each extra that is for a GPU, the package by which an installed release is seen to have it."""
    requirements: list[Annotated[str, AfterValidator(_requirement)]] = []
    variables: dict[str, str] = {}
    gpu_variables: dict[str, str] = {}
    nightly_index: Address | None = None
    companions: list[Name] = []
    """Packages whose nightlies have the same versions, and must be installed with it."""
    images: Annotated[str, StringConstraints(pattern=r"\{date\}")] | None = None
    preset: Preset | None = None
    gpu_preset: Preset | None = None


class Slurm(Section):
    """Further options of `srun` for each step, and what runs an image on the nodes."""

    build: tuple[SrunOption, ...] = ()
    test: tuple[SrunOption, ...] = ()
    container: Literal["apptainer", "pyxis"] | None = None


class Repo(Section):
    url: Address | None = None
    upstream: Address = DEFAULT_UPSTREAM
    forks: list[Address] = []
    via: dict[ViaName, Address] = added({})
    private: bool = False
    pin: PinRule | None = None
    fixups: list[Fixup] = []

    preset: Preset | None = None
    target: str | None = None
    flags: list[str] | None = None
    configure: str | None = None
    smoke_test: bool = False
    remote_cache: Address | None = None
    build: str | None = None
    test: str | None = None
    metric: Metric | None = None
    tests: dict[Name, NamedTest] = {}
    keep_outputs: bool = False
    full_builds: bool = added(False)
    build_minutes: Positive = 240
    test_minutes: Positive = 30

    executor: Executor = "docker"
    slurm: Slurm = added(Slurm())
    image: str | None = None
    variables: dict[str, str] = {}
    gpus: Count | None = None
    gpu_model: str | None = None
    network: bool = True
    mounts: list[Mount] = added([])
    untrusted_mounts: bool = added(False)
    secrets: list[SecretName] = added([])
    environments: dict[Name, Environment] = {}
    axes: dict[Name, list[Name]] = {}
    dependencies: dict[Name, DependencyRecipe] = {}
    packages: dict[Name, Package] = added({})

    nightly: list[str] = []
    nightly_commit_pattern: Pattern | None = None
    auto_bisect: bool = False
    comment_scripts: str | None = added(None)
    check_pins: bool = added(False)

    @property
    def consumer(self) -> str | None:
        """None when XLA is built alone, as it is for XLA's own repository."""
        url, upstream = (address.rstrip("/").removesuffix(".git") for address in (self.url or "", self.upstream))
        return self.url if url != upstream else None

    @model_validator(mode="after")
    def _axes_name_environments(self) -> Self:
        for axis, names in self.axes.items():
            for name in names:
                if name != DEFAULT_ENVIRONMENT and name not in self.environments:
                    raise ValueError(f"has an axis `{axis}` with `{name}`, which is not in `environments`; define it")
        return self


class Limits(Section):
    builds: Most = 60
    test_runs: Most = 3000
    hours: Positive = 48
    daily_builds: Most = 1000
    daily_hours: Positive = 500
    toolchain_builds: Count = 8
    earlier_pins: Count = 6
    range_commits: Most = 50_000
    log_mb: Positive = 1024
    kept_mb: Annotated[float, Field(ge=0, le=MOST_KEPT_MB)] = added(DEFAULT_KEPT_MB)
    requests_per_hour: Most = 30
    wait_hours: Positive = 24
    attempts: Most = 5
    backoff_seconds: Seconds = 2

    @property
    def wait_seconds(self) -> float:
        return self.wait_hours * 3600

    def retry_pause(
        self, failures: float, *, outage: float | None = None, patient: bool = False, asked: float = 0
    ) -> float | None:
        """The retry policy: seconds to wait after so many failures in a row, or None once the attempts are used up.

        An `outage` that has lasted so many seconds uses up no attempt before `wait_hours`, and neither does a failure
        that the caller is `patient` with. The pause is never shorter than what the other side `asked` for.
        """
        if outage is not None and outage < self.wait_seconds:
            return max(asked, self.pause_in_outage(outage))
        return max(asked, self.pause_after(math.ceil(failures))) if patient or failures < self.attempts else None

    def pause_after(self, failures: int) -> float:
        """Seconds to wait after so many failures in a row."""
        return min(self.backoff_seconds * 2.0 ** min(failures - 1, 20), self._longest_pause)

    def pause_in_outage(self, lasted: float) -> float:
        """As long again as it has lasted, and never so short as to hammer a host that is struggling."""
        return min(max(lasted, self.backoff_seconds, 1), self._longest_pause)

    @property
    def _longest_pause(self) -> float:
        return max(self.backoff_seconds, _LONGEST_PAUSE_SECONDS)


class Worker(Section):
    """Read by each build worker from its own machine's config."""

    gpu_mode: GpuMode = "auto"
    driver_dir: str | None = None
    memory_gb: Positive | None = None
    cpus: Positive | None = None
    processes: Annotated[int, Field(ge=16)] = 16384
    cache_gb: Positive = 200
    state_gb: Positive | None = None


class Service(Section):
    url: str | None = None
    public_pages: bool = False
    lease_seconds: Annotated[Seconds, Field(gt=0)] = 45
    edit_seconds: Seconds = 20
    log_days: Positive = 30
    record_days: Positive = 365


class Settings(Section):
    repos: dict[RepoName, Repo] = {}
    limits: Limits = Limits()
    worker: Worker = Worker()
    service: Service = Service()

    def find_repo(self, name: str) -> tuple[str, Repo] | None:
        """The configured spelling and settings of a repository. GitHub's names ignore case."""
        return next(((known, repo) for known, repo in self.repos.items() if known.lower() == name.lower()), None)
