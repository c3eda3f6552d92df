"""Trials as people count them: a build, with the reruns of its test folded in."""

import re
from dataclasses import dataclass

from bot.record.bisection import Bisection, Trial, TrialOutcome
from bot.record.history import CONSUMER, XLA
from bot.record.releases import RELEASES
from workers.trial import Nodes, StepResult

# What pushes a message out of sight: the way to a checkout, and the folders of a long path or of a long `FILE:LINE`.
_FOLDERS = re.compile(
    r"(?<![\w/:@.+~-])(?:/(?!/)[^:'\"]*?/slots/\d+/workspaces/[^\s:'\"]*/"
    r"|/(?!/)[^\s:'\"]{20,}/|\w[^\s:'\"]{20,}/(?=[\w.+-]+:\d))"
)


@dataclass
class Build:
    """A build and the later trials that only ran its test again."""

    visits: list[Trial]

    @property
    def first(self) -> Trial:
        return self.visits[0]

    @property
    def runs(self) -> list[StepResult]:
        return [run for visit in self.visits if visit.result for run in visit.result.runs]

    @property
    def seconds(self) -> float:
        return sum(visit.result.seconds for visit in self.visits if visit.result)

    @property
    def nodes(self) -> Nodes:
        """The nodes of a cluster that any of its trials had."""
        used = [visit.result.nodes for visit in self.visits if visit.result]
        return Nodes(
            build=tuple(dict.fromkeys(node for nodes in used for node in nodes.build)),
            test=tuple(dict.fromkeys(node for nodes in used for node in nodes.test)),
        )

    @property
    def outcome(self) -> TrialOutcome:
        """The outcome of all its trials together."""
        outcomes = {visit.outcome for visit in self.visits}
        if "flaky" in outcomes or {"passed", "failed"} <= outcomes:
            return "flaky"
        ranked: tuple[TrialOutcome, ...] = ("running", "failed", "passed", "skipped", "error")
        return next((outcome for outcome in ranked if outcome in outcomes), "cancelled")

    @property
    def error(self) -> str | None:
        """The first error or trouble that any of its trials met."""
        narrowly = "Within the test's limit, but like the bad side" if any(run.near_miss for run in self.runs) else None
        return next(filter(None, map(_error_of, self.visits)), narrowly)

    @property
    def brief_error(self) -> str:
        """For a table or a progress line: the error, with long paths cut down to the file's name."""
        return _FOLDERS.sub("", self.error or "")


def _error_of(trial: Trial) -> str | None:
    if (result := trial.result) is None:
        return None
    not_installed = trial.subject.prebuilt and not result.trouble and result.build and result.build.diagnosis
    # A near miss is given the error of another run.
    own = (step.diagnosis for _, step in trial.steps if step.diagnosis in trial.diagnoses and not step.near_miss)
    if diagnosis := next(own, None) or result.rejected or not_installed:
        return diagnosis.key.error
    trouble = result.trouble.reason if result.trouble and result.trouble.kind != "cancelled" else None
    return next((step.untested for _, step in trial.steps if step.untested), trouble)


def builds_of(bisection: Bisection) -> list[Build]:
    """The bisection's trials, grouped into builds, oldest first."""
    builds: list[Build] = []
    last_on: dict[str, Build] = {}
    for trial in bisection.trials:
        held = last_on.get(trial.slot)
        if trial.rerun and held and held.first.subject == trial.subject:
            held.visits.append(trial)
        else:
            builds.append(Build([trial]))
            last_on[trial.slot] = builds[-1]
    return builds


def trial_name(bisection: Bisection, trial: Trial) -> str:
    """What a trial is about, as plain text."""
    commit, repository = varied_commit(bisection, trial)
    return commit if repository == RELEASES else commit[:10]


def varied_commit(bisection: Bisection, trial: Trial) -> tuple[str, str]:
    """The commit that a trial is about, and its repository."""
    line, subject = bisection.history.lines.get(CONSUMER), trial.subject
    if subject.prebuilt:
        return subject.name, RELEASES
    for inner in reversed(bisection.history.lines.values()):
        at = inner.position_of(subject.commit_of(inner.repository))
        if subject.via and inner.repository != CONSUMER and at is not None and subject in inner.subjects(at):
            return inner.commits[at].sha, inner.repository
    answer = bisection.answer
    searched = (line and line.ranking) or CONSUMER in (bisection.progress.line, answer and answer.repository)
    at = line.position_of(subject.tree) if line and searched else None
    in_consumer = line and at is not None and subject in line.subjects(at)
    repository = subject.dependency or (CONSUMER if in_consumer else XLA)
    return subject.commit_of(repository) or "", repository
