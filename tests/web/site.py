"""The web application on a real port and a real Redis, without workers."""

import gzip
from contextlib import contextmanager

import requests

from bot.report.links import Links
from bot.store.redis_store import RedisStore
from bot.web.app import create_app
from tests.support.served import served
from workers.config.settings import Service, Settings
from workers.config.variables import read_variables
from workers.queue.channel import WorkerEnd
from workers.queue.connection import connect

TOKEN, SECRET = "the-page-token", "the-webhook-secret"
SECRETS = {"XLA_BISECT_PAGE_TOKEN": TOKEN, "XLA_BISECT_WEBHOOK_SECRET": SECRET}
WITH_TOKEN = {"Authorization": f"Bearer {TOKEN}"}


class Site:
    def __init__(self, url, redis):
        self.url = url
        self.store = RedisStore(redis)
        self.worker = WorkerEnd(redis, Service(lease_seconds=600))
        self.links = Links(url, SECRET)

    def get(self, path, headers=WITH_TOKEN):
        return requests.get(self.url + path.removeprefix(self.url), headers=headers, timeout=60)

    def put_log(self, trial_id, text):
        self.worker.put_log(trial_id, gzip.compress(text.encode()))


@contextmanager
def serving(redis_url, variables=SECRETS, **service):
    app = create_app(redis_url, Settings(service=Service(**service)), read_variables(variables))
    with served(app) as address, connect(redis_url) as redis:
        yield Site(address, redis)
