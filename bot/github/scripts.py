"""`/bisect 0.6.1..0.6.2` with a script: a search of a package's releases. The one way in for code from a comment."""

import re

from markdown_it import MarkdownIt

from bot.coordinator.package_requests import about_package, parse_package
from bot.github.commands import MistakeError
from bot.record.request import Request
from workers.presets.packages import package_of
from workers.presets.recipes import in_containers
from workers.trial import Attachment

_RELEASE_OR_DATE = re.compile(r"v?\d+(?:\.\w+)+|\d{4}-\d\d-\d\d", re.ASCII)
_LANGUAGES = ("python", "python3", "py", "")
_FILE = "repro.py"
NOT_ALLOWED = "Scripts in comments are off here; ask the bot's operator to set `comment_scripts`."
NEEDS_SCRIPT = "Releases are searched with a script; put one in a `python` code block of the same comment."


def with_script(request: Request, comment: str) -> Request | None:
    """The request as one about releases. None if its ends are no releases, but XLA's commits or tags."""
    ends, settings = (request.good or "", request.bad or ""), request.settings
    if request.mode != "culprit" or not all(map(_RELEASE_OR_DATE.fullmatch, ends)):
        return None
    script, package = _script_in(comment), settings.comment_scripts
    if script is None and package is None:
        return None
    if script is None or package is None:
        raise MistakeError(NEEDS_SCRIPT if script is None else NOT_ALLOWED)
    builds = bool(settings.consumer and (settings.preset or settings.build))
    url = settings.consumer or package_of(settings, parse_package(package)[0]).url
    # Such scripts are copied from strangers' reports, so each thread gets containers and caches of its own.
    contained = request.but(
        settings=settings.but(executor=in_containers(settings.executor), url=url, test=f"python {_FILE}", metric=None),
        test=None,
        files=(Attachment(path=_FILE, content=script.encode()),),
        trust=f"script:{request.repo}#{request.origin.thread}",
    )
    return about_package(contained, package, builds=builds)


def _script_in(comment: str) -> str | None:
    """The first code block that is marked as Python, or else the first unmarked one. None in a quote counts."""
    blocks = [token for token in MarkdownIt().parse(comment) if token.type == "fence" and token.level == 0]
    fitting = [block for block in blocks if block.info.strip().lower() in _LANGUAGES and block.content.strip()]
    return min(fitting, key=lambda block: not block.info.strip()).content if fitting else None
