"""Answer a `/bisect` comment. Every step can be repeated, since a crash makes the event come again."""

import logging
import re

from github.Repository import Repository

from bot.github import replies
from bot.github.client import RefusedError, unless_refused
from bot.github.commands import Command, MistakeError, parse_command
from bot.github.comments import keep_comment
from bot.github.context import Context
from bot.github.events import Commented
from bot.github.jobs import FailedJob
from bot.github.named_job import named_failure
from bot.github.publisher import Publisher
from bot.github.pull_request import find_failure, for_job, for_pull
from bot.github.quota import spend, turn_away, was_turned_away
from bot.github.records import Ask, Conversation
from bot.github.scripts import with_script
from bot.record.bisection import Bisection
from bot.record.request import Origin, Request
from bot.report.headline import headline
from bot.report.private_names import without_local_paths
from workers.config.errors import UnavailableError, UserError
from workers.identity import question_key

logger = logging.getLogger(__name__)

_WRITERS = ("admin", "write")


def answer(context: Context, publisher: Publisher, event: Commented) -> None:
    """Check the author's quota and permission, then carry out the command or reply why not."""
    command = _read(context, event)
    # `cancel` saves machines, so it costs no quota, unless its author was just refused for lack of permission.
    is_free = command == Command(action="cancel") and not was_turned_away(context, event)
    quota = "granted" if is_free else spend(context, event)
    if quota == "told":
        return
    with context.account.repository(event.repo) as api:
        turn = _Turn(context, publisher, api, event)
        if quota == "refused":
            turn.reply(replies.too_many(event.user, context.settings.limits.requests_per_hour))
        elif api.get_collaborator_permission(event.user) not in _WRITERS:
            turn_away(context, event)
            turn.reply(replies.not_allowed(event.user), key=f"not-allowed:{event.user}")
        elif isinstance(command, MistakeError):
            turn.reply(str(command))
        else:
            turn.obey(command)


def _read(context: Context, event: Commented) -> Command | MistakeError:
    try:
        return parse_command(event.text, context.settings.repos[event.repo])
    except MistakeError as mistake:
        return mistake


