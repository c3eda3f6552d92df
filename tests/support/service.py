"""The real service, with its commands at hand. It must never print a traceback."""

from contextlib import contextmanager

from demo.service import Service, until
from tests.support.cli import json_of, xla_bisect

__all__ = ["running_service", "until"]

QUICK = {"limits": {"backoff_seconds": 0.1}, "service": {"edit_seconds": 0}}


class _Service(Service):
    def cli(self, *args):
        return xla_bisect(*args, env=self.variables)

    def json(self, *args):
        return json_of(*args, env=self.variables)

    def finished(self, bisection_id):
        return until(lambda: (found := self.store.load(bisection_id)) and not found.active and found)


@contextmanager
def running_service(folder, github, repos, settings=None, **options):
    """`repos` maps names to their tables, `settings` holds the other tables, and `options` go to `Service`."""
    settings = settings or {}
    tables = {name: QUICK.get(name, {}) | settings.get(name, {}) for name in QUICK | settings}
    with _Service(folder, github, {"repos": repos} | tables, **options) as service:
        try:
            yield service
        finally:
            print(service.log.read_text())
    assert "Traceback" not in service.log.read_text()
