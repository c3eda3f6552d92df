"""A request to the stand-in and its reply."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from demo.github.state import Json, Token


@dataclass
class Call:
    method: str
    path: str
    query: dict[str, str]
    body: Json
    authorization: str
    token: Token | None = None

    @property
    def is_fine_grained(self) -> bool:
        return "github_pat_" in self.authorization

    @property
    def user(self) -> str:
        return self.token.user if self.token else "ghost"


@dataclass(frozen=True)
class Reply:
    body: Any = None
    schema: str | None = None
    """The name, in GitHub's published description, of the body or of each of its items."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        self.reply = Reply({"message": message}, "BasicError", status, headers or {})


def page_of(call: Call, items: list[Any], url: str, largest: int) -> tuple[list[Any], dict[str, str]]:
    """The items that `call` asks for, and the header that leads to the next ones."""
    size, page = min(int(call.query.get("per_page", 30)), largest), int(call.query.get("page", 1))
    following = f"{url}{call.path}?{urlencode(call.query | {'page': page + 1})}"
    headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
    return items[(page - 1) * size : page * size], headers
