"""A slot's checkout changes as little as it can, so that builds are incremental."""

from demo.history import git
from workers.system.folders import remove_tree
from workers.trial import Patch

PATCH = Patch(name="a.diff", content=b"--- a/lib/stable.h\n+++ b/lib/stable.h\n@@ -1 +1 @@\n-stable\n+patched\n")


def identity(path):
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def test_only_files_that_differ_are_written(trials):
    trials.output("true")
    before = identity(trials.checkout / "lib/stable.h")
    assert trials.output("cat version; git rev-parse HEAD", at=2) == ["2", trials.upstream.commits[2]]
    assert identity(trials.checkout / "lib/stable.h") == before


def test_a_patch_that_is_applied_again_leaves_its_file_untouched(trials):
    assert trials.output("cat lib/stable.h", patches=(PATCH,)) == ["patched"]
    before = identity(trials.checkout / "lib/stable.h")
    assert trials.output("cat version lib/stable.h", at=1, patches=(PATCH,)) == ["1", "patched"]
    assert identity(trials.checkout / "lib/stable.h") == before
    assert trials.output("cat lib/stable.h", at=1) == ["stable"]


def test_ignored_outputs_stay_only_where_wanted_and_other_changes_go(trials):
    build = "ls; cat lib/stable.h; touch kept.o stray; echo edited > lib/stable.h"
    assert trials.output(build) == ["lib", "version", "stable"]
    assert trials.output(build, at=1, keep_outputs=True) == ["kept.o", "lib", "version", "stable"]
    assert trials.output(build, at=1, keep_outputs=True, fresh=True) == ["lib", "version", "stable"]
    assert trials.output(build, at=2) == ["lib", "version", "stable"]


def test_a_slot_that_holds_the_build_only_tests(trials):
    trial = {"build": "echo building", "test": "echo testing", "build_key": "same"}
    assert trials.output(**trial) == ["building", "testing"]
    assert trials.output(**trial, runs=2) == ["testing", "testing"]
    remove_tree(trials.checkout)
    assert trials.output(**trial) == ["building", "testing"]


def test_a_slot_keeps_the_workspaces_of_three_owners(trials):
    for fork in range(5):
        trials.output("true", trust=f"fork:{fork}")
    assert len(list(trials.slot.workspace.root.parent.iterdir())) == 3
    assert trials.slot.workspace.intact


def test_a_build_sees_the_tags_and_the_end_of_a_shallow_history(trials, tmp_path):
    git(trials.upstream.path, "tag", "v1.0", trials.upstream.commits[1])
    git(tmp_path, "clone", "--quiet", "--depth=2", f"file://{trials.upstream.path}", "shallow")
    build = "git describe --tags --abbrev=0; git rev-list --count HEAD"
    for url, commits in ((trials.url, "3"), (f"{tmp_path}/shallow", "2"), (f"file://{tmp_path}/shallow", "2")):
        trials.url = url
        assert trials.output(build, at=2) == ["v1.0", commits]


def test_a_worker_without_the_local_clone_or_its_commit_is_unfit(trials, tmp_path):
    stale = trials.run("true", at="ab" * 20).trouble
    trials.url = str(tmp_path / "elsewhere")
    missing = trials.run("true").trouble
    assert (stale.kind, missing.kind) == ("unfit", "unfit") and trials.url in missing.reason


def test_a_clone_without_blobs_is_checked_out_and_left_as_it_is(trials, tmp_path):
    git(trials.upstream.path, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--quiet", "--filter=blob:none", "--no-checkout", f"file://{trials.upstream.path}", "thin")
    trials.url, before = str(tmp_path / "thin"), sorted((tmp_path / "thin").rglob("*"))
    assert trials.output("cat version", at=1) == ["1"]
    assert sorted((tmp_path / "thin").rglob("*")) == before
