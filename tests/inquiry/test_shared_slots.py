"""A bisection whose warm slot is another's turn."""

from benchmarks.scripted import ScriptedFleet
from bot.inquiry.case import Offer
from tests.support.scripted import FAIL, bisect


def test_a_build_moves_to_a_free_slot_when_the_warm_one_is_anothers_turn(monkeypatch):
    offer = ScriptedFleet.offer

    def shared(fleet, bisection, need):
        whole = offer(fleet, bisection, need)
        last = bisection.trials[-1].slot if bisection.trials else None
        free = tuple(slot for slot in whole.free if slot.name != last)[: 0 if bisection.running else 1]
        return Offer(whole.everyone, free, tuple(slot for slot in whole.free if slot.name == last))

    def settle(fleet, bisection, ended, wants, settle=ScriptedFleet.settle):
        assert bisection.running or not bisection.active or "Reading" in bisection.progress.activity
        settle(fleet, bisection, ended, wants)

    monkeypatch.setattr(ScriptedFleet, "offer", shared)
    monkeypatch.setattr(ScriptedFleet, "settle", settle)
    assert bisect(5, test={2: FAIL}, slots=2).named == ("culprit", 2)
