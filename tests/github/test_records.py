import json

import pytest

from bot.github.events import Envelope
from bot.github.records import Conversation, Nightlies, NightlyReports, Publication
from bot.store.format import parse_record

SHA, ORDER = "a" * 40, [1700000000.0, 9, 1]
COMMENT = {"kind": "comment", "thread": 1, "is_pull": True, "was_open": True, "comment": 7, "user": "x", "text": "fix"}
PUSH = {"kind": "pull", "thread": 1, "change": f"synchronize:{SHA}"}
RUN = {"kind": "run", "id": 9, "attempt": 2, "name": "nightly.yml", "sha": SHA, "passed": False, "started": 1.5}
RUN |= {"url": None, "branch": "main", "scheduled": True, "has_job_log": False, "output": "", "nightly": True}
SHOWN = {"thread": 1, "comment": 8, "comment_url": "u", "check_run": 3, "shown": "d", "milestone": "0:True"}
INCIDENT = {"bisection": "b", "red": [], "green": {"event": "run:9", "url": None, "time": 2.5}}
PASSES = {"nightly.yml": {"order": ORDER, "sha": SHA}}
ASK = {"comment": 7, "head": SHA, "was_open": True}
FORMAT_1 = [
    *((Envelope, {"received": 1.5, "event": {"repo": "acme/plugin", **event}}) for event in (COMMENT, PUSH, RUN)),
    (Conversation, {"asks": {"b": ASK}, "last_cancel": 6, "retries": {"9": 0}}),
    (Publication, SHOWN | {"edited": 1.5, "failures": 1, "failing_since": 2.5, "retry_at": 3.5}),
    (Nightlies, {"incidents": {"s": INCIDENT}, "last_pass": PASSES, "last_failure": {"nightly.yml": ORDER}}),
    (NightlyReports, {"bisections": ["b"]}),
]


@pytest.mark.parametrize(("model", "fields"), FORMAT_1)
def test_a_record_of_format_1_opens_whole(model, fields):
    stored = {"format": 1, **fields}
    assert parse_record(model, json.dumps(stored), "It").model_dump(mode="json", exclude_unset=True) == stored


def test_an_event_of_a_newer_format_stays_in_the_inbox_and_holds_up_no_other(rig):
    for pull in (rig.open_pull(), rig.open_pull()):
        rig.github.send(rig.events.comment(pull, "/bisect"))
    newer, _ = rig.inbox.due(2)
    rig.redis.hset("xla-bisect:github:inbox:events", newer, '{"format": 2}')
    rig.bot.receive()
    assert (rig.only().request.pr, len(rig.inbox)) == (2, 1)
    assert rig.redis.hget("xla-bisect:github:inbox:events", newer) == b'{"format": 2}'
