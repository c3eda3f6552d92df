import difflib

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from workers.config.errors import UserError
from workers.patches import PatchedFile, PatchRejected, touched_paths
from workers.trial import Patch

TEXT = "".join(f"{letter}\n" for letter in "abcdefghij")
HEADER = "--- a/src/f\n+++ b/src/f\n"
CHANGE = HEADER + "@@ -2,3 +2,3 @@\n b\n-c\n+C\n d\n"
UNDO = HEADER + "@@ -2,3 +2,3 @@\n b\n-C\n+c\n d\n"
CHANGED = {"src/f": PatchedFile(TEXT.replace("c", "C").encode())}
CREATE = "diff --git a/n/new b/n/new\nnew file mode 100755\n--- /dev/null\n+++ b/n/new\n@@ -0,0 +1 @@\n+x\n"
DELETE = "diff --git a/run b/run\ndeleted file mode 100755\n--- a/run\n+++ /dev/null\n@@ -1 +0,0 @@\n-#!/bin/sh\n"
RENAME = "diff --git a/run b/bin/go\nsimilarity index 100%\nrename from run\nrename to bin/go\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CHANGE, CHANGED),
        (CHANGE.replace("-2,3 +2,3", "-6,3 +6,3"), CHANGED),
        (f"From: me\nSubject: fix\n\nWhy.\n---\n src/f | 2 +-\n\n{CHANGE}-- \n2.40\n", CHANGED),
        (CHANGE.replace("src/f\n", "src/f\t2025-01-01 10:00:00.0 +0000\n"), CHANGED),
        (CREATE + DELETE, {"n/new": PatchedFile(b"x\n", executable=True), "run": None}),
        (RENAME, {"run": None, "bin/go": PatchedFile(b"#!/bin/sh\n", executable=True)}),
        ("diff --git a/run b/run\nold mode 100755\nnew mode 100644\n", {"run": PatchedFile(b"#!/bin/sh\n")}),
        ("--- a/two words\t\n+++ b/two words\t\n@@ -1 +1 @@\n-a\n+b\n", {"two words": PatchedFile(b"b\n")}),
        ('--- /dev/null\n+++ "b/\\303\\251"\n@@ -0,0 +1 @@\n+x\n', {"é": PatchedFile(b"x\n")}),
    ],
    ids=["change", "offset", "mail", "dates", "create-delete", "rename", "mode", "space", "quoted"],
)
def test_returns_the_files_that_changed(apply, tool, text, expected):
    assert apply(tool, text) == expected
    assert touched_paths(Patch(name="p", content=text.encode(), tool=tool)) == expected.keys()


def test_each_patch_sees_the_ones_before_it(apply, tool):
    assert apply(tool, CHANGE, UNDO) == {}


def test_no_patches_change_nothing(apply):
    assert apply("patch") == {}


def test_strips_as_many_folders_as_the_flags_say(apply, tool):
    assert apply(tool, CHANGE.replace("a/src", "src").replace("b/src", "src"), args=("-p0",)) == CHANGED


@pytest.mark.parametrize("second", [CHANGE, CHANGE.replace("src/f", "src/gone")], ids=["applied", "missing"])
def test_a_rejection_names_the_patch_as_bazel_does(apply, tool, second):
    with pytest.raises(PatchRejected) as caught:
        apply(tool, CHANGE, second)
    assert caught.value.patch.name == "1.diff"
    assert caught.value.log.startswith("Error applying patch 1.diff: ")
    assert "src/" in caught.value.log


def test_a_rejection_carries_the_tools_output(apply):
    with pytest.raises(PatchRejected) as caught:
        apply("patch", CHANGE.replace("-c", "-x"))
    assert caught.value.log.splitlines()[:2] == [
        "Error applying patch 0.diff: in src/f: Hunk #1 FAILED at 2.",
        "patching file src/f",
    ]


@pytest.mark.parametrize(
    ("text", "accepting"),
    [
        (HEADER + "@@ -1,5 +1,5 @@\n X\n b\n-c\n+C\n d\n e\n", {"patch"}),
        (CHANGE.replace(",3", ",4"), {"patch"}),
        (HEADER + "@@ -2,2 +2,2 @@\n b\n-c\n+C\n", {"patch", "bazel"}),
    ],
    ids=["fuzz", "last-hunk-cut-short", "no-trailing-context"],
)
def test_each_tool_is_as_strict_as_the_real_one(apply, tool, text, accepting):
    if tool in accepting:
        assert apply(tool, text) == CHANGED
    else:
        with pytest.raises(PatchRejected):
            apply(tool, text)


def test_bazel_overlooks_a_short_hunk_unless_it_is_the_last(apply):
    assert apply("bazel", HEADER + "@@ -1,3 +1,3 @@\n a\n@@ -2,2 +2,2 @@\n b\n-c\n+C\n") == CHANGED


def test_the_rules_flags_reach_the_tool(apply):
    spaced = CHANGE.replace("-c\n", "-c  \n")
    assert apply("patch", spaced, args=("-l", "-p1")) == CHANGED
    with pytest.raises(PatchRejected):
        apply("patch", spaced)


def test_a_missing_patch_program_has_a_remedy(apply, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    with pytest.raises(UserError, match="install GNU patch"):
        apply("patch", CHANGE)


@seed(1)
@settings(max_examples=25, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"abcdefghij", "", "-- a/x", "++ b/x", "1d", "@@ -1 +1 @@", "# c"]), min_size=1))
@pytest.mark.slow
def test_every_tool_turns_the_old_text_into_the_new(apply, lines):
    new = "".join(f"{line}\n" for line in [*lines, "end"])
    diff = "".join(difflib.unified_diff(TEXT.splitlines(True), new.splitlines(True), "a/src/f", "b/src/f"))
    for tool in ("patch", "git", "bazel"):
        assert apply(tool, diff) == {"src/f": PatchedFile(new.encode())}
