"""Turn a stream of bytes into blocks of whole lines, in bounded memory."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

BLOCK = 1 << 18
# Colours and titles, and the times that Buildkite hides in its own sequence.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,40}[@-~]|[\]_][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\(B)")


def _rest_of_line(text: io.TextIOWrapper) -> str:
    """The text up to the next line break. Only the end of a very long line is kept, to bound memory."""
    previous = last = ""
    while not last.endswith("\n") and (piece := text.readline(BLOCK)):
        previous, last = last, piece
    return previous + last


def read_blocks(stream: BinaryIO, encoding: str = "utf-8-sig") -> Iterator[str]:
    """Each block is whole lines without colour, joined by LF, with none after the last."""
    text = io.TextIOWrapper(stream, encoding, errors="replace")
    while block := text.read(BLOCK):
        block = (block + _rest_of_line(text)).removesuffix("\n")
        yield _ESCAPE.sub("", block) if "\x1b" in block else block
    text.detach()
