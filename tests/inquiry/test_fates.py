"""A culprit's change must last to the bad end. These read real diffs."""

import pytest

from bot.history.fates import fate_of
from bot.record.history import Line
from demo.history import History, git
from tests.support.bisecting import TARGET, history
from workers.git.repository import Repository

LONG = "".join(f"int {name}();\n" for name in "abcdefgh")
RULE = 'name = "old"\n":core"\n":util"\n'
OTHER_RULE = 'name = "new"\n":api"\n":core"\n":mesh"\n":util"\n'


@pytest.mark.parametrize(
    ("before", "change", "later", "named", "undone"),
    [
        ({}, {"bug": "x\n"}, {"bug": None}, (), True),
        ({}, {"bug": ""}, {"bug": None}, (), True),
        ({"a": "keep\n"}, {"a": None}, {"a": "keep\n"}, (), True),
        ({"a": "good\n"}, {"a": "bad\n"}, {"a": "mended\n"}, (), True),
        ({"a": "size = 4\n"}, {"a": "size = 5\n"}, {"a": "size = 4\n"}, (), True),
        ({"a": "pin = 4\n"}, {"a": "pin = 5\n"}, {"a": "pin = 6\n"}, (), False),
        ({"a": "good\n"}, {"a": "bad\n"}, {"a": "bad\nmore\n"}, (), False),
        ({"a": "good\n"}, {"a": "bad\n"}, {"a": "  bad\n"}, (), False),
        ({"a": "good\n"}, {"a": "bad\n"}, {"a": None, "b": "bad\n"}, (), False),
        ({"a": "good\n"}, {"a": "bad\n"}, {"a": "", "b": "bad\n"}, ("a:1",), True),
        ({"a": "moved\n"}, {"a": None, "b": "moved\n"}, {"a": "moved\n", "b": None}, (), True),
        ({}, {"a.h": LONG}, {"a.h": LONG.replace("int a", "long a")}, (), False),
        ({}, {"a.h": LONG}, {"a.h": LONG.replace("int a", "long a")}, ("external/xla/a.h:1",), True),
        ({"BUILD": RULE}, {"BUILD": ""}, {"BUILD": OTHER_RULE}, (), False),
        ({"BUILD": RULE}, {"BUILD": ""}, {"BUILD": OTHER_RULE}, ("BUILD:1",), True),
        ({"BUILD": RULE}, {"BUILD": ""}, {"BUILD": OTHER_RULE + RULE}, (), True),
        ({"BUILD": RULE}, {"BUILD": ""}, {"BUILD": RULE.replace("old", "renamed")}, (), True),
        ({"BUILD": RULE + "end\n"}, {"BUILD": "end\n"}, {"BUILD": '":core"\n":util"\nend\n' + LONG}, (), True),
        ({"BUILD": RULE + "end\n"}, {"BUILD": "end\n"}, {"BUILD": '":core"\nend\n":util"\n'}, (), False),
    ],
)
def test_which_later_commits_undo_a_change(tmp_path, before, change, later, named, undone):
    commits = history(tmp_path / "xla.git", 5, {0: before, 2: change, 4: later})
    repository = Repository.open(tmp_path / "xla.git")
    line = Line(url="", commits=list(map(repository.describe, commits)), stretches=[])
    assert fate_of(repository, line, 2, named).undone_by == (commits[4],) * undone


def test_a_rollback_that_cites_no_hash_leads_on_to_the_lasting_break(bench):
    commits = bench.xla(16, {3: {"errors/a": TARGET}, 11: {"errors/a": None}, 14: {"errors/b": TARGET}})
    assert bench.run().named == ("culprit", commits[14])


def test_a_merge_is_called_one(bench):
    commits = bench.xla(2)
    side = History(bench.upstream).commit("Break", {"errors/t": TARGET}, "refs/heads/side", commits[2])
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    merge = git(bench.upstream, *who, "commit-tree", "-m", "Docs", "-p", commits[2], "-p", side, "side^{tree}")
    answer = bench.run(bad=merge)
    assert answer.named == ("culprit", merge)
    assert "is a merge" in answer["notes"][0] and side[:10] in answer["notes"][0]
