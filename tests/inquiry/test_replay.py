"""The rules of the replay, as bot/inquiry/__init__.py gives them."""

from bot.coordinator.lifecycle import BUG
from bot.inquiry import case


def test_history_that_is_kept_in_the_wrong_place_ends_the_bisection_instead_of_looping(bench, monkeypatch):
    bench.xla(2)
    monkeypatch.setattr(case, "resolve_ends", lambda sources: None)
    answer = bench.run()
    assert (answer["verdict"], answer["reason"]) == ("inconclusive", BUG)
