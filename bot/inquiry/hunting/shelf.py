"""Releases as subjects and lines, and the failure as their trials are judged for it."""

from collections.abc import Mapping, Sequence
from functools import partial

from packaging.version import Version

from bot.history.catalogue import Catalogue
from bot.history.releases import list_artifacts
from bot.inquiry.case import Case
from bot.inquiry.dispatch.ask import sample
from bot.inquiry.evidence.judge import Seen, Target, judge
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.hunting.track import line_of
from bot.record.history import Subject
from bot.search.metric import BATCH
from bot.search.verdict import CLEAN_RUNS, telling_passes
from workers.trial import Artifact, Installation


def release_target(case: Case) -> Target:
    """The test is taken as steady, until any trial shows otherwise."""
    failures, steady = case.bisection.sought, not (case.ledger.flaky or case.ledger.incidents)
    target = Target(failures, has_test=True, step="test", worse=case.target().worse, reworded=True, steady=steady)
    plain = [trial for trial in case.trusted if not trial.subject.is_switched]
    return target.contrasted_in(plain) if failures else target


class Shelf(Catalogue):
    """The artifacts of one package. Each is installed with what it needed in its day, or else beside what is `held`."""

    def __init__(
        self, case: Case, name: str, *, held: Installation | None = None, ends: Mapping[str, Subject] | None = None
    ) -> None:
        """`ends` has, by version, the subjects that were tried before this package was singled out."""
        assert case.request.package
        self.case, self.held, self.asked = case, held, case.request.package
        self.target, self._ends = release_target(case), {Version(each): end for each, end in (ends or {}).items()}
        kept, read = case.history.releases, partial(list_artifacts, asked=self.asked, name=name)
        if name == self.asked.name:
            listed = case.need_field("the list of releases", kept, "artifacts", read)
        else:
            listed = case.need(f"the releases of {name}", kept.of_others, name, read)
        super().__init__(name, [*(Artifact(package=name, version=str(version)) for version in self._ends), *listed])

    def subject(self, artifact: Artifact) -> Subject:
        if artifact.kind != "image" and (end := self._ends.get(Version(artifact.version))):
            return end
        installed, beside = self.asked.installed, self.held
        if installed and not self.held and not self.asked.bad and artifact.version == installed.version:
            beside = installed.beside if artifact.is_on_index else None
        return Subject(xla="", environment=self.case.request.environment, prebuilt=artifact, installation=beside)

    def hunt(self, artifacts: Sequence[Artifact], activity: str, prior: Sequence[float] | None = None) -> Hunt:
        """The artifacts run from the good end to the bad end."""
        return Hunt(self.case, line_of([*map(self.subject, artifacts)]), activity, target=self.target, prior=prior)

    @property
    def enough_runs(self) -> int:
        """For a pass to mean something, given how often the test fails where it fails at all."""
        plain = (self.case.seen(subject, self.target) for subject in self.case.by_subject if not subject.is_switched)
        return 1 if self.target.steady else telling_passes([(it.passes, it.failures) for it in plain if it.failures])

    def run(self, subject: Subject, activity: str) -> Seen:
        """One run comes first. It may fail, or print a number which shows that the test only flakes near its limit."""
        tried = partial(sample, self.case, [subject], self.target, activity=activity)
        [seen] = tried(BATCH if self.target.worse else 1)
        return seen if seen.failures else tried(self.enough_runs)[0]

    def clean_runs(self, cured: Subject, failing: Subject) -> int:
        """A cure's passes, or 0 if it ever failed. A hang may only be rarer, so it runs as long as one failure took."""
        failure = min((run.seconds for run in self.case.runs_of(failing) if run.exit_code), default=0)
        runs = min(CLEAN_RUNS, int(failure / (min(run.seconds for run in self.case.runs_of(cured)) or 1)))
        sample(self.case, [cured], self.target, runs, "Checking that it does not only fail less often")
        seen = judge([t for t in self.case.trials if t.subject == cured and not t.distrusted], self.target)
        return 0 if seen.failures else seen.passes
