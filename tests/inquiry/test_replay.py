"""The rules of the replay, as bot/inquiry/__init__.py gives them."""

from bot.coordinator.lifecycle import BUG
from bot.history import ends, lines
from bot.history.sources import Sources
from bot.inquiry.case import Case
from bot.record.history import XLA, History
from bot.record.request import Request
from config.settings import Repo


def test_history_that_is_kept_in_the_wrong_place_ends_the_bisection_instead_of_looping(bench, monkeypatch):
    bench.xla(2)
    monkeypatch.setattr(Case, "keep_ends", lambda case, ends: None)
    answer = bench.run()
    assert (answer["verdict"], answer["reason"]) == ("inconclusive", BUG)


def test_the_released_readers_still_store_what_they_read(bench):
    commits = bench.xla(3)
    request = Request(settings=Repo(upstream=str(bench.upstream)), good=commits[0], bad=commits[3])
    sources = Sources(request, History(), bench.folder, lambda: None)
    ends.read_ends(sources)
    lines.read_xla_line(sources, sources.history.ends)
    assert [commit.sha for commit in sources.history.lines[XLA].commits] == commits
