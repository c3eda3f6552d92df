"""What the coordinator and the commands need of a store."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from bot.record.bisection import Bisection, State, Trial
from bot.record.verdict import Kind
from workers.config.errors import UserError
from workers.config.model import Value, Versioned
from workers.trial import TrialResult


class Summary(Versioned, Value):
    """One line of a list, stored beside the record so that listing never opens it."""

    id: str
    repo: str | None
    origin: str
    thread: int | None
    created: float
    state: State
    verdict: Kind | None
    commit: str | None
    title: str | None
    builds: int

    @classmethod
    def of(cls, bisection: Bisection) -> "Summary":
        verdict, request = bisection.verdict, bisection.request
        commit = verdict.commit if verdict else None
        return cls(
            id=bisection.id,
            repo=request.repo,
            origin=request.origin.kind,
            thread=request.origin.thread,
            created=bisection.created,
            state=bisection.state,
            verdict=verdict.kind if verdict else None,
            commit=commit.sha if commit else None,
            title=commit.title if commit else None,
            builds=bisection.builds,
        )


class Store(ABC):
    @abstractmethod
    def find(self, bisection_id: str) -> Bisection | None:
        """The record, if there is one. Raises `UnreadableRecordError` for a damaged or newer one."""

    @abstractmethod
    def save(self, bisection: Bisection) -> None:
        """Write the record. The caller must hold the bisection's lock."""

    @abstractmethod
    def lock(self, bisection_id: str) -> AbstractContextManager[object]:
        """Keep other writers of this record out."""

    @abstractmethod
    def recent(self, limit: int, offset: int = 0) -> list[Summary]:
        """Summaries of the bisections, newest first."""

    @abstractmethod
    def log(self, trial_id: str) -> str | None:
        """A trial's log, while it is kept."""

    @abstractmethod
    def remember(self, reuse_key: str, result: TrialResult | None) -> None:
        """Offer a trial's result to later bisections, or with None, withdraw the one on offer."""

    def log_of(self, trial: Trial) -> str | None:
        """A trial's log. For a reused result it is that of the original trial, while that is kept."""
        original = trial.result.reused_from if trial.result else None
        return (original and self.log(original)) or self.log(trial.id)

    def files(self, trial_id: str) -> bytes | None:
        """The zip archive of the files that a trial kept, while it is stored."""
        return None

    def stores_files(self, trial_id: str) -> bool:
        """Whether `files` would find them, without reading them."""
        return False

    def files_of(self, trial: Trial) -> bytes | None:
        """A trial's kept files. For a reused result they are those of the original trial."""
        return self.files(_maker(trial)) if trial.kept.files else None

    def has_files(self, trial: Trial) -> bool:
        """Whether `files_of` would find them."""
        return bool(trial.kept.files) and self.stores_files(_maker(trial))

    def load(self, bisection_id: str) -> Bisection:
        """Like `find`, but an unknown id is the user's error."""
        if bisection := self.find(bisection_id):
            return bisection
        raise UserError(f"There is no bisection {bisection_id!r}; `xla-bisect list` shows the ids.")


def _maker(trial: Trial) -> str:
    """The id of the trial that really ran."""
    return (trial.result and trial.result.reused_from) or trial.id
