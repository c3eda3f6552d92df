"""A rule's `patch_cmds`. They are a pull request's shell code, so they run as the start of the trial's build step."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from workers.trial import Patch

_SCRIPT = "patch_cmds.sh"
# Each command gets a bash of its own, and the first that fails ends the fetch with these words, as in Bazel.
_RUN_ONE = """\
bash -c : || exit
run() {
    said=$(cd "$1" && bash -c "$2" 2>&1) && return
    printf 'Error in fail: Error applying patch command %s:\\n%s\\n' "$2" "$said"
    exit 1
}"""


def folder_of(patch: Patch) -> str:
    """The checkout that it applies to, for a shell inside double quotes."""
    named = {"xla": "$XLA_DIR", "consumer": ".", "dependency": "$DEPENDENCY_DIR"}
    return named.get(patch.checkout, patch.checkout.replace("via/", "$VIA_DIR/", 1))


def commands_of(patch: Patch) -> list[str]:
    return [] if patch.is_diff else list(json.loads(patch.content))


def after_patch_commands(build: str | None, patches: Sequence[Patch], report: Path) -> str | None:
    """The build's command, with the patches' commands before it. They go in a file, as they may be very long."""
    lines = list(_lines(patches))
    if not lines:
        return build
    (report / _SCRIPT).write_text("\n".join([_RUN_ONE, *lines, ""]), encoding="utf-8")
    return f'sh "$XLA_BISECT_REPORT/{_SCRIPT}" || exit\n{build or ""}'


def _lines(patches: Sequence[Patch]) -> Iterator[str]:
    for patch in patches:
        yield from (f'run "{folder_of(patch)}" {shlex.quote(command)}' for command in commands_of(patch))
