"""Turn a stream of bytes, compressed or not, into blocks of whole lines, in bounded memory."""

import codecs
import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

BLOCK = 1 << 18
_GZIP = b"\x1f\x8b\x08"
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,40}[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\(B)")


class _Source(io.RawIOBase):
    """A stream whose reads are never short, so that a peek at a pipe sees enough. Damaged gzip data ends it."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer) and not self._ended:
            chunk = b""
            with contextlib.suppress(EOFError, zlib.error, gzip.BadGzipFile):
                chunk = self._read(len(buffer) - filled)
            buffer[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
            self._ended = not chunk
        return filled


def _encoding(head: bytes) -> str:
    if head.startswith(_BYTE_ORDER_MARKS):
        return json.detect_encoding(head)
    # UTF-16 that lost its mark, as the tail of a PowerShell log has: every other byte is zero.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) // 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _decoded(stream: BinaryIO) -> io.TextIOWrapper:
    source = io.BufferedReader(_Source(stream.read), BLOCK)
    if source.peek().startswith(_GZIP):
        source = io.BufferedReader(_Source(gzip.GzipFile(fileobj=source, mode="rb").read1), BLOCK)
    return io.TextIOWrapper(source, _encoding(source.peek()[:512]), errors="replace")


def _rest_of_line(text: io.TextIOWrapper) -> str:
    """The text up to the next line break. Only the end of a very long line is kept, to bound memory."""
    previous = last = ""
    while not last.endswith("\n") and (piece := text.readline(BLOCK)):
        previous, last = last, piece
    return previous + last


def read_blocks(stream: BinaryIO) -> Iterator[str]:
    """Each block is whole lines without colour, joined by LF, with none after the last."""
    text = _decoded(stream)
    while block := text.read(BLOCK):
        block = (block + _rest_of_line(text)).removesuffix("\n")
        yield _ESCAPE.sub("", block) if "\x1b" in block else block
