"""Look for secrets inside compressed files, where masking cannot reach them."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

from workers.config.variables import mask_secrets

_STREAMS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# The first bytes of zstd, lz4 and 7z, which Python cannot open.
_CLOSED_FORMATS = (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf\x27\x1c")
_TAR_MARK_AT = 257
_MOST_LAYERS = 4
_LARGEST_PART = 256 << 20
# What each part costs at least, so that a million empty ones cannot take long.
_LEAST_COST = 4096


@dataclass
class SecretSearch:
    room: int
    """How many more bytes may be unpacked."""
    given_secrets: bool
    """Whether the trial had any. If so, a file that cannot be searched to its end counts as holding one."""

    def may_hide_one(self, content: bytes, layer: int = 0) -> bool:
        """Whether a secret may lie in a compressed part of a file. False for a plain file, which can be masked."""
        try:
            for stream in _parts(content):
                most = min(self.room, _LARGEST_PART)
                if most <= 0 or layer == _MOST_LAYERS:
                    return self.given_secrets
                part = stream.read(most)
                self.room -= max(len(part), _LEAST_COST)
                if mask_secrets(part) != part or self.may_hide_one(part, layer + 1):
                    return True
                if len(part) == most:
                    return self.given_secrets
        except Exception:
            # Each library has errors of its own for a file that is damaged, cut short or encrypted.
            return self.given_secrets
        return self.given_secrets and content.startswith(_CLOSED_FORMATS)


def _parts(content: bytes) -> Iterator[IO[bytes] | io.BufferedIOBase]:
    """What is directly inside a file, going by its first bytes and not its name."""
    file = io.BytesIO(content)
    if opener := next((opener for start, opener in _STREAMS.items() if content.startswith(start)), None):
        yield opener(file)
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as zipped:
            yield from map(zipped.open, zipped.infolist())
    elif content.startswith(b"ustar", _TAR_MARK_AT):
        with tarfile.open(fileobj=file, mode="r:") as tar:
            yield from filter(None, (tar.extractfile(member) for member in tar if member.isfile()))
