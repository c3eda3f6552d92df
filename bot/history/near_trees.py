"""Where a range holds several pin updates, give each XLA commit the consumer's trees that were made for it.

A consumer's tree builds only near its own pin, so the trees of the range's two ends do not serve in between.
"""

from bot.history.setups import plan_stretches
from bot.history.sources import Sources
from bot.record.history import Ends, Line, Stretch
from workers.git.errors import skipping_unreadable
from workers.pins import other_changes


def near_stretches(sources: Sources, ends: Ends, xla: Line, consumer: Line) -> list[Stretch] | None:
    """None unless the pin moves along the line in two or more steps, each of them forward."""
    spans = consumer.pin_updates_on(xla)
    stops = [0, *(span.stop - 1 for span in spans.values())]
    if len(spans) < 2 or not all(spans.values()) or stops != [*(span.start - 1 for span in spans.values()), xla.size]:
        return None
    stretches: list[Stretch] = []
    for at, span in spans.items():
        # The last update gets the head's tree, since a pull request often adapts to its pin in later commits.
        before = consumer.subjects(at - 1)[0]
        after = consumer.subjects(consumer.size if span.stop > xla.size else at)[0]
        changes = _changes(sources, before.tree, after.tree)
        step = ends.but(good_subject=before, bad_subject=after, other_changes=changes)
        old_pin = span.start - 1
        own = xla.but(commits=xla.commits[old_pin : span.stop], stretches=[])
        own.stretches = plan_stretches(sources, step, own.commits)
        # The old pin belongs to two updates, and keeps the trees of both.
        first = own.stretch_at(0)
        shared = stretches[-1] if stretches else first
        starts = sorted({1, *(stretch.start for stretch in own.stretches)} - {0})
        stretches = [stretch for stretch in stretches if stretch.start < old_pin]
        setups = dict.fromkeys((*shared.setups[:1], before.but(xla=after.xla), *first.setups))
        stretches.append(shared.but(start=old_pin, setups=tuple(setups)))
        stretches += [own.stretch_at(start).but(start=old_pin + start) for start in starts]
    return stretches


def _changes(sources: Sources, before: str | None, after: str | None) -> tuple[str, ...]:
    assert before and after
    with skipping_unreadable():
        return tuple(other_changes(sources.consumer, before, after, sources.pin(before), sources.pin(after)))
    return ()
