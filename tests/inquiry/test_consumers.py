import pytest

from bot.record.request import Origin
from demo.history import History, git
from tests.support.bisecting import FIRST_ERROR, OTHER, TARGET, replacing, workspace

BREAK = {"errors/t": "FAILED"}
OLD_PATCH, NEW_PATCH = replacing("flags", "old", "old patched"), replacing("flags", "new", "new patched")
PATCHED = f'grep -q patched "$XLA_DIR/flags" || {{ echo "{OTHER}"; exit 1; }}; {FIRST_ERROR}'
# Each tree builds only against the API that it was written for.
MATCHING_API = f'cmp -s api "$XLA_DIR/api" || {{ echo "{OTHER}"; exit 1; }}; {FIRST_ERROR}'


def pin_update(bench, old=0, new=-1, base=None, head=None):
    pins = [{"WORKSPACE": workspace(bench.commits[number])} for number in (old, new)]
    return bench.pull(pins[0] | (base or {}), pins[1] | (head or {}))


def rebased_patch(bench):
    base = {"WORKSPACE": workspace(bench.commits[0], ["a.diff"]), "patches/a.diff": OLD_PATCH}
    head = {"WORKSPACE": workspace(bench.commits[-1], ["a.diff"]), "patches/a.diff": NEW_PATCH}
    return bench.pull(base, head)


@pytest.mark.slow
def test_the_old_pin_is_read_at_the_merge_base(bench):
    commits = bench.xla(10, {2: BREAK})
    options = pin_update(bench)
    moved_on = History(bench.consumer).commit(
        "Later", {"WORKSPACE": workspace(commits[6])}, "refs/heads/x", options["base"]
    )
    assert bench.run(**options | {"base": moved_on}).named == ("culprit", commits[2])


@pytest.mark.parametrize("culprit", [3, 9])
@pytest.mark.slow
def test_each_commit_gets_the_patch_set_that_applies_to_it(bench, culprit):
    commits = bench.xla(12, {0: {"flags": "old\n"}, 6: {"flags": "new\n"}, culprit: BREAK})
    answer = bench.run(build=PATCHED, **rebased_patch(bench))
    assert (answer.named, answer["differences"]) == (("culprit", commits[culprit]), [])
    assert {trial["outcome"] for trial in answer["trials"]} == {"passed", "failed"}


@pytest.mark.slow
def test_where_no_common_patches_build_both_sides_the_verdict_says_what_differed(bench):
    commits = bench.xla(12, {0: {"flags": "old\n"}, 6: {"flags": "new\n"} | BREAK})
    answer = bench.run(build=PATCHED, **rebased_patch(bench))
    assert (answer.named, answer["together"]) == (("range", None), commits[6])
    assert [text.partition(":")[0] for text in answer["differences"]] == ["patches"]
    assert "changed together" in answer.text


@pytest.mark.slow
def test_the_proof_is_repeated_on_patches_that_both_sides_take(bench):
    commits = bench.xla(12, {0: {"flags": "old\n"}, 6: {"flags": "new\n"} | BREAK})
    answer = bench.run(**rebased_patch(bench))
    verdict = answer.bisection.verdict
    assert (answer.named, answer["differences"]) == (("culprit", commits[6]), [])
    assert verdict.good_side.subject.patches == verdict.bad_side.subject.patches == ()


@pytest.mark.slow
def test_a_failure_that_the_new_patch_brings_is_not_blamed_on_xla(bench):
    bench.xla(12, {0: {"flags": "old\n"}, 6: {"flags": "new\n"}})
    build = f'! grep -q "new patched" "$XLA_DIR/flags" || {{ echo "{TARGET}"; exit 1; }}'
    answer = bench.run(build=build, **rebased_patch(bench))
    assert (answer.named, answer["cause"]) == (("already_broken", None), "consumer")


@pytest.mark.slow
def test_where_neither_set_applies_the_patches_are_tried_one_by_one(bench):
    files = {"flags": "old\n", "other": "x\n"}
    commits = bench.xla(12, {0: files, 3: {"other": "y\n"}, 6: BREAK, 10: {"other": "x\n"}})
    patches = {"patches/a.diff": OLD_PATCH, "patches/b.diff": replacing("other", "x", "z")}
    pins = [{"WORKSPACE": workspace(commits[end], ["a.diff", "b.diff"])} for end in (0, -1)]
    answer = bench.run(build=PATCHED, **bench.pull(pins[0] | patches, pins[1]))
    assert answer.named == ("culprit", commits[6])
    assert {t["commit"]: t["patches"] for t in answer["trials"]}[commits[6]] == ["patches/a.diff"]


