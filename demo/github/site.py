"""Everything on the stand-in, and the settings by which tests make it differ."""

from dataclasses import dataclass, field

from demo.github.deliveries import Attempt
from demo.github.exchange import Call, Reply, page_of
from demo.github.shapes import Shapes
from demo.github.state import Json, Repo, Token

_EVENTS = ["issue_comment", "pull_request", "workflow_run", "check_run", "status"]
_PERMISSIONS = dict.fromkeys(("issues", "pull_requests", "checks"), "write") | dict.fromkeys(
    ("actions", "contents", "metadata", "statuses"), "read"
)


@dataclass
class Site:
    url: str
    repos: dict[str, Repo] = field(default_factory=dict)
    tokens: dict[str, Token] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    webhook_url: str = ""
    page_size: int = 100
    token_seconds: int = 3600
    events: list[str] = field(default_factory=_EVENTS.copy)
    app_permissions: dict[str, str] = field(default_factory=_PERMISSIONS.copy)

    @property
    def shapes(self) -> Shapes:
        return Shapes(self.url)

    def listing(self, call: Call, items: list[Json], schema: str, under: str | None = None) -> Reply:
        page, headers = page_of(call, items, self.url, self.page_size)
        return Reply({"total_count": len(items), under: page} if under else page, schema, headers=headers)
