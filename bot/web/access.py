"""Who may see a page: anyone if they are public, else the holder of the token or of one bisection's signed link."""

import hmac
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from bot.report.links import link_key
from workers.config.settings import DAY, Service
from workers.config.variables import Variables

_COOKIE = "xla-bisect"
_COOKIE_SECONDS = 30 * DAY


class Gate:
    def __init__(self, service: Service, variables: Variables) -> None:
        self._public = service.public_pages
        self._https = (service.url or "").startswith("https://")
        self._link_secret = variables.webhook_secret
        self._token = token = variables.page_token
        # Derived, so that the token itself is never kept in a browser.
        self._cookie = hmac.digest(token.encode(), b"xla-bisect login", "sha256").hex() if token else None
        self.takes_logins = token is not None

    def admits_everywhere(self, request: Request) -> bool:
        """Whether the visitor may see every page."""
        return self._public or self.has_token(request)

    def has_token(self, request: Request) -> bool:
        """Whether the token or its cookie came along."""
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        in_header = scheme.lower() == "bearer" and self.is_token(credential)
        return in_header or _matches(request.cookies.get(_COOKIE, ""), self._cookie)

    def link_query(self, request: Request, bisection_id: str) -> str:
        """The signed part of the request's address, for the page's own links. Empty unless it opens this bisection."""
        key = request.query_params.get("key", "")
        expected = link_key(self._link_secret, bisection_id) if self._link_secret else None
        return urlencode({"key": key}) if _matches(key, expected) else ""

    def is_token(self, text: str) -> bool:
        """Compared in constant time."""
        return _matches(text, self._token)

    def log_in(self, request: Request, response: Response) -> None:
        """Set the cookie that stands for the token."""
        secure = self._https or request.url.scheme == "https"
        response.set_cookie(_COOKIE, self._cookie or "", _COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax")


def _matches(given: str, expected: str | None) -> bool:
    return expected is not None and hmac.compare_digest(given.encode(), expected.encode())
