"""Take the names of the operator's machines and folders out of a comment, which anyone may read.

They can stand in any sentence that quotes an error or a command, so the finished text is searched for them.
"""

import re
import socket
from collections.abc import Iterator
from pathlib import Path

from bot.record.bisection import Bisection
from bot.record.request import Request
from workers.config.settings import DEFAULT_UPSTREAM, is_remote
from workers.executors import backend
from workers.pins.projects import address_of

# An absolute path, also straight after an option such as -I. Neither a URL's path nor a Bazel label is one.
_PATH = re.compile(r"(?:(?<![\w./~$@*<:)}\]-])|(?<=-[IL])|(?<=file://)|(?<=unix://)|(?<=:)(?!//))(?:/[\w.+@~-]+)+")
# A trial's folders, on whichever worker. They get the names that they have in a container.
_WORKSPACE = re.compile(r".*/slots/\d+/workspaces/[0-9a-f]{16}")
_CACHE = re.compile(r".*/caches/[0-9a-f]{16}")
# Top folders whose paths say nothing about a machine, and those where other machines are likely to have their own.
_SAME_EVERYWHERE = {"bin", "dev", "lib", "lib64", "proc", "sbin", "sys", "usr", "workspace", "cache"}
_USUAL_ROOTS = {"home", "Users", "root", "mnt", "srv", "var", "opt", "data", "scratch", "shared", "nfs"}
_WORKER = re.compile(r"(?P<host>.+)-\d+-[0-9a-f]{4}")


def without_private_names(text: str, bisection: Bisection) -> str:
    """A report with `machine-1` and so on for hosts, public addresses for local clones, and no other local path."""
    request = bisection.request
    clones = {request.settings.upstream: DEFAULT_UPSTREAM}
    clones |= {address: address_of(project, {}) for project, address in request.settings.via.items()}
    if request.consumer:
        clones[request.consumer] = f"https://github.com/{request.repo or 'OWNER/NAME'}"
    for address, public in clones.items():
        if not is_remote(address):
            text = _replace_word(text, address, public)
    # Before the paths, which may hold a host's name as a part of a word.
    for number, name in enumerate(dict.fromkeys(_machines(bisection)), 1):
        text = _replace_word(text, name, f"machine-{number}")
    for host in _hosts(bisection):
        text = _replace_word(text, host, "HOST")
    return without_local_paths(text, public="\n".join(_public_texts(bisection)), local=list(_local_paths(request)))


def without_local_paths(text: str, *, public: str = "", local: list[str] | None = None) -> str:
    """A path keeps at most its last part, unless it stands in `public`. `local` has paths on other machines of ours."""
    # Going by the top folder tells a path from `/bisect`, or from the `/pattern/` of an awk command.
    roots = {path.name for path in Path("/").glob("*")} | _USUAL_ROOTS | {path.split("/")[1] for path in local or ()}

    def hide(found: re.Match[str]) -> str:
        path = found[0].rstrip(".")
        return _public_form(path, roots, public) + found[0].removeprefix(path)

    return _PATH.sub(hide, text)


def _public_form(path: str, roots: set[str], public: str) -> str:
    for folder, name in ((_WORKSPACE, "/workspace"), (_CACHE, "/cache")):
        if found := folder.match(path):
            return name + path[found.end() :]
    root, *below = path.split("/")[1:]
    is_scratch_file = root == "tmp" and len(below) == 1
    if root in _SAME_EVERYWHERE or root not in roots or not below or is_scratch_file or path in public:
        return path
    # The last part of /home/NAME is a person.
    return f"/path/to/{below[-1] if len(below) > 1 else 'folder'}"


def _replace_word(text: str, word: str, other: str) -> str:
    """Only where it is no part of a longer name or path."""
    return re.sub(rf"(?<![\w./-]){re.escape(word)}(?![\w/-]|\.\w)", lambda _: other, text)


def _machines(bisection: Bisection) -> Iterator[str]:
    """A service's slots, which are named after their hosts, and a cluster's nodes."""
    for trial in bisection.trials_of_all_rounds:
        if _WORKER.fullmatch(trial.slot):
            yield trial.slot
        if trial.result:
            yield from (*trial.result.nodes.build, *trial.result.nodes.test)


def _hosts(bisection: Bisection) -> set[str]:
    """As a log may print them. One that is a plain word, such as `build`, cannot be told from that word."""
    workers = filter(None, (_WORKER.fullmatch(trial.slot) for trial in bisection.trials_of_all_rounds))
    own = socket.gethostname()
    return {host for host in (own, own.partition(".")[0], *(each["host"] for each in workers)) if not host.isalpha()}


def _public_texts(bisection: Bisection) -> Iterator[str]:
    """Where a path belongs to the project or to its image, and a reader needs it as it is."""
    request = bisection.request
    yield from (patch.content.decode(errors="replace") for patch in bisection.history.patches.values())
    if request.target and request.origin.kind != "run":
        # Read from a CI log that the thread's readers can open.
        yield request.target.model_dump_json()
    if backend(request.settings.executor).uses_image:
        commands = {"build", "test", "tests", "configure", "flags", "variables"}
        yield request.settings.model_dump_json(include=commands)
        yield from (mount.split(":")[1] for mount in request.settings.mounts)


def _local_paths(request: Request) -> Iterator[str]:
    settings = request.settings
    images = [settings.image, *(environment.image for environment in settings.environments.values())]
    return (path for path in (*images, *settings.mounts) if path and path.startswith("/"))
