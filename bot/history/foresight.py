"""What `check` foresees along XLA's line, and the consumer's tree adapted so that it builds there."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from bot.check.examination import Examination
from bot.history.sources import Sources
from bot.record.history import Ends, Foreseen, Line, Stretch, Subject
from workers.trial import Patch

ADAPTING_PATCH = "adapt-consumer.patch"


def adapting_patch(content: bytes) -> Patch:
    return Patch(name=ADAPTING_PATCH, content=content, tool="git", checkout="consumer")


def foresee(sources: Sources, ends: Ends, line: Line) -> tuple[Foreseen, ...]:
    """The stretches of the line in which the head's or the base's tree names something that XLA lacks."""
    with _examinations(sources, ends, line) as examinations:
        return tuple(found for examination in examinations.values() for found in examination.foreseen())


def adapted_stretches(
    sources: Sources, ends: Ends, line: Line, to_mend: Collection[Foreseen], met: Collection[Foreseen]
) -> tuple[Stretch, ...]:
    """The line's stretches, led in each by the setups that the breaks `to_mend` leave able to build.

    A stretch is hopeless if each of its trees has a break that cannot be mended, and that a build has `met`.
    """
    edges = {edge for found in to_mend for edge in (found.start, found.stop) if edge <= line.size}
    stretches: list[Stretch] = []
    with _examinations(sources, ends, line) as examinations:
        # A replacement may itself move, so the patch can change in the middle of a break.
        edges.update(*(examination.replacement_points() for examination in examinations.values()))
        for start in sorted(edges | {stretch.start for stretch in line.stretches}):
            plain, blocked, hopeless = line.stretch_at(start), dict[Subject, bool](), True
            for setup in plain.setups:
                breaks = [it for it in to_mend if it.tree == setup.tree and it.start <= start < it.stop]
                blocking = [it for it in breaks if not it.can_be_mended]
                hopeless = hopeless and any(it in met for it in blocking)
                mending = [it.commit for it in breaks if it.can_be_mended]
                if mending and (diff := examinations[str(setup.tree)].patch(start, mending)):
                    setup = setup.but(patches=(*setup.patches, sources.history.keep(adapting_patch(diff))))
                blocked[setup] = bool(blocking)
            fit = sorted(blocked, key=blocked.__getitem__)
            stretch = plain.but(start=start, setups=tuple(dict.fromkeys((*fit, *plain.setups))), hopeless=hopeless)
            if not stretches or stretches[-1].but(start=start) != stretch:
                stretches.append(stretch)
    return tuple(stretches)


@contextmanager
def _examinations(sources: Sources, ends: Ends, line: Line) -> Iterator[dict[str, Examination]]:
    used = {setup.tree for stretch in line.stretches for setup in stretch.setups}
    trees = [tree for tree in dict.fromkeys((ends.head, ends.base)) if tree and tree in used]
    old, new = line.commits[0].sha, line.commits[-1].sha
    with sources.examining(trees, old, new) as examinations:
        yield dict(zip(trees, examinations, strict=True))
