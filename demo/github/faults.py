"""Make the stand-in misbehave as GitHub does."""

import re
import time
from dataclasses import dataclass, field
from typing import Literal

from demo.github.exchange import Call, Refusal

Kind = Literal["server_error", "forbidden", "rate_limit", "secondary_limit", "too_many", "dropped", "taken_unanswered"]


@dataclass
class Fault:
    kind: Kind
    """`dropped` closes the connection at once; `taken_unanswered` carries the request out first."""
    method: str | None = None
    path: str = ""
    """A regular expression, searched for in the path."""
    times: int = 1
    wait: int = 1
    """The seconds that a rate limit asks for."""

    def hits(self, call: Call) -> bool:
        return self.times > 0 and self.method in (None, call.method) and re.search(self.path, call.path) is not None

    def refusal(self) -> Refusal | None:
        retry_after = {"Retry-After": str(self.wait)}
        exhausted = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + self.wait)}
        return {
            "server_error": Refusal(502, "Server Error"),
            "forbidden": Refusal(403, "Resource not accessible by integration"),
            "rate_limit": Refusal(403, "API rate limit exceeded", exhausted),
            "secondary_limit": Refusal(403, "You have exceeded a secondary rate limit", retry_after),
            "too_many": Refusal(429, "Too many requests", retry_after),
        }.get(self.kind)


@dataclass
class Quota:
    """The primary rate limit: so many calls until `reset`, announced in every reply."""

    limit: int
    used: int = 0
    reset: int = field(default_factory=lambda: int(time.time()) + 3600)

    def spend(self) -> dict[str, str]:
        """The reply's headers. Refuses a call that is over the limit."""
        if time.time() >= self.reset:
            self.used, self.reset = 0, int(time.time()) + 3600
        self.used += 1
        values = {"Limit": self.limit, "Remaining": max(self.limit - self.used, 0), "Reset": self.reset}
        headers = {f"X-RateLimit-{name}": str(value) for name, value in values.items()}
        if self.used > self.limit:
            raise Refusal(403, "API rate limit exceeded", headers)
        return headers
