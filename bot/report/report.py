"""One report, from queued through progress to the verdict."""

from bot.record.history import XLA
from bot.record.releases import RELEASES
from bot.record.verdict import Verdict
from bot.report.answer import answer
from bot.report.builds import Build, builds_of, varied_commit
from bot.report.follow_ups import follow_ups
from bot.report.headline import headline, verdict_headline
from bot.report.page import Page, paragraphs
from bot.report.reproduce import reproduce_script
from bot.report.triage import triage_report
from bot.report.words import count, duration, repository_name, scope_of, time_split, wait_sentences

_SUSPECTS_SHOWN = 3
_MOST_ROWS = 150


def report_parts(page: Page) -> list[str]:
    """Most important first, so that a report that is too long can lose its end."""
    bisection, style = page.bisection, page.style
    verdict = bisection.answer
    repository = verdict.repository if verdict else XLA
    parts = [
        style.title(headline(bisection, lambda commit: page.sha(commit.sha, repository))),
        _withdrawal(page),
        verdict and answer(page, verdict),
        _triage(page),
        verdict and _reproduction(page, verdict),
        verdict and follow_ups(page, verdict),
        None if bisection.verdict else _progress(page),
        None if verdict else _suspects(page),
        _trials(page),
    ]
    return [part for part in parts if isinstance(part, str) and part]


def _triage(page: Page) -> str | None:
    """Once source builds have begun, they have suspects of their own."""
    triage, is_proven = page.bisection.triage, page.bisection.answer and page.bisection.answer.commit
    return triage_report(page, triage, with_suspects=not (page.bisection.builds or is_proven)) if triage else None


def _withdrawal(page: Page) -> str | None:
    bisection = page.bisection
    if earlier := bisection.withdrawn:
        return f"{page.style.strong('An earlier verdict is withdrawn.')} It was: {verdict_headline(earlier)}."
    if bisection.earlier_rounds and not bisection.verdict:
        earlier = bisection.earlier_rounds[-1].verdict
        return f"Checking again, trusting no earlier trial. It was: {verdict_headline(earlier)}."
    return None


def _reproduction(page: Page, verdict: Verdict) -> str | None:
    command = reproduce_script(page.bisection, verdict)
    return command and f"To reproduce:\n\n{page.style.block(command, 'sh', 8000)}"


def range_sentence(page: Page) -> str | None:
    line = page.bisection.searched_line
    if line is None or line.commits[0] == line.commits[-1] or page.bisection.request.mode == "verify":
        return None
    tried = {trial.subject.commit_of(line.repository) for trial in page.bisection.trials}
    ends = []
    for commit, role in ((line.commits[0], "good"), (line.commits[-1], "bad")):
        unbuilt = page.bisection.verdict and commit.sha not in tried
        ends.append(f"{page.sha(commit.sha, line.repository)} ({f'given as {role}, not built' if unbuilt else role})")
    older, newer = reversed(ends) if line.newest_first else ends
    return f"{count(line.size, f'{repository_name(line.repository)} commit')}, from {older} to {newer}"


def _progress(page: Page) -> str:
    bisection, progress, style = page.bisection, page.bisection.progress, page.style
    sentences = [f"The range is {span}." if (span := range_sentence(page)) and not progress.so_far else None]
    if progress.waiting_for:
        sentences.append(style.prose(progress.waiting_for))
    elif progress.place:
        sentences.append(f"Waiting for a worker, in place {progress.place} of the queue.")
    else:
        names = [page.sha(*varied_commit(bisection, trial)) for trial in bisection.running]
        sentences.append(style.prose(progress.activity) + (f": now trying {', '.join(names[:8])}." if names else "."))
    sentences += map(style.prose, wait_sentences(bisection))
    if progress.setback:
        sentences.append(style.prose(progress.setback))
    if progress.seconds_left and not progress.waiting_for:
        sentences.append(f"About {duration(progress.seconds_left)} to go.")
    return " ".join(filter(None, sentences))


def _suspects(page: Page) -> str | None:
    line = page.bisection.searched_line
    target = page.bisection.target
    if line is None or target is None:
        return None
    possible = {
        line.change_at(position).sha for position in page.bisection.progress.candidates or range(1, line.size + 1)
    }
    suspects = [s for s in (line.ranking.suspects if line.ranking else ()) if s.reasons and s.commit in possible]
    listing = page.suspects(suspects[:_SUSPECTS_SHOWN], line.repository)
    heading = page.style.strong("Suspects from the log, all unproven")
    return paragraphs(["Looking for:", page.style.block(target.key.error, limit=1500), listing and heading, listing])


def _trials(page: Page) -> str | None:
    # Dozens of switches change nothing, and those that do are named above.
    every = builds_of(page.bisection)
    builds = [build for build in every if not build.first.subject.is_switched]
    if not builds:
        return None
    rows = [_row(page, build) for build in builds[-_MOST_ROWS:]]
    what = "Release" if all(build.first.subject.prebuilt for build in builds) else "Commit"
    header = ["Trial", what, "Result", "Scope", "Test runs", "Built with", "Time", "Error"]
    used = [index for index in range(len(header)) if any(row[index] for row in rows)]
    table = page.style.table([header[index] for index in used], [[row[index] for index in used] for row in rows])
    summary = f"All {count(len(builds), 'trial')}" if len(builds) == len(rows) else f"The last {len(rows)} trials"
    if len(builds) < len(every):
        summary += " with no switch"
    return page.style.fold(summary, table)


def _row(page: Page, build: Build) -> list[str]:
    trial, runs, trials = build.first, build.runs, page.bisection.trials
    commit, repository = varied_commit(page.bisection, trial)
    reused = trial.result is not None and trial.result.reused_from is not None
    return [
        page.trial(trial.id),
        page.sha(commit, repository),
        build.outcome + (", doubted" if any(v.doubted for v in build.visits) else " (repeat)" * trial.repeat),
        scope_of(trial) if len({bool(t.subject.prebuilt) for t in trials}) > 1 or any(t.scope for t in trials) else "",
        f"{sum(run.exit_code == 0 for run in runs)} of {len(runs)} passed" if runs else "",
        page.conditions(trial.subject) if repository in (XLA, RELEASES) else repository,
        "reused" if reused else duration(build.seconds) if trial.result else "",
        page.style.cell(build.brief_error) if build.error else "",
    ]


def totals(page: Page) -> str:
    bisection = page.bisection
    parts = [count(bisection.builds, "build"), bisection.runs and count(bisection.runs, "test run")]
    parts.append(bisection.replays and count(bisection.replays, "replay"))
    if bisection.finished:
        parts.append(duration(bisection.finished - (bisection.started or bisection.created)))
    parts.append(time_split(bisection.trials) or "")
    if bisection.verdict and (span := range_sentence(page)):
        parts.insert(0, span)
    name = page.style.link(page.style.code(bisection.id), page.links.bisection(bisection.id) if page.links else None)
    return f"Bisection {name}: {'; '.join(part for part in parts if part)}."
