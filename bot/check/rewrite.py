"""Rewrite the consumer's includes, labels and loads, and make a patch of it."""

import difflib
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from bot.check.labels import Loaded
from bot.check.model import Edit
from bot.check.need import Need, Use
from bot.check.uses import Consumer, Load

_LOAD_ARGUMENT = re.compile(r"""(?:\w+\s*=\s*)?["'](\w+)["']""")


def spelt_like(use: Use, replacement: Need) -> str:
    """The replacement's name, with the names of repositories that the consumer uses."""
    if use.name.startswith("@local_"):
        return re.sub(r"^@(xla|tsl)//", r"@local_\1//", replacement.name)
    return replacement.name.removeprefix("@xla") if use.name.startswith("//") else replacement.name


def edits_for(consumer: Consumer, replacements: Mapping[Use, Need]) -> list[Edit]:
    """The edits that put each replacement in the place of its use, in the order of files and lines."""
    by_file = groupby(sorted(replacements, key=lambda use: (use.file, use.line)), lambda use: use.file)
    return [edit for path, uses in by_file for edit in _edits_in(consumer, path, list(uses), replacements)]


def patch_of(consumer: Consumer, edits: Iterable[Edit]) -> bytes:
    """What `edits_for` gave, as a unified diff, for `git apply` or `patch -p1`."""
    diff = []
    for path, changes in groupby(edits, lambda edit: edit.file):
        before = _lines(consumer, path)
        after = list(before)
        for edit in reversed(list(changes)):
            after[edit.line - 1 : edit.last_line] = io.StringIO(edit.text, newline="\n")
        end = "\t" if " " in path else ""
        diff.append(f"diff --git a/{path} b/{path}\n")
        for line in difflib.unified_diff(before, after, f"a/{path}{end}", f"b/{path}{end}"):
            diff.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(diff).encode(errors="surrogateescape")


def _lines(consumer: Consumer, path: str) -> list[str]:
    """With their own line ends, and with any bytes that are not UTF-8, since a patch must match them."""
    return list(io.StringIO((consumer.snapshot.read(path) or b"").decode(errors="surrogateescape"), newline="\n"))


def _edits_in(consumer: Consumer, path: str, uses: list[Use], replacements: Mapping[Use, Need]) -> Iterator[Edit]:
    original = _lines(consumer, path)
    texts: dict[tuple[int, int], str] = {}
    written: set[tuple[object, str]] = set()
    for use in uses:
        new = spelt_like(use, replacements[use])
        if isinstance(use.group, Load):
            homes = {it.need: spelt_like(it, replacements[it]) for it in uses if it.group == use.group}
            statement = "".join(original[use.group.line - 1 : use.group.last_line])
            texts[use.group.line, use.group.last_line] = _rewritten_load(statement, use.name, homes)
        elif use.line <= len(original):
            line = texts.get((use.line, use.line), original[use.line - 1])
            # Bazel refuses a label that stands twice in one list.
            present = use.group and (new in consumer.siblings[path, use.group] or (use.group, new) in written)
            texts[use.line, use.line] = _without(line, use.name) if present else _replaced(line, use.name, new)
            written.add((use.group, new))
    for (first, last), text in sorted(texts.items()):
        if text != "".join(original[first - 1 : last]):
            yield Edit(file=path, line=first, last_line=last, text=text)


def _replaced(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<![@/]){re.escape(old)}(?![\w/:.+-])", lambda _: new, text)


def _without(line: str, name: str) -> str:
    rest = re.sub(rf"""(?:#\s*include\s*)?["'<]{re.escape(name)}["'>](?:, ?)?""", "", line, count=1)
    return "" if not rest.strip() or rest.lstrip().startswith(("#", "//")) else rest


def _rewritten_load(statement: str, label: str, homes: Mapping[Need, str]) -> str:
    """The statement with its new label, or one for each file if its names went different ways."""
    moved = {need.symbol: home for need, home in homes.items() if isinstance(need, Loaded)}
    arguments = defaultdict(list)
    for found in _LOAD_ARGUMENT.finditer(re.sub(r"#.*", "", statement)):
        arguments[moved.get(found[1], label)].append(found[0])
    if len(arguments) == 1:
        return _replaced(statement, label, next(iter(arguments)))
    end = "\r\n" if statement.endswith("\r\n") else "\n"
    return "".join(f'load("{home}", {", ".join(names)}){end}' for home, names in arguments.items())
