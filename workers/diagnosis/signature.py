"""Reduce a message to what stays the same across machines, runs and commits."""

import re
import unicodedata
import zlib
from pathlib import PurePosixPath

from workers.config.variables import redact

CUT = "…"
"""Ends a message of which the log holds only the start."""
NO_MESSAGE = "no message"
_LONGEST, _END, _LONGEST_IN_FORMAT_2 = 300, 100, 200
_COMPARED = 1000

_URL = re.compile(r"\b[a-z]{2,6}://\S+")
_LABEL_REPOSITORY = re.compile(r"@@?(?:[\w.+~-]{0,80}[+~])??([\w.-]*+)[+~]?[\d.]*+(?=//)")
_OWN_REPOSITORY = re.compile(r"@(?:xla|local_xla|)(?=//)")
_PATH = re.compile(r"(?<![\w.+~@%/\\-])(?:[A-Za-z]:(?=[/\\]))?[\w.+~@%-]*+(?:[/\\]++[\w.+~@%-]*+)++(?::\w)?")
_TEMPORARY = re.compile(r"\b(?:tmp[._-]?(?=\w{0,9}[\d_A-Z])\w{6,}|tmp[a-z]{8}\b|cc\w{6}(?=\.[os]\b))")
_DATE = re.compile(
    r"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\d\d? )?)?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +(?=\d)"
    r"|(?<=\d)T(?=\d\d:)|(?<=\d\d) (?:[AP]M|UTC|GMT|[A-Z]{1,2}[SD]T|CET)\b"
)
_INLINE_NAMESPACE = re.compile(r"\b(?:lts_\d{8}|__cxx11|__1|__u)::")
_VARYING = re.compile(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"  # a UUID
    r"|(?:\b|(?<=_))(?:[0-9a-f]{7,}+|(?=[a-f]{0,5}\d)[0-9a-f]{6})(?![^\W_])"  # a hash
    r"|(?<=commit )[0-9a-f]{4,6}\b"
    r"|(?<![\w%-])%?[a-z][\w-]*+(?:\.\d++)++(?![\w.]\w)"  # an HLO instruction
    r"|(?:(?<![\w#])[-+])?(?<!\w)(?!(?<=[a-z]-)\d{1,3}-[a-z])"  # a number, unless inside a flag
    r"(?:\d[\w.]*+(?:(?<=e)[-+]\d+)?|nan\b|inf\b)"
    r"(?: ?(?:[mnuµ]?s|[KMGT]i?B|bytes?|seconds?)\b)?"
)
_RUN = re.compile(r"#(?:[ ,:./-]{0,4}+#)++")
_QUOTES = str.maketrans("", "", "'\"`")


def canonical_labels(text: str) -> str:
    """Labels as XLA's own workspace spells them, whatever the consumer or Bazel's version calls the repository."""
    return _OWN_REPOSITORY.sub("", _LABEL_REPOSITORY.sub(r"@\1", text)) if "@" in text else text


def basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _shorten_path(match: re.Match[str]) -> str:
    path = match[0]
    if path.startswith(("//", "@")):
        return path
    name = basename(path)
    has_extension = PurePosixPath(name.partition(":")[0].rstrip(".")).suffix[1:2].isalpha()
    return name if has_extension or not path.startswith(("/", "~")) else "#"


def normalise(message: str) -> str:
    """The message with `#` for its numbers, hashes, addresses and times, and without folders or quotes."""
    text = _URL.sub("#", canonical_labels(unicodedata.normalize("NFC", redact(message))))
    text = _TEMPORARY.sub("#", _PATH.sub(_shorten_path, text))
    text = _VARYING.sub("#", _DATE.sub(" ", _INLINE_NAMESPACE.sub("", text)))
    return _RUN.sub("#", " ".join(text.translate(_QUOTES).split())).strip(" .:;!")


def exact(message: str) -> str:
    """The whole message, normalised. A long one keeps its end, where the reason often is, and a checksum."""
    text = normalise(message)
    if len(text) <= _LONGEST + _END:
        return text
    return f"{text[:_LONGEST]} {CUT} {text[-_END:]}~{zlib.crc32(text[:_COMPARED].encode()):08x}"


def opening(message: str) -> str:
    """`exact`, for running programs, whose messages may end in a dump of varying HLO."""
    return exact(re.split(r" # = |: HloModule ", normalise(message), maxsplit=1)[0])


def same_start(first: str, second: str) -> bool:
    """Whether one is all that an earlier release's record has of the other, a long message."""
    shorter, longer = sorted((first, second), key=len)
    start = shorter.partition("~")[0]
    return 0 <= _LONGEST_IN_FORMAT_2 - len(start) <= 2 and longer.startswith(start)


def split_test(test: str) -> tuple[str, str]:
    """The test's file, where its runner names one, and its name as `Class.method`."""
    name, bracket, parameters = test.partition("[")
    file, separator, rest = name.partition(".py::")
    module, name = (f"{basename(file)}.py", rest) if separator else ("", name)
    return module, name.replace("::", ".") + bracket + re.sub(r"0x[0-9a-f]{6,}", "#", parameters)


def sign(test: str | None, place: str, message: str) -> str:
    return " | ".join(part for part in (*split_test(test or ""), place, message) if part) or NO_MESSAGE
