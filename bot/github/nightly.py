"""Bisect each distinct failure of the nightlies once, and note when they are green again."""

import logging
import time

from github.Repository import Repository

from bot.github.context import Context
from bot.github.events import NO_NIGHTLY_EVENTS, Finished
from bot.github.jobs import FailedJob, LogReader, failed_jobs, trigger_of
from bot.github.last_pass import find_last_pass
from bot.github.publisher import Publisher
from bot.github.records import Green, Incident, LastPass, Nightlies
from bot.record.request import Origin, Request
from workers.config.model import digest
from workers.config.settings import DAY

logger = logging.getLogger(__name__)

_NEVER = (0.0, 0, 0)


def is_on_default_branch(context: Context, event: Finished) -> bool:
    """Whether the result is the nightly's own. A check or a status may be for a fork's commit, or a manual run's."""
    if event.kind == "run":
        return True
    if event.has_job_log:
        with context.account.repository(event.repo) as api:
            if trigger_of(api, event.id) in NO_NIGHTLY_EVENTS:
                return False
    consumer = context.consumer(event.repo)
    return consumer.find(event.sha) is not None and consumer.is_ancestor(event.sha, "HEAD")


def note_pass(context: Context, publisher: Publisher, event: Finished) -> None:
    """Record that a nightly passed, and update the report of each failure that no nightly shows any more."""
    nightlies = context.records.load(Nightlies, event.repo)
    if event.order < _last_pass_order(nightlies, event):
        return
    nightlies.last_pass[event.name] = LastPass(order=event.order, sha=event.sha)
    if event.order >= nightlies.last_failure.get(event.name, _NEVER):
        for incident in nightlies.incidents.values():
            if event.name in incident.red:
                incident.red.remove(event.name)
                if not incident.red:
                    incident.green = Green(event=event.identity, url=event.url, time=time.time())
    _save(context, event.repo, nightlies)
    for incident in nightlies.incidents.values():
        if incident.green and incident.green.event == event.identity:
            publisher.refresh(incident.bisection)


def note_failure(context: Context, event: Finished) -> None:
    """Record that a nightly failed, and start a bisection for each failure that has none."""
    nightlies = context.records.load(Nightlies, event.repo)
    if event.order < _last_pass_order(nightlies, event):
        return
    with context.account.repository(event.repo) as api:
        if not (jobs := failed_jobs(api, event)):
            return
        nightlies.last_failure[event.name] = max(event.order, nightlies.last_failure.get(event.name, _NEVER))
        logs = LogReader(api, context.settings.limits.log_mb, context.settings.repos[event.repo].nightly_commit_pattern)
        for failure in logs.causes(jobs):
            # Without a log, a nightly that is red already is taken to fail as before.
            if failure.target is None and any(event.name in each.red for each in nightlies.incidents.values()):
                continue
            incident = nightlies.incidents.get(failure.signature)
            if incident is None or incident.green:
                # The key names the failure and not the night, so after a crash a later night finds the same bisection.
                key = "nightly:" + digest(event.repo, failure.signature, incident and incident.bisection)
                bisection = context.requests.submit(_request(context, api, logs, event, failure, nightlies), key=key)
                logger.info("The nightly %s failed", event.name, extra={"bisection": bisection.id})
                incident = nightlies.incidents[failure.signature] = Incident(bisection=bisection.id)
            incident.red = sorted({*incident.red, event.name})
    _save(context, event.repo, nightlies)


def _request(
    context: Context, api: Repository, logs: LogReader, event: Finished, failure: FailedJob, nightlies: Nightlies
) -> Request:
    """Asks for the culprit between the nightly's last pass and this failure."""
    remembered = nightlies.last_pass.get(event.name)
    last = find_last_pass(context, api, event, remembered.sha if remembered else None)
    twin = last.job_like(failure.job) if last else None
    origin = Origin(kind="nightly", job=failure.job.name, job_url=failure.job.url)
    request = context.new_request(event.repo, origin).but(head=event.sha, base=last.sha if last else None)
    good = logs.xla_commit(twin) if twin and failure.xla_commit else None
    return request.but(target=logs.contrasted(failure.target, twin), bad=failure.xla_commit, good=good)


def _last_pass_order(nightlies: Nightlies, event: Finished) -> tuple[float, int, int]:
    last = nightlies.last_pass.get(event.name)
    return last.order if last else _NEVER


def _save(context: Context, repo: str, nightlies: Nightlies) -> None:
    oldest = time.time() - context.settings.service.record_days * DAY
    kept = {name: each for name, each in nightlies.incidents.items() if not each.green or each.green.time > oldest}
    context.records.save(nightlies.but(incidents=kept), repo)
