"""What one commit did to the headers, labels and declarations that an error names."""

import re
from collections.abc import Iterator

from bot.check.cpp_text import WORD
from bot.check.declarations import declarations, shown
from bot.check.headers import Header
from bot.check.labels import Target
from bot.check.need import Need, replacement_of
from bot.check.timeline import Timeline
from bot.record.history import ApiChange
from workers.diagnosis import Failure

_HEADER = re.compile(r"(?<![\w/])(?:xla|tsl|mhlo)/[\w./-]+\.h\b")
_LABEL = re.compile(r"(?:@@?(?:local_)?(?:xla|tsl))?//[\w./-]*:[\w./+-]*\w")
_QUOTED = re.compile("['`\u2018]([^'`\u2019]+)['`\u2019]")
_CALLED = re.compile(r"(\w+)\(")
_MOST_HEADERS = 40


def is_named(name: str, failure: Failure) -> bool:
    """Whether an error names a header, label or symbol. A label's repository has many spellings, and is left out."""
    text = "\n".join((failure.error, *failure.targets, *failure.symbols))
    _, is_label, label = name.partition("//")
    if not is_label:
        return bool(re.search(rf"(?<![\w/]){re.escape(name.rpartition('::')[2])}(?![\w/])", text))
    package, _, target = label.partition(":")
    spellings = (package, f"{package}:{target or package.rpartition('/')[2]}")
    return any(re.search(rf"//{re.escape(spelling)}(?![\w/]|:\w)", text) for spelling in spellings)


def changes_named_by(failure: Failure, timeline: Timeline) -> Iterator[ApiChange]:
    """`timeline` spans the one commit."""
    needs: list[Need | None] = [*map(Header, _HEADER.findall(failure.error))]
    needs += map(Target.parse, _LABEL.findall(failure.error))
    for need in dict.fromkeys(needs):
        if need and need.is_met(timeline, 0) and not need.is_met(timeline, timeline.last):
            fate = need.fate(timeline, timeline.last, timeline.last, replacement_of(need, timeline, timeline.last))
            yield ApiChange(name=need.name, detail=fate)
    if failure.kind in ("compile", "link"):
        quoted = WORD.findall(" ".join([*_QUOTED.findall(failure.error), *failure.symbols]))
        # "Too few arguments" names no function, but the quoted line of code does.
        yield from list(_declarations(quoted, timeline)) or _declarations(_CALLED.findall(failure.excerpt), timeline)


def _declarations(words: list[str], timeline: Timeline) -> Iterator[ApiChange]:
    """The declarations of these names that the commit removed or rewrote."""
    names, end = dict.fromkeys(words), timeline.last
    headers = (path for path in timeline.changed_at(end) if path.endswith((".h", ".proto")))
    paths = [path for path in headers if any(name in timeline.text(path, at) for name in names for at in (0, end))]
    before, after = (
        [declarations(timeline.text(path, at), proto=path.endswith(".proto")) for path in paths[:_MOST_HEADERS]]
        for at in (0, end)
    )
    for name in names:
        old, new = ([it for file in side for it in file.get(name, ())] for side in (before, after))
        if gone := [it for it in old if it not in new]:
            # A method often changes in its interface and in every class that overrides it.
            scope = min(gone, key=lambda it: "override" in it.text).scope
            now = [it for it in new if it.scope == scope]
            yield ApiChange(
                name="::".join((*scope, name)),
                detail="changed" if now else "was removed",
                before=shown([it for it in gone if it.scope == scope]),
                after=shown([it for it in now if it not in old] or now),
            )
