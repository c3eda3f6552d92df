"""The flags that may reach a patch tool. They come from pull requests, so the list names what is allowed."""

import re
from collections.abc import Sequence

_NUMBER = r"[0-9]{1,3}"
_TAKES_NUMBER = ("-p", "-F", "-C")
_ALLOWED = {
    "bazel": re.compile(rf"-p{_NUMBER}"),
    "patch": re.compile(
        rf"(?:-[lNEsuftR]*[pF]|--strip=|--fuzz=){_NUMBER}|-[lNEsuftR]+"
        r"|--(?:ignore-whitespace|forward|remove-empty-files|silent|quiet|verbose|unified|force|batch|reverse|binary"
        r"|no-backup-if-mismatch)"
    ),
    "git": re.compile(
        rf"-[pC]{_NUMBER}|-[vqR]|--whitespace=(?:nowarn|warn|fix|error|error-all)"
        r"|--(?:ignore-whitespace|ignore-space-change|unidiff-zero|inaccurate-eof|recount|allow-empty|reverse|verbose"
        r"|quiet)"
    ),
}
_STRIP = re.compile(rf"(?:-[A-Za-z]*p|--strip=)({_NUMBER})")


def joined(flags: Sequence[str]) -> tuple[str, ...]:
    """`-p 1` as `-p1`, so that each flag can be judged alone."""
    result: list[str] = []
    for flag in flags:
        if result and result[-1] in _TAKES_NUMBER:
            result[-1] += flag
        else:
            result.append(flag)
    return tuple(result)


def refused_flag(tool: str, flags: Sequence[str]) -> str | None:
    """The first flag that is not on the tool's list, if any."""
    return next((flag for flag in joined(flags) if not _ALLOWED[tool].fullmatch(flag)), None)


def strip_count(tool: str, flags: Sequence[str]) -> int | None:
    """How many leading folders the tool drops from a name. None is all of them, the default of `patch`."""
    counts = [int(match[1]) for flag in joined(flags) if (match := _STRIP.fullmatch(flag))]
    return counts[-1] if counts else {"git": 1, "bazel": 0}.get(tool)
