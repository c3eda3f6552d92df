"""The consumer's patches to XLA."""

from dataclasses import dataclass, field

from bot.check.need import Need
from bot.check.timeline import Timeline
from workers.patches import PatchRejected, touched_paths
from workers.patches.apply import rejection_of
from workers.patches.unified import Diff
from workers.trial import Patch


@dataclass(frozen=True)
class Applies(Need):
    """A patch applies, after the earlier ones that touch the same files."""

    patch: Patch
    earlier: tuple["Applies", ...] = ()
    _known: dict[tuple[str | None, ...], bool] = field(default_factory=dict, compare=False)

    @classmethod
    def each(cls, patches: tuple[Patch, ...]) -> list["Applies"]:
        needs: list[Applies] = []
        for patch in patches:
            paths = touched_paths(patch)
            needs.append(cls(patch, tuple(need for need in needs if not paths.isdisjoint(need.paths))))
        return needs

    def __hash__(self) -> int:
        return hash(self.patch)

    @property
    def name(self) -> str:
        return self.patch.name

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted(touched_paths(self.patch).union(*(touched_paths(need.patch) for need in self.earlier))))

    def is_met(self, timeline: Timeline, position: int) -> bool:
        files = tuple(timeline.blob(path, position) for path in self.paths)
        if files not in self._known:
            self._known[files] = not self._rejection(timeline, position)
        return self._known[files]

    def _rejection(self, timeline: Timeline, position: int) -> PatchRejected | None:
        patches = [need.patch for need in self.earlier if need.is_met(timeline, position)]
        return rejection_of(timeline.xla, timeline.commits[position], [*patches, self.patch])

    def fate(self, timeline: Timeline, position: int, lost: int | None, replacement: Need | None) -> str:
        if self._has_landed(timeline, position) or (lost and self._has_landed(timeline, lost)):
            return "has landed upstream, so drop it"
        for path in sorted(touched_paths(self.patch)):
            if gone := timeline.deleted_at(path, position):
                moved = timeline.moved_to(path, gone)
                return f"no longer applies: `{path}` " + (f"moved to `{moved}`" if moved else "was removed")
        if lost:
            return "no longer applies"
        # No commit of XLA explains it, so the patcher's own words are all there is to go by.
        reason = str(self._rejection(timeline, position)).partition(f"{self.name}: ")[2]
        return f"does not apply: {reason}"

    def _has_landed(self, timeline: Timeline, position: int) -> bool:
        """Whether XLA already reads as every hunk would leave it, apart from white space and the outer context."""
        text = _squeezed("".join(timeline.text(path, position) for path in touched_paths(self.patch)).encode())
        hunks = [hunk for section in Diff(self.patch.content).sections for hunk in section.hunks]
        for hunk in hunks:
            old, new = list(hunk.old), list(hunk.new)
            for outer, inner in ((0, 1), (-1, -2)):
                while len(old) > 1 and len(new) > 1 and old[outer] == new[outer] and old[inner] == new[inner]:
                    del old[outer], new[outer]
            before, after = _squeezed(b"".join(old)), _squeezed(b"".join(new))
            if after not in text or (before in text and before not in after):
                return False
        return bool(hunks and text)


def _squeezed(text: bytes) -> bytes:
    return b"".join(text.split())
