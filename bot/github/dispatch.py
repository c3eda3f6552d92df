"""Work through the inbox. An event that cannot be handled now waits, and holds up no other."""

import logging
import time
from contextlib import suppress

from bot.github import auto, conversation, nightly, pin_check, pull_changes
from bot.github.client import RefusedError
from bot.github.context import PATIENCE_SECONDS, Context
from bot.github.events import Commented, Envelope, Event, Finished, PullChanged
from bot.github.inbox import Inbox
from bot.github.lock import BusyError
from bot.github.publisher import Publisher
from bot.store.format import UnreadableRecordError
from workers.config.errors import UnavailableError, UserError, wait_asked
from workers.config.model import digest
from workers.queue.connection import OUTAGES
from workers.queue.jobs import enqueue

logger = logging.getLogger(__name__)

# Comments are published by the same thread, so a long inbox is taken in turns.
_TURN_SECONDS = 2
_TURN_EVENTS = 500


class Dispatcher:
    def __init__(self, context: Context, publisher: Publisher, inbox: Inbox) -> None:
        self._context = context
        self._publisher = publisher
        self._inbox = inbox

    def run(self) -> None:
        """Handle the events that are due, for a limited time; a new job takes the rest."""
        end = time.monotonic() + _TURN_SECONDS
        for identity in self._inbox.due(_TURN_EVENTS):
            if time.monotonic() > end:
                enqueue(self._context.redis, self._inbox.job)
                return
            try:
                self._take(identity)
            except UnreadableRecordError as error:
                logger.error("%s", error)
                self._inbox.postpone(identity, self._context.backoff(self._inbox.count_failure(identity)))

    def _take(self, identity: str) -> None:
        if (envelope := self._inbox.read(identity)) is None:
            return
        with suppress(BusyError), self._context.lock(_lane(envelope.event)):
            if not self._inbox.is_due(identity):
                return
            try:
                self._handle(envelope.event)
            except (*OUTAGES, BusyError, UnreadableRecordError):
                raise
            except Exception as error:
                self._failed(envelope, error)
            else:
                self._inbox.remove(identity)

    def _handle(self, event: Event) -> None:
        context = self._context
        if event.repo not in context.settings.repos:
            logger.warning("Dropped %s, whose repository has left the config", event.identity)
        elif isinstance(event, Commented):
            conversation.answer(context, self._publisher, event)
        elif isinstance(event, PullChanged) and event.kind == "pin":
            pin_check.check_pull(context, event)
        elif isinstance(event, PullChanged):
            if context.settings.repos[event.repo].check_pins and not event.change.startswith("closed:"):
                context.pin_checks.add(pin := event.but(kind="pin"), digest(pin.identity))
            pull_changes.follow(context, event)
        elif not (event.nightly and nightly.is_on_default_branch(context, event)):
            auto.bisect_failed_pulls(context, event)
        elif event.passed:
            nightly.note_pass(context, self._publisher, event)
        else:
            nightly.note_failure(context, event)

    def _failed(self, envelope: Envelope, error: Exception) -> None:
        identity, unforeseen = envelope.event.identity, not isinstance(error, UserError)
        failures = self._inbox.count_failure(identity)
        # An operator can still grant a permission, or renew a token.
        may_pass = isinstance(error, UnavailableError) or (isinstance(error, RefusedError) and error.denied)
        patient = may_pass and time.time() - envelope.received < PATIENCE_SECONDS
        pause = self._context.settings.limits.retry_pause(failures, patient=patient, asked=wait_asked(error))
        if pause is not None:
            logger.warning("%s must wait: %s", identity, error, exc_info=unforeseen)
            self._inbox.postpone(identity, pause)
        else:
            logger.error("Gave up on %s: %s", identity, error, exc_info=unforeseen)
            self._inbox.remove(identity)


def _lane(event: Event) -> str:
    """The lock under which an event is handled. Events that change the same records share one."""
    if event.kind == "pin":
        return f"pin:{event.repo}:{event.thread}"
    return f"results:{event.repo}" if isinstance(event, Finished) else f"thread:{event.repo}:{event.thread}"
