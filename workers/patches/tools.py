"""Run GNU patch or `git apply` in a scratch folder that holds only the files that one patch names."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

from workers.config.errors import UserError
from workers.git.errors import GitError
from workers.git.repository import ISOLATED, Repository
from workers.patches.model import TOOL_SECONDS, Files, PatchedFile, Refusal
from workers.patches.unified import Diff
from workers.trial import Patch

# Flags that keep GNU patch from asking questions, leaving backups or reject files, or calling RCS. A patch that looks
# already applied then fails, as it does under Bazel.
_UNATTENDED = ("--batch", "--forward", "--unified", "--no-backup-if-mismatch", "--reject-file=-", "--get=0")
_COMPLAINT = re.compile(r"FAILED|Reversed|can't find|already exists|\*\*\*\*|^error|^fatal|not supported|Not deleting")
_OUTPUT_CHARACTERS = 20_000


def apply_with_tool(patch: Patch, diff: Diff, before: Files) -> Files:
    """The files after the patch's own tool has run on them. Raises `Refusal` if it fails."""
    with tempfile.TemporaryDirectory(prefix="xla-bisect-patch-") as scratch:
        folder = Path(scratch, "tree")
        _write(folder, before)
        if patch.tool == "git":
            _git_apply(folder, patch)
        else:
            _gnu_patch(folder, patch.args, diff.understood)
        return dict.fromkeys(before) | _read(folder)


def _gnu_patch(folder: Path, flags: tuple[str, ...], content: bytes) -> None:
    program = shutil.which("gpatch") or shutil.which("patch")
    if not program:
        raise UserError("The `patch` program is not installed; install GNU patch, such as with `apt install patch`.")
    try:
        done = subprocess.run(
            [program, *flags, *_UNATTENDED],
            input=content,
            cwd=folder,
            env={"LC_ALL": "C", "PATH": os.devnull, "TMPDIR": str(folder.parent)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TOOL_SECONDS,
            start_new_session=True,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"it took more than {TOOL_SECONDS} seconds") from None
    if done.returncode:
        raise _refusal(done.stdout.decode(errors="replace").replace(program, "patch"))


def _git_apply(folder: Path, patch: Patch) -> None:
    # With no repository and no settings, there are no filters for a patched .gitattributes to call.
    isolated = ISOLATED | {"GIT_CONFIG_COUNT": "0", "LC_ALL": "C"}
    nowhere = Repository(folder.parent / "none", env={"GIT_WORK_TREE": str(folder), **isolated})
    try:
        nowhere.raw("apply", *patch.args, "-", stdin=patch.content, kill_after_timeout=TOOL_SECONDS)
    except GitError as error:
        raise _refusal(error.stderr) from None


def _refusal(output: str) -> Refusal:
    reason, where = "the tool refused it", ""
    for line in output.splitlines():
        if line.startswith("patching file "):
            where = f"in {line.removeprefix('patching file ')}: "
        elif _COMPLAINT.search(line):
            reason = (where if line.startswith(("Hunk", "Reversed")) else "") + line.removeprefix("error: ")[:300]
            break
    return Refusal(reason, output[:_OUTPUT_CHARACTERS])


def _write(folder: Path, files: Files) -> None:
    folder.mkdir()
    for name, file in files.items():
        if file:
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)


def _read(folder: Path) -> Files:
    files: Files = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            mode = path.lstat().st_mode
            if stat.S_ISREG(mode):
                path.chmod(0o600)
                files[path.relative_to(folder).as_posix()] = PatchedFile(path.read_bytes(), bool(mode & stat.S_IXUSR))
            elif not stat.S_ISDIR(mode):
                raise Refusal("it creates a symbolic link, which patches may not")
    return files
