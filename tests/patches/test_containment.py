"""Each case checks the reason too, so that it fails without its guard even where a tool has one of its own."""

import pytest

from workers.patches import PatchRejected
from workers.patches.model import Refusal
from workers.patches.tools import _read
from workers.patches.unified import Diff


def create(name, mode=None):
    header = f"diff --git {name} {name}\nnew file mode {mode}\n" if mode else ""
    return f"{header}--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n"


def edit(path):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (create("b/../escaped"), "outside the source tree"),
        (create('"b/\\056\\056/escaped"'), "outside the source tree"),
        (create("OUTSIDE/new"), "outside the source tree"),
        (create("b/.git/config"), "outside the source tree"),
        (create("b/src/.GIT./hooks/x"), "outside the source tree"),
        ("diff --git a/run b/x\nrename from run\nrename to ../x\n", "outside the source tree"),
        (create('"b/line\\nbreak"'), "not a usable file name"),
        (create("b/" + "n" * 300), "not a usable file name"),
        (create("b/new", "120000"), "touches a symbolic link"),
        (create("b/new", "160000"), "touches a symbolic link or a submodule"),
        (edit("link"), "link is a symbolic link"),
        (edit("door/file"), "lies under door"),
        (create("b/door/deep/new"), "lies under door"),
        (create("b/module/new"), "lies under module"),
        (create("b/run/new"), "lies under run"),
        (create("b/src"), "src is a symbolic link, a submodule or a folder"),
        ("Index: a/src/f\n1a\nx\n.\nw OUTSIDE/new\n", "ed script"),
        (create("b/new") + "Index: a/src/f\n1d\n", "ed script"),
    ],
    ids=lambda value: value[-24:],
)
def test_nothing_leads_out_of_the_tree(apply, tool, outside, text, reason):
    with pytest.raises(PatchRejected, match=reason):
        apply(tool, text.replace("OUTSIDE", str(outside)))
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"file": "a\n"}


def test_a_link_is_noticed_among_very_many_paths(apply):
    with pytest.raises(PatchRejected, match="lies under door"):
        apply("bazel", "".join(create(f"b/{number}") for number in range(150)) + create("b/door/new"))


def test_flags_are_checked_again_where_they_are_used(apply, outside):
    with pytest.raises(PatchRejected, match="not known to be harmless"):
        apply("patch", create("b/new"), args=("-p1", f"--directory={outside}"))


def test_gnu_patch_never_sees_lines_that_the_reader_did_not_understand(apply):
    hidden = "".join(f"X{line}\n" for line in create("b/hidden").splitlines())
    assert apply("patch", create("b/new") + hidden).keys() == {"new"}
    assert b"1a" not in Diff(b"Index: f\n  1a\n  x\n  .\n").understood


def test_a_file_that_the_tool_names_differently_is_refused(apply):
    with pytest.raises(PatchRejected, match=r"writes '\.git'"):
        apply("patch", create("b/.git x"))


def test_two_patches_cannot_make_a_path_both_file_and_folder(apply, tool):
    with pytest.raises(PatchRejected, match="both a file and a folder"):
        apply(tool, create("b/new"), create("b/new/inner"))


@pytest.mark.parametrize("target", ["file", "."])
def test_a_link_left_by_a_tool_is_not_read(tmp_path, outside, target):
    (tmp_path / "left").symlink_to(outside / target)
    with pytest.raises(Refusal, match="symbolic link"):
        _read(tmp_path)


def test_the_users_git_settings_do_not_reach_git_apply(apply, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[core]\nautocrlf = true\n[apply]\nwhitespace = fix\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert apply("git", create("b/new").replace("+x", "+x "))["new"].content == b"x \n"


@pytest.mark.parametrize(("tool", "module"), [("patch", "tools"), ("bazel", "bazel")])
def test_a_patch_that_takes_too_long_is_rejected(apply, monkeypatch, tool, module):
    monkeypatch.setattr(f"workers.patches.{module}.TOOL_SECONDS", -1)
    with pytest.raises(PatchRejected, match="took more than"):
        apply(tool, create("b/new"))
