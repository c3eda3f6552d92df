"""Where the chaos benchmark's secret shows. Half of its repositories print it, and write it to a kept file."""

import base64
import gzip
import io
import json
import urllib.request
import zipfile
from collections.abc import Iterable, Iterator

from benchmarks.chaos_rig import Rig
from bot.record.bisection import Bisection
from workers.queue.channel import files_key, log_key

Text = tuple[str, bytes]
"""A place, and what it holds."""


def leaks(rig: Rig, texts: Iterable[Text]) -> Iterator[str]:
    return (place for place, content in texts if rig.trials.secret.encode() in unpacked(content))


def unpacked(content: bytes) -> bytes:
    """Logs are stored as gzip, and kept files as zip."""
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content)
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return content


def while_running(rig: Rig, bisection: Bisection) -> Iterator[Text]:
    """What does not last until the audit: the log so far, and the files of trials that the proof will not need."""
    if bisection.request.settings.secrets and bisection.trials:
        names = [key(trial.id) for trial in bisection.trials for key in (log_key, files_key)]
        stored = zip(names, rig.service.redis.mget(names), strict=True)
        yield from ((name, content) for name, content in stored if isinstance(content, bytes))


def afterwards(rig: Rig, bisections: list[Bisection]) -> Iterator[Text]:
    """Redis's values and its journal, the comments and check runs, the pages, the logs and the workers' disks."""
    redis = rig.service.redis
    for name in redis.scan_iter(count=1000, _type="string"):
        if isinstance(content := redis.get(name), bytes):
            yield name.decode(), content
    for planted in rig.planted:
        yield from ((f"a comment on {planted.name}", comment.body.encode()) for comment in planted.comments)
    for name in rig.trials.repos:
        yield f"a check run of {name}", repr(rig.github.add_repo(name).checks).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for page in _pages(bisections):
        with opener.open(rig.service.url + page, timeout=60) as response:
            yield page, response.read()
    folders = [rig.folder / "redis", rig.service.state, *rig.machines.values()]
    for path in (rig.service.log, *(path for folder in folders for path in folder.rglob("*"))):
        if path.is_file() and not path.is_symlink():
            yield str(path), path.read_bytes()
        if path.name == "outbox.json":
            pending = json.loads(path.read_bytes())
            yield from ((str(path), base64.urlsafe_b64decode(pending.get(part, ""))) for part in ("log", "files"))


def _pages(bisections: list[Bisection]) -> Iterator[str]:
    yield "/"
    for bisection in bisections:
        yield (page := f"/bisections/{bisection.id}")
        if bisection.request.settings.secrets:
            yield from (f"{page}/trials/{trial.id}" for trial in bisection.trials)