@pytest.mark.parametrize("log", [None, "Error in fail: Error applying patch /ci/patches/a.diff:\nHunk #1 FAILED at 1."])
def test_a_patch_that_stopped_applying_needs_no_build(bench, log):
    commits = bench.xla(12, {0: {"flags": "old\n"}, 7: {"flags": "new\n"}})
    base = {"WORKSPACE": workspace(commits[0], ["a.diff"]), "patches/a.diff": OLD_PATCH}
    answer = bench.run(log=log, **bench.pull(base, {"WORKSPACE": workspace(commits[-1], ["a.diff"])}))
    assert (answer.named, answer["builds"]) == (("culprit", commits[7]), 0)
    assert "the patch does not apply" in answer.text


@pytest.mark.slow
def test_a_fix_up_patch_opens_a_stretch_that_would_hide_the_culprit(bench, tmp_path):
    commits = bench.xla(12, {0: {"flags": "patched\n"}, 4: {"flags": "old\n"}, 6: BREAK, 9: {"flags": "patched\n"}})
    (tmp_path / "fixup.diff").write_text(OLD_PATCH)
    fixups = [{"patch": "fixup.diff", "first": commits[4], "last": commits[8]}]
    assert bench.run(build=PATCHED)["verdict"] == "range"
    assert bench.run(repo={"build": PATCHED, "fixups": fixups}).named == ("culprit", commits[6])


@pytest.mark.parametrize("culprit", [3, 13])
@pytest.mark.slow
def test_each_commit_gets_the_tree_that_can_build_it(bench, culprit):
    commits = bench.xla(16, {0: {"api": "1"}, 10: {"api": "2"}, culprit: BREAK})
    options = pin_update(bench, base={"api": "1"}, head={"api": "2"})
    answer = bench.run(build=MATCHING_API, **options)
    verdict = answer.bisection.verdict
    assert answer.named == ("culprit", commits[culprit])
    assert (
        verdict.good_side.subject.tree == verdict.bad_side.subject.tree == options["base" if culprit < 10 else "head"]
    )


def test_an_error_in_the_consumers_own_change_is_not_put_on_the_commit_where_the_trees_meet(bench):
    commits = bench.xla(8, {0: {"api": "1"}, 5: {"api": "2"}})
    options = pin_update(bench, base={"api": "1"}, head={"api": "2", "own.cc": "own.cc:1:1: error: expected ';'"})
    answer = bench.run(build=f"({MATCHING_API}) && ! cat own.cc 2>/dev/null", **options)
    assert (answer.named, answer["candidates"]) == (("range", None), [commits[5]])
    assert answer["together"] == commits[5] and answer["differences"][0].startswith("consumer tree")


def test_a_tree_that_loads_a_missing_file_is_not_tried_first(bench):
    commits = bench.xla(16, {0: {"api": "1", "a.bzl": ""}, 3: BREAK, 10: {"api": "2", "a.bzl": None, "b.bzl": ""}})
    base = {"api": "1", "WORKSPACE": workspace(commits[0], extra='load("@xla//:a.bzl", "a")')}
    head = {"api": "2", "WORKSPACE": workspace(commits[-1], extra='load("@xla//:b.bzl", "b")')}
    answer = bench.run(build=MATCHING_API, **bench.pull(base, head))
    assert answer.named == ("culprit", commits[3])
    assert "skipped" not in {trial["outcome"] for trial in answer["trials"]}


@pytest.mark.slow
def test_changes_that_fail_on_the_old_pin_too_clear_xla_and_are_listed(bench):
    bench.xla(8)
    answer = bench.run(build="! cat bug.cc", **pin_update(bench, head={"bug.cc": TARGET}))
    assert (answer.named, answer["cause"], answer["consumer_changes"]) == (
        ("already_broken", None),
        "consumer",
        ["bug.cc"],
    )
    assert answer.text.startswith("XLA is not the cause") and "- bug.cc" in answer.text


@pytest.mark.slow
def test_a_pin_that_moves_backward_names_the_fix_that_it_loses(bench):
    commits = bench.xla(12, {0: BREAK, 7: {"errors/t": None}})
    answer = bench.run(**pin_update(bench, old=12, new=2))
    assert answer.named == ("fix", commits[7])
    assert "loses the fix" in answer.text


