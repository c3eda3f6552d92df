import pytest

from demo.history import History
from tests.pins.samples import A, B, archive, consumer, override, with_entry
from workers.git.repository import Repository
from workers.pins import find_pin, other_changes


def between(repository, base, head):
    return other_changes(repository, base, head, find_pin(repository, base), find_pin(repository, head))


def other(checksum):
    return archive("v1", f'sha256 = "{checksum}"', "zlib", "https://github.com/madler/zlib")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            {"WORKSPACE": "# May\n" + archive(A, 'sha256 = "1f1f"'), "MODULE.bazel": override(A, 'integrity = "s-1"')},
            {"WORKSPACE": "# June\n" + archive(B, '\nsha256="2e2e"'), "MODULE.bazel": override(B, 'integrity = "s-2"')},
            [],
        ),
        ({"Makefile": f"# 0.8\nXLA_REV = {A}\nXLA_SHA256 = 1f"}, {"Makefile": f"XLA_REV = {B} #\nXLA_SHA256 = 2e"}, []),
        ({"WORKSPACE": archive(A), "old.cc": "x"}, {"WORKSPACE": archive(B), "old.cc": None}, ["old.cc"]),
        ({"WORKSPACE": archive(A)}, {"WORKSPACE": archive(B, 'patches = ["//:a"]')}, ["WORKSPACE"]),
        ({"WORKSPACE": archive(A) + other("1f1f")}, {"WORKSPACE": archive(B) + other("2e2e")}, ["WORKSPACE"]),
        ({"WORKSPACE": archive(A)}, {"WORKSPACE": None, "MODULE.bazel": override(B)}, ["MODULE.bazel", "WORKSPACE"]),
    ],
)
def test_lists_what_changed_besides_the_pin(tmp_path, before, after, expected):
    base, head = History(tmp_path).add("Before", before).add("After", after).write()
    assert between(Repository(tmp_path), base, head) == expected


def test_a_moved_submodule_is_only_the_pin(tmp_path):
    repository, start = consumer(tmp_path, {"README": ""})
    base, head = (with_entry(repository, start, "160000", commit, "xla") for commit in (A, B))
    assert between(repository, base, head) == []
