"""The receiver and the bot on a real Redis, without a coordinator: a test moves the records on itself."""

import time

from bot.github.bot import GitHubBot
from bot.github.inbox import Inbox
from bot.record.verdict import Verdict
from bot.store.redis_store import RedisStore
from tests.github.world import BAD, CULPRIT
from tests.support.service import until
from workers.config.settings import Settings
from workers.config.variables import read_variables
from workers.git.repository import Commit

NAME = "acme/plugin"


def settings_for(world, repo=None, limits=None, service=None):
    sections = {"limits": {"backoff_seconds": 0} | (limits or {}), "service": {"edit_seconds": 0} | (service or {})}
    return Settings.model_validate({"repos": {NAME: world.settings(**repo or {})}, **sections})


class Rig:
    def __init__(self, github, redis, world, settings, state, app):
        self.github, self.events, self.redis, self.world, self.settings = github, github.events, redis, world, settings
        self.variables = read_variables(github.variables(app) | {"XLA_BISECT_STATE": str(state)})
        self.repo = github.add_repo(NAME)
        self.store, self.inbox = RedisStore(redis), Inbox(redis, settings)
        self.bot = self.new_bot()

    def new_bot(self):
        return GitHubBot(self.redis, self.settings, self.variables)

    def open_pull(self, pin=BAD, **options):
        return self.repo.open_pull(self.world.base, self.world.branch(pin), **options)

    def deliver(self, *deliveries):
        for delivery in deliveries:
            assert self.github.send(delivery) == 202
        self.settle()

    def say(self, thread, text, **options):
        self.deliver(self.events.comment(thread, text, **options))

    def settle(self):
        def idle():
            self.bot.tick()
            return not len(self.inbox) and not self.store.unpublished()

        until(idle)

    def start(self):
        pull = self.open_pull()
        self.say(pull, "/bisect")
        return pull, self.only()

    def bisections(self):
        return [self.store.find(summary.id) for summary in reversed(self.store.recent(100))]

    def only(self):
        [bisection] = self.bisections()
        return bisection

    def change(self, bisection, **fields):
        self.store.save(self.store.find(bisection.id).model_copy(update=fields))

    def finish(self, bisection, **fields):
        commit = Commit(sha=self.world.xla[CULPRIT], title="Change 3")
        self.change(bisection, verdict=Verdict(**{"kind": "culprit", "commit": commit} | fields), finished=time.time())

    def calls(self, method, ending=""):
        return [call for call, _ in self.github.exchanges if call.method == method and call.path.endswith(ending)]
