"""Bring GitHub up to date with a bisection: one comment, edited in place."""

import logging
import time

from github.Repository import Repository

from bot.github.check_run import keep_check_run
from bot.github.client import RefusedError
from bot.github.comments import keep_comment, remove_copies
from bot.github.context import PATIENCE_SECONDS, Context
from bot.github.lock import BusyError
from bot.github.nightly_report import choose_thread, green_line
from bot.github.records import Publication
from bot.record.bisection import Bisection
from bot.report.comment import render_comment
from bot.report.links import page_links
from workers.config.errors import UserError, wait_asked
from workers.config.model import digest
from workers.queue.connection import OUTAGES

logger = logging.getLogger(__name__)


class Publisher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._links = page_links(context.settings, context.variables)
        self._throttled: dict[str, tuple[str, float]] = {}
        """By bisection, the revision whose edit is put off, and until when. It saves reading the record each tick."""

    def flush(self) -> None:
        """Publish whatever is throttled, has failed, or lost its job, if its time has come."""
        unpublished = self._context.store.unpublished()
        self._throttled = {name: wait for name, wait in self._throttled.items() if name in unpublished}
        for bisection_id, revision in unpublished.items():
            seen, until = self._throttled.get(bisection_id, (None, 0))
            if seen != revision or until <= time.time():
                self._publish(bisection_id, revision)

    def publish(self, bisection_id: str) -> None:
        """Update the bisection's comment if it is out of date, and its next edit is due."""
        if (revision := self._context.store.unpublished().get(bisection_id)) is not None:
            self._publish(bisection_id, revision)

    def refresh(self, bisection_id: str) -> str | None:
        """Write the comment now, whatever GitHub is believed to show. Returns its address; raises on a fault."""
        with self._context.lock(f"publish:{bisection_id}"):
            publication = self._context.records.load(Publication, bisection_id)
            bisection = self._context.store.find(bisection_id)
            if bisection and (repo := self._destination(bisection, publication)):
                publication.shown = ""
                self._write(repo, bisection, publication)
            return publication.comment_url

    def _publish(self, bisection_id: str, revision: str) -> None:
        """Try to update the comment.

        The caller reads `revision` before the record is read here, so a change in between is still left to publish.
        """
        try:
            with self._context.lock(f"publish:{bisection_id}"):
                wait_until = self._attempt(bisection_id)
        except BusyError:
            return
        except UserError as error:
            logger.error("Cannot publish: %s", error, extra={"bisection": bisection_id})
            wait_until = time.time() + self._context.backoff(100)
        if wait_until is None:
            self._context.store.mark_published(bisection_id, revision)
        else:
            self._throttled[bisection_id] = revision, wait_until

    def _attempt(self, bisection_id: str) -> float | None:
        """Write the comment if that is due. Returns when to come back, or None if nothing is left to do."""
        publication = self._context.records.load(Publication, bisection_id)
        bisection = self._context.store.find(bisection_id)
        if bisection is None or (repo := self._destination(bisection, publication)) is None:
            return None
        due = publication.retry_at
        if _milestone(bisection) == publication.milestone and bisection.verdict is None:
            due = max(due, publication.edited + self._context.settings.service.edit_seconds)
        if due > time.time():
            return due
        try:
            self._write(repo, bisection, publication)
        except (*OUTAGES, BusyError):
            raise
        except Exception as error:
            return self._failed(bisection_id, publication, error)
        return None

    def _destination(self, bisection: Bisection, publication: Publication) -> str | None:
        """The repository to comment in, or None while there is nothing to say."""
        has_report = bisection.request.is_nightly and bisection.state == "finished"
        wanted = bisection.request.origin.thread or publication.thread or has_report
        return bisection.request.repo if wanted and self._context.account.can_write else None

    def _write(self, repo: str, bisection: Bisection, publication: Publication) -> None:
        body = render_comment(bisection, self._links)
        if bisection.request.is_nightly and (green := green_line(self._context, repo, bisection)):
            body = f"{green}\n\n{body}"
        if digest(body) != publication.shown:
            with self._context.account.repository(repo) as api:
                self._write_comment(api, repo, bisection, publication, body)
                if self._context.account.is_app and bisection.request.pr and (head := bisection.request.head):
                    publication.check_run = keep_check_run(api, bisection, head, body, publication.check_run)
            publication.shown, publication.edited = digest(body), time.time()
        publication.milestone = _milestone(bisection)
        publication.failures, publication.failing_since, publication.retry_at = 0, None, 0
        self._context.records.save(publication, bisection.id)

    def _write_comment(
        self, api: Repository, repo: str, bisection: Bisection, publication: Publication, body: str
    ) -> None:
        thread = publication.thread or bisection.request.origin.thread
        if thread is None:
            thread = publication.thread = choose_thread(self._context, api, repo, bisection)
            self._context.records.save(publication, bisection.id)
        account, issue = self._context.account, api.get_issue(thread)
        comment = keep_comment(account, issue, bisection.id, body, publication.comment)
        publication.comment, publication.comment_url = comment.id, comment.html_url
        if bisection.verdict:
            remove_copies(account, issue, bisection.id, comment.id)

    def _failed(self, bisection_id: str, publication: Publication, error: Exception) -> float | None:
        now, extra = time.time(), {"bisection": bisection_id}
        publication.failing_since = publication.failing_since or now
        lasting = isinstance(error, RefusedError) and not error.denied
        if lasting or now - publication.failing_since > PATIENCE_SECONDS:
            logger.error("Gave up on the comment: %s", error, extra=extra)
            return None
        logger.warning("The comment must wait: %s", error, exc_info=not isinstance(error, UserError), extra=extra)
        # The edit may have been taken, so what GitHub shows is no longer known.
        publication.shown = ""
        publication.failures += 1
        limits = self._context.settings.limits
        pause = limits.retry_pause(publication.failures, patient=True, asked=wait_asked(error))
        publication.retry_at = now + (pause or 0)
        self._context.records.save(publication, bisection_id)
        return publication.retry_at


def _milestone(bisection: Bisection) -> str:
    """A value that changes with the first suspects and with a retry. Such an edit does not wait for `edit_seconds`."""
    has_suspects = any(line.ranking and line.ranking.suspects for line in bisection.history.lines.values())
    return f"{len(bisection.earlier_rounds)}:{has_suspects}"
