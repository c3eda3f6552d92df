"""Templates to responses. Every value is escaped, and stripped of secrets and control characters, on its way out."""

import hashlib
import time

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from bot.report.escape import printable
from bot.report.headline import headline, verdict_headline
from bot.report.page import web_address, worth_listing
from bot.report.words import count, duration, time_split, wait_sentences

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # A signed link must not travel on to the sites that a page links to.
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "private, no-cache",
}


def render(request: Request, template: str, status: int = 200, **values: object) -> Response:
    """A template as a response, or 304 if the browser already has the same page."""
    # Relative addresses keep the pages working under any path of a proxy.
    root = "../" * (request.scope["path"].count("/") - 1) or "./"
    body = _TEMPLATES.get_template(f"{template}.html").render(values, root=root).encode()
    headers = HEADERS | {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"'}
    if status == 200 and request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return HTMLResponse(body, status, headers)


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.gmtime(seconds))


def _chance(probability: float) -> str:
    if probability >= 0.995:
        return ">99%"
    return f"{probability:.0%}" if probability >= 0.01 else "<1%"


_TEMPLATES = Environment(
    loader=PackageLoader("bot.web"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "moment": _moment,
    "duration": duration,
    "time_split": time_split,
    "wait_sentences": wait_sentences,
    "chance": _chance,
    "counted": count,
    "web_address": web_address,
    "worth_listing": worth_listing,
    "headline": headline,
    "verdict_headline": verdict_headline,
}
