"""What was asked, and by whom."""

from typing import Literal

from bot.record.releases import PackageQuestion
from workers.config.model import Value, added
from workers.config.settings import DEFAULT_ENVIRONMENT, Limits, Repo
from workers.diagnosis.model import Diagnosis
from workers.trial import TRUSTED, Attachment

Mode = Literal["culprit", "fix", "verify"]
# The settings that a flag of `run` can give.
FLAG_SETTINGS = ("image", "gpus", "build", "test", "metric", "mounts")


class Origin(Value):
    kind: Literal["run", "submit", "comment", "auto", "nightly"] = "run"
    thread: int | None = None
    """The PR or issue that gets the comment."""
    user: str | None = None
    job: str | None = None
    """The name of the failed CI job, and below, its address."""
    job_url: str | None = None
    config: str | None = added(None)
    """For `run`, the absolute path of the file that the settings came from, and below, those that flags replaced."""
    replaced: tuple[str, ...] = added(())


class Question(Value):
    """What a person chooses, with a comment's words or a command's flags. Revisions are as they were typed."""

    mode: Mode = "culprit"
    good: str | None = None
    bad: str | None = None
    revision: str | None = None
    """The commit to verify."""
    environment: str = DEFAULT_ENVIRONMENT
    test: str | None = None
    """One of the settings' named tests."""
    dependency: str | None = None
    """Search this dependency of XLA for the fix."""
    all_breaks: bool = False
    workaround: bool = False


class Request(Question):
    """A question, with all that the bot needs to answer it.

    The XLA range is `good` and `bad` where given, and otherwise the pins of the consumer's `base` and `head`.
    """

    repo: str | None = None
    settings: Repo
    """The operator's settings at the time, so that a config change cannot mix conditions within a bisection."""
    limits: Limits = Limits()
    origin: Origin = Origin()
    pr: int | None = None
    base: str | None = None
    """The PR's base, whose merge base with `head` is used, or the commit of a nightly's last passing run."""
    head: str | None = None
    target: Diagnosis | None = None
    trust: str = TRUSTED
    merge: str | None = added(None)
    """GitHub's merge of `head` into the PR's base, which is what its workflows test."""
    package: PackageQuestion | None = added(None)
    """With one, the search starts among its releases, which then give the range."""
    files: tuple[Attachment, ...] = added(())
    fail_on: str | None = added(None)
    """A test run fails if a line of its output holds this pattern."""
    same_output: bool = added(False)
    """A test run fails if its standard output differs from the good end's."""
    hints: tuple[str, ...] = added(())

    @property
    def consumer(self) -> str | None:
        return self.settings.consumer

    @property
    def is_nightly(self) -> bool:
        return self.origin.kind == "nightly"

    @property
    def reports_to_github(self) -> bool:
        return self.origin.thread is not None or self.is_nightly

    @property
    def waits_out_outages(self) -> bool:
        """Not where a person is at the terminal: in `run`, or until `submit` has looked its PR up."""
        return self.origin.kind != "run" and not (self.pr and not self.head)