class _Turn:
    """The handling of one comment."""

    def __init__(self, context: Context, publisher: Publisher, api: Repository, event: Commented) -> None:
        self._context = context
        self._publisher = publisher
        self._api = api
        self._event = event
        self._thread = api.get_issue(event.thread)
        self._conversation = context.records.load(Conversation, event.repo, event.thread)

    def reply(self, text: str, key: str | None = None) -> None:
        public = without_local_paths(text)
        keep_comment(self._context.account, self._thread, key or f"reply:{self._event.comment}", public)

    def obey(self, command: Command) -> None:
        with unless_refused():
            self._thread.get_comment(self._event.comment).create_reaction("eyes")
        try:
            match command.action:
                case "start":
                    self._start(command)
                case "status":
                    self._status()
                case "cancel":
                    self._cancel()
                case "resume":
                    self._resume()
                case "retry":
                    self._retry()
                case "help":
                    self.reply(replies.help_text(self._context.settings.repos[self._event.repo]))
        except (UnavailableError, RefusedError):
            raise
        except MistakeError as mistake:
            self.reply(str(mistake))
        except UserError as error:
            self.reply(replies.could_not(str(error)))

    def _start(self, command: Command) -> None:
        """Start a bisection or join a running one, unless this comment was handled or a later one cancelled it."""
        event = self._event
        handled = any(ask.comment == event.comment for ask in self._conversation.asks.values())
        if handled or event.comment < self._conversation.last_cancel:
            return
        if scripted := with_script(self._request(command), event.body):
            self._start_scripted(scripted)
            return
        pull, log_mb = self._api.get_pull(event.thread) if event.is_pull else None, self._context.settings.limits.log_mb
        failure = named_failure(self._api, pull, command.job, log_mb) if command.job else None
        running = self._context.running_on(event.repo, event.thread)
        if joined := next((bisection for bisection in running if _answers(bisection, command, failure)), None):
            self._remember(joined, self._conversation.asks.get(joined.id, Ask(was_open=event.was_open)))
        elif pull is None and command.mode == "culprit" and command.good is None:
            self.reply(replies.NEEDS_RANGE)
        elif pull is None:
            request = self._request(command)
            self._submit(for_job(request, failure) if failure else request, Ask())
        elif pull.state == "closed" and event.was_open:
            self.reply(replies.CLOSED_MEANWHILE)
        else:
            request = for_pull(self._request(command), pull, failure or find_failure(self._api, pull, log_mb))
            self._submit(request, Ask(head=pull.head.sha, was_open=pull.state == "open"))

    def _start_scripted(self, request: Request) -> None:
        """It is about releases, so what happens to a pull request does not bear on it."""
        running = self._context.running_on(self._event.repo, self._event.thread)
        if joined := next((each for each in running if question_key(each.request) == question_key(request)), None):
            self._remember(joined, Ask())
        else:
            self._submit(request, Ask())

    def _submit(self, request: Request, ask: Ask) -> None:
        """The same question as a cancelled one goes on with its builds."""
        for earlier in self._context.bisections_on(self._event.repo, self._event.thread):
            if earlier.cancelled and question_key(earlier.request) == question_key(request) and self._holds(earlier):
                self._remember(self._context.requests.resume(earlier.id), ask)
                return
        self._remember(self._context.requests.submit(request, key=self._event.identity), ask)

    def _holds(self, earlier: Bisection) -> bool:
        """Whether its question still means the same commits. XLA's branches and tags are taken to have moved."""
        request, ends = earlier.request, earlier.history.ends
        typed = (request.good or ("HEAD" if request.mode == "fix" else ""), request.bad, request.revision)
        if not all(re.fullmatch("[0-9a-f]+", name) for name in typed if name):
            return False
        on_default_branch = ends.head if ends and not request.head else None
        return not on_default_branch or self._context.consumer(self._event.repo).find("HEAD") == on_default_branch

    def _request(self, command: Command) -> Request:
        origin = Origin(kind="comment", thread=self._event.thread, user=self._event.user)
        return self._context.new_request(self._event.repo, origin).but(**command.question)

    def _remember(self, bisection: Bisection, ask: Ask) -> None:
        logger.info("%s asked in %s", self._event.user, self._event.identity, extra={"bisection": bisection.id})
        self._conversation.asks[bisection.id] = ask.but(comment=max(ask.comment, self._event.comment))
        self._save()

    def _status(self) -> None:
        bisections = self._context.bisections_on(self._event.repo, self._event.thread)
        shown = [bisection for bisection in bisections if bisection.verdict is None] or bisections[:1]
        lines = [(headline(bisection), self._publisher.refresh(bisection.id)) for bisection in shown]
        self.reply(replies.status(lines) if lines else replies.NOTHING_YET)

    def _cancel(self) -> None:
        """Cancel what was asked for before this comment. Comment ids give the order, as deliveries may not."""
        event, conversation = self._event, self._conversation
        running = self._context.running_on(event.repo, event.thread)
        if not running and event.comment > conversation.last_cancel:
            self.reply(replies.NOTHING_RUNNING)
        conversation.last_cancel = max(conversation.last_cancel, event.comment)
        self._save()
        for bisection in running:
            if conversation.asks.get(bisection.id, Ask()).comment < event.comment:
                self._context.requests.cancel(bisection.id, replies.cancelled_by(event.user))

    def _resume(self) -> None:
        """Go on with the latest bisection that was cancelled, unless a later comment cancelled it again."""
        event, asks = self._event, self._conversation.asks
        if event.comment < self._conversation.last_cancel or any(ask.comment == event.comment for ask in asks.values()):
            return
        bisections = self._context.bisections_on(event.repo, event.thread)
        if cancelled := next((bisection for bisection in bisections if bisection.cancelled), None):
            self._context.requests.resume(cancelled.id)
            self._remember(cancelled, asks.get(cancelled.id, Ask()).but(was_open=event.was_open))
        elif not any(bisection.verdict is None for bisection in bisections):
            self.reply(replies.NOT_CANCELLED if bisections else replies.NOTHING_YET)

    def _retry(self) -> None:
        """Run the latest bisection again. The round is stored first, so a repeated event retries only once."""
        event, conversation = self._event, self._conversation
        bisection = next(iter(self._context.bisections_on(event.repo, event.thread)), None)
        if bisection is None:
            self.reply(replies.NOTHING_YET)
            return
        rounds = len(bisection.earlier_rounds)
        if conversation.retries.setdefault(event.comment, rounds) < rounds or event.comment < conversation.last_cancel:
            return
        if bisection.verdict is None:
            self.reply(replies.STILL_RUNNING)
            return
        ask = conversation.asks.get(bisection.id, Ask())
        self._remember(bisection, ask.but(was_open=event.was_open))
        self._context.requests.retry(bisection.id)

    def _save(self) -> None:
        self._context.records.save(self._conversation, self._event.repo, self._event.thread)


def _answers(bisection: Bisection, command: Command, failure: FailedJob | None) -> bool:
    """Whether the bisection already answers the command. For a bare `/bisect`, any search for the culprit does."""
    if failure and failure.job.name != bisection.request.origin.job:
        return False
    if command == Command():
        return bisection.request.mode == "culprit" and not bisection.request.package
    return command.question == bisection.request.model_dump(include=set(command.question))