@pytest.mark.slow
def test_a_pin_on_a_fork_is_followed_only_if_the_fork_is_configured(bench, tmp_path):
    commits = bench.xla(4)
    fork = History(tmp_path / "fork.git")
    fork.path.joinpath("objects/info/alternates").write_text(f"{bench.upstream}/objects\n")
    forked = fork.add("Fork 1").add("Fork 2", BREAK).add("Fork 3").write(parent=commits[2])
    options = bench.pull({"WORKSPACE": workspace(commits[4])}, {"WORKSPACE": workspace(forked[-1])})
    assert "`forks`" in bench.run(**options)["reason"]
    answer = bench.run(repo={"build": FIRST_ERROR, "forks": [fork.path]}, **options)
    assert answer.named == ("culprit", forked[-2])
    assert commits[2][:10] in answer["notes"][0]


def test_the_address_in_a_pin_is_never_fetched(bench, tmp_path):
    commits, fork = bench.xla(2), tmp_path / "fork.git"
    git(tmp_path, "clone", "--quiet", "--bare", str(bench.upstream), str(fork))
    forked = History(fork).commit("Unreviewed", BREAK)
    rule = f'git_repository(name = "xla", remote = "{fork}", commit = "{{}}")'
    answer = bench.run(**bench.pull({"WORKSPACE": rule.format(commits[0])}, {"WORKSPACE": rule.format(forked)}))
    assert answer["trials"] == [] and f"at {fork}, which is not a commit" in answer["reason"]


@pytest.mark.slow
def test_a_consumer_finds_xla_where_its_submodule_is(bench, tmp_path):
    commits, work = bench.xla(6, {4: BREAK}), tmp_path / "work"
    git(tmp_path, "init", "-q", "work")
    (work / ".gitmodules").write_text('[submodule "xla"]\npath = deps/xla\nurl = https://github.com/openxla/xla\n')
    git(work, "add", ".gitmodules")
    for pin in (commits[0], commits[6]):
        git(work, "update-index", "--add", "--cacheinfo", f"160000,{pin},deps/xla")
        git(work, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "Update the pin")
    options = {"consumer": str(work), "base": "HEAD^", "head": "HEAD", "good": None, "bad": None}
    answer = bench.run(build="test -e deps/xla/number && test ! -e deps/xla/errors/t", **options)
    assert answer.named == ("culprit", commits[4])


def nightly(bench, trees, base, **options):
    revisions = {"consumer": str(bench.consumer), "base": trees[0], "head": trees[-1], "good": None, "bad": None}
    return bench.run(more={"origin": Origin(kind="nightly"), "base": base}, **revisions | options)


def consumer_history(bench, pins, changes=None):
    consumer = History(bench.consumer)
    for number, pin in enumerate(pins):
        files = {"WORKSPACE": workspace(bench.commits[pin]), "number": str(number)} | (changes or {}).get(number, {})
        consumer.add(f"Consumer {number}", files)
    return consumer.write()


@pytest.mark.parametrize("pins", [[2] * 8, [2, 2, 2, 2, 2, 6, 6, 6]])
@pytest.mark.slow
def test_a_nightly_broken_by_the_consumer_names_the_consumers_commit(bench, pins):
    bench.xla(6)
    trees = consumer_history(bench, pins, {3: {"bug.cc": TARGET}})
    answer = nightly(bench, trees, trees[0], build="! cat bug.cc")
    assert (answer.named, answer["repository"]) == (("culprit", trees[3]), "consumer")


@pytest.mark.parametrize("pins", [[2], [2, 2, 2], [2, 4, 6]])
def test_a_last_good_state_that_now_fails_means_that_the_environment_changed(bench, pins):
    bench.xla(6, {0: BREAK})
    trees = consumer_history(bench, pins)
    answer = nightly(bench, trees, trees[0])
    assert (answer.named, answer["cause"]) == (("already_broken", None), "environment")


@pytest.mark.slow
def test_a_nightly_with_no_passing_run_steps_back_through_earlier_pins(bench):
    commits = bench.xla(24, {13: BREAK})
    trees = consumer_history(bench, [0, 3, 6, 9, 9, 12, 15, 15, 18, 21, 24])
    answer = nightly(bench, trees, None)
    assert answer.named == ("culprit", commits[13])
    assert answer.bisection.verdict.aftermath.brought_in_by == trees[6]
    assert [trial["commit"] for trial in answer["trials"][:4]] == [commits[number] for number in (24, 21, 18, 12)]


def test_stepping_back_ends_with_its_budget(bench):
    bench.xla(8, {0: BREAK})
    answer = nightly(bench, consumer_history(bench, range(9)), None, limits={"earlier_pins": 2})
    assert (answer.named, answer["builds"]) == (("already_broken", None), 3)
    assert "2 pin updates ago" in answer["reason"]
