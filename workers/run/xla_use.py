"""Whether a trial's commands use the XLA under trial at all. Those that do not give one result at every commit."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inotify_simple import INotify, flags

from workers.host.workspace import Workspace
from workers.system.folders import read_untrusted_tail
from workers.trial import Recipe

_SCRIPT_BYTES = 1 << 20
_MOST_WORDS = 200


@contextmanager
def watching_xla(recipe: Recipe, workspace: Workspace) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether XLA's checkout has been ignored so far. In any doubt it says no."""
    checkout = workspace.checkouts["xla"].folder
    watcher = None if recipe.bazel or _refers_to_xla(recipe, workspace) else _watch(checkout)
    try:
        yield lambda: watcher is not None and not watcher.read(timeout=0)
    finally:
        if watcher is not None:
            watcher.close()


def _refers_to_xla(recipe: Recipe, workspace: Workspace) -> bool:
    """A command can depend on XLA with no file opened, by its commit's hash or by whether a file exists."""
    text, folder = f"{recipe.build or ''} {recipe.test or ''}", workspace.working_folder
    in_xla = folder == workspace.checkouts["xla"].folder
    named = [
        path for word in re.findall(r"[\w./+-]{1,200}", text)[:_MOST_WORDS] if os.path.lexists(path := folder / word)
    ]
    scripts = (read_untrusted_tail(path.parent, path.name, _SCRIPT_BYTES) for path in named)
    if in_xla and (recipe.build or any(path.is_relative_to(folder) for path in named)):
        return True
    return any("XLA_DIR" in each or "XLA_COMMIT" in each for each in (text, *scripts))


def _watch(checkout: Path) -> INotify | None:
    """A watch on every folder for files being opened, or None if the kernel's limits allow none."""
    watcher = None
    with suppress(OSError):
        watcher = INotify()
        # Listed first, since listing a watched folder would count as opening it.
        for folder in [folder for folder, _, _ in os.walk(checkout)]:
            watcher.add_watch(folder, flags.OPEN | flags.ONESHOT | flags.DONT_FOLLOW)
        return watcher
    if watcher is not None:
        watcher.close()
    return None
