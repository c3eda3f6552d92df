"""Build, sign and post webhook deliveries."""

import hmac
import json
import time
import uuid
from dataclasses import dataclass, field
from urllib.parse import urlencode

import requests

from demo.github.shapes import Shapes, timestamp
from demo.github.state import HOOK_ID, MAINTAINER, Check, Json, Repo, Run, Thread, new_id

NO_ANSWER = 0


@dataclass(frozen=True)
class Delivery:
    event: str
    payload: Json = field(repr=False)
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))

    def signed(self, secret: str, form: bool = False) -> tuple[bytes, dict[str, str]]:
        """The body and headers of the request."""
        text = json.dumps(self.payload)
        body = (urlencode({"payload": text}) if form else text).encode()
        return body, {
            "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.guid,
            "X-Hub-Signature-256": signature(secret, body),
        }

    def post(self, url: str, secret: str, form: bool = False) -> int:
        return self.attempt(url, secret, form).status

    def attempt(self, url: str, secret: str, form: bool = False) -> "Attempt":
        body, headers = self.signed(secret, form)
        try:
            reply = requests.post(url, data=body, headers=headers, timeout=10)
        except requests.RequestException:
            return Attempt(self, NO_ANSWER)
        return Attempt(self, reply.status_code, answer=reply.text)


def signature(secret: str, body: bytes) -> str:
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


@dataclass(frozen=True)
class Attempt:
    """One line of the deliveries API."""

    delivery: Delivery
    status: int
    id: int = field(default_factory=new_id)
    time: float = field(default_factory=time.time)
    hook: int = HOOK_ID
    answer: str = ""

    def shape(self) -> Json:
        return {
            **dict.fromkeys(("installation_id", "repository_id")),
            "id": self.id,
            "guid": self.delivery.guid,
            "delivered_at": timestamp(self.time),
            "redelivery": False,
            "duration": 0.1,
            "status": "OK" if 200 <= self.status < 300 else "failed",
            "status_code": self.status,
            "event": self.delivery.event,
            "action": self.delivery.payload.get("action"),
        }


class Events:
    """Each method makes something happen on the stand-in, and returns the delivery that GitHub would send."""

    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes

    def comment(self, thread: Thread, body: str, user: str = MAINTAINER, action: str = "created") -> Delivery:
        comment = self._shapes.comment(thread.add_comment(user, body))
        fields = {"action": action, "issue": self._shapes.issue(thread), "comment": comment}
        return self._delivery("issue_comment", thread.repo, fields, user)

    def push(self, pull: Thread, head: str) -> Delivery:
        before, pull.head = pull.head, head
        return self._pull_changed(pull, {"action": "synchronize", "before": before, "after": head})

    def opened(self, pull: Thread) -> Delivery:
        return self._pull_changed(pull, {"action": "opened"})

    def close(self, pull: Thread) -> Delivery:
        pull.state = "closed"
        return self._pull_changed(pull, {"action": "closed"})

    def run(self, run: Run) -> Delivery:
        fields = {"action": "completed", "workflow": None, "workflow_run": self._shapes.run(run)}
        return self._delivery("workflow_run", run.repo, fields)

    def check(self, check: Check, action: str = "completed") -> Delivery:
        return self._delivery("check_run", check.repo, {"action": action, "check_run": self._shapes.check(check)})

    def status(self, status: Check) -> Delivery:
        fields = {"name": status.repo.name, "branches": [], "commit": self._shapes.commit(status.repo, status.sha)}
        return self._delivery("status", status.repo, self._shapes.status(status) | fields)

    def _pull_changed(self, pull: Thread, fields: Json) -> Delivery:
        shape = self._shapes.pull(pull) | {"updated_at": timestamp(time.time())}
        return self._delivery("pull_request", pull.repo, fields | {"number": pull.number, "pull_request": shape})

    def _delivery(self, event: str, repo: Repo, fields: Json, user: str = MAINTAINER) -> Delivery:
        common = {"repository": self._shapes.repository(repo), "sender": self._shapes.user(user)}
        return Delivery(event, fields | common)
