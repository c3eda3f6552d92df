"""The consumer's earlier pins."""

from collections.abc import Iterator
from itertools import islice

from bot.history.sources import Sources
from bot.record.history import PinnedState, Subject
from workers.git.errors import skipping_unreadable
from workers.pins import Pin

_FURTHEST_UPDATE = 200


def updates(sources: Sources, tree: str) -> Iterator[tuple[str, str, Pin]]:
    """Newest first: each commit that moved the pin, its parent, and the parent's pin."""
    # The history may go back to before XLA was pinned.
    with skipping_unreadable():
        pin = sources.pin(tree)
        while touched := sources.consumer.run("rev-list", "--first-parent", "-1", tree, "--", pin.file, *pin.files):
            if (parent := sources.consumer.find(f"{touched}^")) is None:
                return
            tree, newer, pin = parent, pin, sources.pin(parent)
            if pin.commit != newer.commit:
                yield touched, parent, pin


def earlier_states(sources: Sources, failing: Subject) -> list[PinnedState]:
    """The consumer as it was 1, 2, 4, ... pin updates ago, ending with its oldest pin if there are fewer."""
    assert failing.tree
    steps = {2**power for power in range(sources.request.limits.earlier_pins)}
    found = list(islice(updates(sources, failing.tree), max(steps, default=0)))
    states = []
    for back, (_, tree, pin) in enumerate(found, 1):
        if (back in steps or back == len(found)) and (commit := sources.xla.find(pin.commit)):
            subject = sources.as_pinned(failing.but(xla=commit, tree=tree), tree, pin)
            states.append(PinnedState(updates_back=back, subject=subject))
    return states


def update_that_brought(sources: Sources, head: str, culprit: str) -> str | None:
    """The newest pin update, up to `head`, whose parent's pin lacks the culprit."""
    pinned = None
    with skipping_unreadable():
        pinned = sources.xla.find(sources.pin(head).commit)
    if pinned is None or not sources.xla.is_ancestor(culprit, pinned):
        return None
    for update, _, earlier in islice(updates(sources, head), _FURTHEST_UPDATE):
        commit = sources.xla.find(earlier.commit)
        if commit and not sources.xla.is_ancestor(culprit, commit):
            return update
    return None
