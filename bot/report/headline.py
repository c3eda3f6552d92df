"""The answer, or the state of the search, in one line."""

from collections.abc import Callable

from bot.record.bisection import Bisection
from bot.record.history import CONSUMER, XLA, Subject
from bot.record.releases import RELEASES
from bot.record.triage import Triage
from bot.record.verdict import Verdict
from bot.report.triage import as_typed, change_words
from bot.report.words import count, repository_name
from workers.git.repository import Commit


def _short(commit: Commit) -> str:
    return commit.sha[:10]


def headline(bisection: Bisection, name: Callable[[Commit], str] = _short) -> str:
    """The first line of a report. It quotes no title or log, so it needs no escaping."""
    if verdict := bisection.answer:
        return verdict_headline(verdict, name, cancelled=bisection.cancelled, fixing=bisection.request.mode == "fix")
    progress = bisection.progress
    if not bisection.trials:
        return f"Queued, in place {progress.place}" if progress.place else "Queued"
    left = f": {count(len(progress.candidates), 'commit')} left" if progress.candidates else ""
    return f"Bisecting{left}"


def verdict_headline(
    verdict: Verdict, name: Callable[[Commit], str] = _short, *, cancelled: bool = False, fixing: bool = False
) -> str:
    """A verdict in one line. `name` writes a commit, and `fixing` says that a fix was asked for."""
    commit = verdict.commit or verdict.verified
    if verdict.triage and (prebuilt := _with_no_build(verdict, verdict.triage, name)):
        return prebuilt
    named = f"{repository_name(verdict.repository)} commit {name(commit)}" if commit else ""
    good, bad = verdict.good_side, verdict.bad_side
    match verdict.kind:
        case "culprit" if verdict.repository == CONSUMER and good and bad and good.subject.xla != bad.subject.xla:
            return f"The culprit is {named}, which moves XLA's pin"
        case "culprit" if good and bad and _moves_inner_pins(verdict.repository, good.subject, bad.subject):
            return f"The culprit is {named}, with the pins that it moves"
        case "culprit" if verdict.repository == CONSUMER or (bad and verdict.repository in bad.subject.on_the_way):
            return f"XLA is not the cause: the culprit is {named}"
        case "culprit":
            return f"The {'slowdown comes from' if verdict.slowdown else 'culprit is'} {named}"
        case "fix":
            return f"Fixed by {named}" if fixing else f"The new pin is older, and loses the fix in {named}"
        case "confirmed":
            return f"Confirmed: {named} brings in the {'slowdown' if verdict.slowdown else 'failure'}"
        case "cleared" if all(side and side.failures for side in (verdict.good_side, verdict.bad_side)):
            return f"Cleared: the failure is older than {named}"
        case "cleared":
            return f"Cleared: {named} does not bring in the failure"
        case "range" if verdict.together:
            step = f"{repository_name(verdict.repository)} commit {name(verdict.together)}"
            return f"No single cause: {step} and the consumer's set-up changed together"
        case "range":
            return f"Narrowed to {count(len(verdict.candidates), 'commit')}, without proof for any one"
        case "not_reproduced":
            return "Not reproduced: the bad end does not show the failure"
        case "already_broken":
            return _already_broken(verdict, fixing)
        case "flaky":
            return "Flaky: the failure comes and goes at both ends"
        case "inconclusive" if cancelled:
            return "Cancelled"
        case "inconclusive" if verdict.cause == "commands":
            return "Cannot bisect: the commands do not use the XLA under trial"
        case "inconclusive":
            return "Cannot bisect" if verdict.setup_error else "Inconclusive: the search had to stop"


def _moves_inner_pins(repository: str, good: Subject, bad: Subject) -> bool:
    before, after = ({**side.on_the_way, XLA: side.xla, repository: None} for side in (good, bad))
    return (repository == CONSUMER or repository in bad.on_the_way) and before != after


def _with_no_build(verdict: Verdict, triage: Triage, name: Callable[[Commit], str]) -> str | None:
    """The most precise thing that the releases showed. Names and versions hold no character that needs escaping."""
    pair, went = triage.releases, "got worse" if verdict.slowdown else "broke"
    cure = f"; {as_typed(triage.switches[0])} avoids it" if triage.switches else ""
    if verdict.commit and pair and verdict.bad_side and verdict.bad_side.subject.prebuilt:
        return (
            f"The culprit is {triage.package} commit {name(verdict.commit)}, first released in {pair.bad.version}{cure}"
        )
    if verdict.repository != RELEASES:
        return None
    if triage.blamed or pair:
        changes = [change_words(each) for each in triage.blamed] or [
            f"{pair.good.name} and {pair.bad.version}" if pair else ""
        ]
        where = {"xla": ", in XLA", "jax": ", in jax's Python", None: ""}[triage.side]
        return f"It {went} between {', together with '.join(changes)}{where}{cure}"
    if verdict.kind == "already_broken":
        return f"No good {'release' if triage.failing else 'end'} was found{cure}"
    return "No single cause: several things changed together" if verdict.kind == "range" else None


def _already_broken(verdict: Verdict, fixing: bool) -> str:
    match verdict.cause:
        case "consumer":
            what = "slowdown" if verdict.slowdown else "failure"
            return f"XLA is not the cause: the {what} follows the consumer's own changes"
        case "environment":
            return "The environment changed: the last good state now fails too"
        case None if fixing:
            return f"Not fixed yet: {'the error only moved' if verdict.partial_fix else 'the newest commit fails too'}"
        case None | "commands":
            return "Already broken: the good end shows the failure too"
