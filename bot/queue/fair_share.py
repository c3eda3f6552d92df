"""Whose turn it is for a free slot.

People go before nightlies. Then the repository that holds the fewest slots goes first, or the one served longest
ago. Within a repository the oldest request goes first, which keeps its caches warm.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from workers.config.model import Value
from workers.host.slot import SlotStatus
from workers.trial import Need


class Ticket(Value):
    """A bisection that could use another slot."""

    bisection: str
    repo: str
    nightly: bool
    created: float
    need: Need
    shuns: tuple[str, ...] = ()
    """Slots that it will not use. Were its turn spent on one, it would never get another."""


class Claim(Value):
    """A slot is in use by this bisection."""

    bisection: str
    repo: str


def in_turn(tickets: Sequence[Ticket], claims: Sequence[Claim], served: Mapping[str, float]) -> list[Ticket]:
    """The tickets in the order of their turns. `served` has the time of each repository's last trial."""
    by_repo = Counter(claim.repo for claim in claims)
    by_bisection = Counter(claim.bisection for claim in claims)
    return sorted(
        tickets,
        key=lambda t: (t.nightly, by_repo[t.repo], by_bisection[t.bisection], served.get(t.repo, 0), t.created),
    )


def allot(
    free: Sequence[SlotStatus], tickets: Sequence[Ticket], claims: Sequence[Claim], served: Mapping[str, float]
) -> dict[str, str]:
    """The bisection that each free slot should go to."""
    claims, allotted = list(claims), {}
    # Slots without GPUs go first, so that GPUs are left for the trials that need them.
    for slot in sorted(free, key=lambda slot: len(slot.gpus)):
        takers = [ticket for ticket in in_turn(tickets, claims, served) if not slot.lacks(ticket.need)]
        takers.sort(key=lambda ticket: slot.name in ticket.shuns)
        if takers:
            allotted[slot.name] = takers[0].bisection
            claims.append(Claim(bisection=takers[0].bisection, repo=takers[0].repo))
    return allotted
