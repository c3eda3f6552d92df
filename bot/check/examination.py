"""One commit of the consumer, held against XLA at any position of a timeline."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import groupby

from bot.check.headers import Header
from bot.check.labels import Loaded, Target
from bot.check.mentions import Mentions
from bot.check.model import Edit, Finding, Kind
from bot.check.need import Need, Use, lost_at, replacement_of
from bot.check.patches import Applies
from bot.check.rewrite import edits_for, patch_of, spelt_like
from bot.check.supplies import Unasked
from bot.check.symbols import Symbols
from bot.check.timeline import Timeline
from bot.check.uses import Consumer
from bot.record.history import Foreseen

_BUILD_NEEDS = (Header, Target, Loaded)


class Examination:
    def __init__(self, consumer: Consumer, timeline: Timeline, new_needs: Collection[Need] = ()) -> None:
        """`new_needs` are those that the update itself brings. Any other that XLA never met is not its doing."""
        self.consumer, self.timeline, self._new_needs = consumer, timeline, new_needs
        self._is_met = cache(lambda need, position: need.is_met(timeline, position))
        self._lost = cache(lambda need, position: lost_at(need, timeline, position))
        self._replacement = cache(lambda need, position: replacement_of(need, timeline, position))
        self._is_sure = cache(lambda need, at: need.is_surely_missing(timeline, at, self._lost(need, at)))

    def unmet(self, position: int) -> Iterator[Use]:
        """The uses that the update breaks, if it goes as far as `position`."""
        for use in self.consumer.uses:
            if not self._is_met(use.need, position) and (use.need in self._new_needs or self._lost(use.need, position)):
                yield use

    def is_certain(self, use: Use, position: int) -> bool:
        """Whether an unmet use surely fails."""
        # What a later commit of the range adds is known to be seen when it is there.
        comes_later = self._is_met(use.need, self.timeline.last) and not self._lost(use.need, position)
        return use.certain and bool(comes_later or self._is_sure(use.need, position))

    def findings(self, position: int) -> Iterator[Finding]:
        """The headers, labels, flags and patches that are broken at a position."""
        for use in self.unmet(position):
            lost, replacement = self._lost(use.need, position), self._replacement(use.need, position)
            detail = use.need.fate(self.timeline, position, lost, replacement)
            yield self._finding(use, lost, replacement, detail).but(certain=self.is_certain(use, position))

    def deprecations(self) -> Iterator[Finding]:
        """The headers, targets and flags in use that are marked as deprecated at the new pin."""
        timeline, end = self.timeline, self.timeline.last
        needs = {use.need for use in self.consumer.uses if self._is_met(use.need, end)}
        marked = {need: self._marked_at(need) for need in needs if need.is_deprecated(timeline, end)}
        for use in self.consumer.uses:
            if use.need in marked:
                replacement = self._replacement(use.need, end)
                detail = f"is deprecated; use `{replacement.name}`" if replacement else "is deprecated"
                yield self._finding(use, marked[use.need], replacement, detail).but(kind="deprecated")

    def _finding(self, use: Use, since: int | None, replacement: Need | None, detail: str) -> Finding:
        return Finding(
            kind=_kind(use),
            name=use.name,
            file=use.file,
            line=use.line,
            commit=self.timeline.causes[since] if since else None,
            replacement=replacement and spelt_like(use, replacement),
            detail=detail,
        )

    def symbols(self, formerly_included: Collection[str] = ()) -> list[Finding]:
        """The findings about C++ names at the new pin. `formerly_included` are headers that the update dropped."""
        headers = {use.need for use in self.consumer.uses if isinstance(use.need, Header)}
        if not headers:
            return []
        names, end = {header.name for header in headers}, self.timeline.last
        heirs = (self._replacement(it, end) for it in headers if not self._is_met(it, end))
        new = names | {heir.name for heir in heirs if heir}
        found = Symbols(self.timeline, Mentions(self.consumer.code), names.union(formerly_included), new).findings()
        # Deprecations stay: a patch that uses a name does not undo the mark on it.
        restored = self.consumer.words_patched_in_headers
        return [it for it in found if it.kind == "deprecated" or it.name.rpartition("::")[2] not in restored]

    def edits(self, position: int, commits: Collection[str | None] | None = None) -> list[Edit]:
        """What adapts the includes, labels and loads to a position; with `commits`, only those that these broke."""
        uses = [use for use in self.unmet(position) if isinstance(use.need, _BUILD_NEEDS)]
        if commits is not None:
            uses = [use for use in uses if self.timeline.causes[self._lost(use.need, position) or 0] in commits]
        return edits_for(self.consumer, {use: new for use in uses if (new := self._replacement(use.need, position))})

    def patch(self, position: int, commits: Collection[str | None] | None = None) -> bytes:
        """The `edits`, as a diff."""
        return patch_of(self.consumer, self.edits(position, commits))

    def foreseen(self) -> Iterator[Foreseen]:
        """Each stretch of positions in which headers or labels are surely missing, with the commit that did it."""
        timeline, spans = self.timeline, defaultdict[tuple[int, int, bool], set[str]](set)
        for use in self.consumer.uses:
            if use.certain and isinstance(use.need, _BUILD_NEEDS):
                for start, stop in self._gaps(use.need):
                    if not start or self._is_sure(use.need, start):
                        spans[start, stop, self._replacement(use.need, start) is not None].add(use.name)
        for (start, stop, can_be_mended), names in spans.items():
            yield Foreseen(
                tree=self.consumer.snapshot.commit,
                commit=timeline.causes[start] if start else None,
                start=start,
                stop=stop,
                names=tuple(sorted(names)),
                can_be_mended=can_be_mended,
            )

    def replacement_points(self) -> set[int]:
        """The positions at which the replacement of a missing header or label is itself lost."""
        points, needs = set(), {use.need for use in self.consumer.uses if isinstance(use.need, _BUILD_NEEDS)}
        for need in needs:
            for at, stop in self._gaps(need):
                while (heir := self._replacement(need, at)) and (
                    later := [s for s, _ in self._gaps(heir) if at < s < stop]
                ):
                    points.add(at := later[0])
        return points

    def _gaps(self, need: Need) -> list[tuple[int, int]]:
        """From where to where it is unmet. There are none for a need that is never met, which says nothing."""
        end = self.timeline.last
        points = [0, *self.timeline.change_points(need.paths, end)]
        runs = [(next(run), is_met) for is_met, run in groupby(points, lambda at: self._is_met(need, at))]
        stops = [*(start for start, _ in runs[1:]), end + 1]
        return [
            (start, stop) for (start, is_met), stop in zip(runs, stops, strict=True) if not is_met and len(runs) > 1
        ]

    def newest_clean(self, end: int) -> int | None:
        """The last position up to `end` at which no use surely fails."""
        while end >= 0 and (broken := next((use for use in self.unmet(end) if self.is_certain(use, end)), None)):
            end = (self._lost(broken.need, end) or 0) - 1
        return end if end >= 0 else None

    def _marked_at(self, need: Need) -> int | None:
        timeline = self.timeline
        if need.is_deprecated(timeline, 0):
            return None
        points = timeline.change_points(need.paths, timeline.last)
        return next((point for point in points if need.is_deprecated(timeline, point)), None)


def _kind(use: Use) -> Kind:
    if isinstance(use.need, Unasked):
        return use.need.kind
    if use.is_flag:
        return "flag"
    return "header" if isinstance(use.need, Header) else "patch" if isinstance(use.need, Applies) else "label"
