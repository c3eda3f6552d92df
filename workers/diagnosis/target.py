"""Read a log that a user gave, refusing a file that describes no failure that could be hunted."""

import re
from collections.abc import Iterator
from itertools import chain

from workers.config.errors import UserError
from workers.diagnosis.fallback import complains
from workers.diagnosis.finding import Role
from workers.diagnosis.lines import LogLine, LogPage
from workers.diagnosis.model import Diagnosis, Failure
from workers.diagnosis.recognisers import RECOGNISERS
from workers.diagnosis.scanning import Scan, scan_blocks
from workers.diagnosis.selection import own_failures, select
from workers.diagnosis.signature import NO_MESSAGE

_RAW_LOG = "give the job's plain log (on GitHub, `gh run view --log-failed` prints it)"
# How a file starts, what it then is, and what to give instead.
_OTHER_FORMATS = (
    (r"PK\x03\x04", "a zip archive", "unpack it, and give the failed job's log"),
    (
        r"(?:<\?xml[^>]*>\s*)?(?:<!--.{0,500}?-->\s*){0,3}<(?i:!doctype html|html|head|body)\b",
        "a saved HTML page",
        f"such a page may hold no failure at all, as a sign-in page does not, so {_RAW_LOG}",
    ),
    (
        r"(?:<\?xml[^>]*>\s*)?(?:<!--.{0,500}?-->\s*){0,3}<testsuites?\b",
        "a JUnit XML report",
        "give the test's own output, such as Bazel's test.log",
    ),
    (r"<\?xml ", "an XML document", _RAW_LOG),
    (r'\[?\s*\{\s*"id"\s*:\s*\{', "Bazel's JSON build events", "give what Bazel printed, or its command.log"),
)
_JSON = re.compile(r'\[?\s*\{\s*".*[}\]]', re.DOTALL)
_WEB_REPLY = re.compile(
    r"^\W*(?:(?:Sign|Log) ?in\b|40[134]\W+[A-Z]|Not Found$|Access Denied|Page not found)", re.MULTILINE
)
_SENTENCE_WORDS = re.compile(
    r"\b(?:the|a|an|is|are|was|it|to|of|that|this|with|and|but|on|in|for|I|we)\b", re.IGNORECASE
)
_PERSONAL = re.compile(
    r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur|[Tt]hanks?|anyone|Hi|Hello|worked|used to|seems|yesterday|last week"
    r"|(?:[Aa]fter|[Ss]ince) (?:the )?(?:upgrad|updat|bump)\w+)\b(?!/)|\w\?$|^#{2,4} [A-Z]",
    re.MULTILINE,
)
_FAILURE_WORD = re.compile(r"(?<!\b0 )(?<!\bno )\b(?:error|fail(?:ed|ure)?|fatal|did not|non-zero)\b", re.IGNORECASE)


def _refuse_other_formats(name: str, start: str) -> None:
    for pattern, what, remedy in _OTHER_FORMATS:
        if re.match(pattern, start, re.DOTALL):
            raise UserError(f"The log {name} is {what}; {remedy}.")
    if _JSON.fullmatch(start.rstrip()):
        raise UserError(
            f"The log {name} is JSON, such as an API's reply, and no failure is read from that; {_RAW_LOG}."
        )


def _is_prose(page: LogPage) -> bool:
    """Whether this is mostly a person's sentences, with no block of output in it."""
    text = page.block[-20_000:]
    sentences = [line for line in text.split("\n") if len(_SENTENCE_WORDS.findall(line)) >= 2]
    return "```" not in text and 2 * sum(map(len, sentences)) > len(text) and bool(_PERSONAL.search(text))


def _is_output(key: Failure) -> bool:
    """Timings and arrays hold no word of complaint, but can still show a regression."""
    return key.kind == "perf" or sum(map(str.isalpha, key.error)) < len(key.error) / 4


def _without_failure(scanned: Scan, page: LogPage, key: Failure) -> str | None:
    """What the file is instead, if it shows no failure."""
    scope, tally = scanned.scope, scanned.scope.tally
    if scope.gave_up or scope.exit_code or tally.cases.failed or tally.targets.failed or scanned.found[Role.ACTION]:
        return None
    marked = any(failure.line == key.line for failure in scanned.of(*Role))
    if (own := own_failures(scanned)) and (key.kind != "infra" or len(own) > 1):
        return None
    if scope.succeeded and (key.line <= scope.succeeded or not (marked or complains(key.error) or _is_output(key))):
        return "it is the log of a run that passed"
    if marked and not _is_sentence(key):
        return None
    if _is_prose(page):
        return "it is prose, with no output of a build or a test"
    if marked:
        return None
    if len(page.block) < 5000 and _WEB_REPLY.search(page.block):
        return "it is a sign-in or error page of a web site"
    end = LogLine(page, page.numbers[-1])
    if key.message == NO_MESSAGE and not any(_FAILURE_WORD.search(line.text) for line in chain([end], end.before(20))):
        return "it shows only progress"
    return None


def _is_sentence(key: Failure) -> bool:
    """A person may write "out of memory" in passing."""
    return key.kind in ("infra", "fetch") and bool(_PERSONAL.search(key.error))


def read_user_log(name: str, blocks: Iterator[str]) -> Diagnosis:
    """Raises UserError, with the cause and the remedy, for a file that is not a failure's log."""
    first = next(blocks, "")
    _refuse_other_formats(name, first.lstrip())
    scanned = scan_blocks(chain([first], blocks), (), RECOGNISERS)
    if (page := scanned.last_page) is None:
        raise UserError(f"The log {name} is empty; give the output of the failed build or test.")
    if scanned.binary and not any(scanned.found.values()):
        raise UserError(f"The log {name} is not text; unpack it if it is an archive, and give the failed job's log.")
    diagnosis = select(scanned, None)
    if instead := _without_failure(scanned, page, diagnosis.key):
        raise UserError(
            f"The log {name} shows no failure: {instead}. Give the output of the failed build or test; "
            "if a line of this file is the failure, put `error: ` before it."
        )
    return diagnosis
