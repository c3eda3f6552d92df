import subprocess

import pytest

from demo.history import History
from tests.support.bisecting import ALL_ERRORS, FIRST_ERROR, OTHER, TARGET, history, replacing, workspace

BREAK, MEND = {"errors/target": TARGET + "\n"}, {"errors/target": None}


@pytest.mark.parametrize(("number", "verdict"), [(5, "confirmed"), (8, "cleared")])
def test_verify_builds_the_commit_and_its_parent(bench, number, verdict):
    commits = bench.xla(10, {5: BREAK})
    answer = bench.run("verify", more={"revision": commits[number][:9]})
    assert answer.named == (verdict, commits[5] if verdict == "confirmed" else None)
    assert {trial["commit"] for trial in answer["trials"]} == set(commits[number - 1 : number + 1])
    assert answer["good_side"]["commit"] == commits[number - 1]


def test_find_fix_names_the_first_commit_that_passes_again(bench):
    commits = bench.xla(30, {0: BREAK, 19: MEND})
    answer = bench.run("fix", bad=commits[2])
    assert answer.named == ("fix", commits[19])
    assert answer.text.startswith(f"Fixed by XLA commit {commits[19][:10]}")


@pytest.mark.parametrize("bad", [2, 8])
def test_find_fix_says_when_there_is_none(bench, bad):
    commits = bench.xla(8, {0: BREAK})
    answer = bench.run("fix", bad=commits[bad])
    assert answer.named == ("already_broken", None) and answer.text.startswith("Not fixed yet")


@pytest.mark.slow
def test_a_fix_that_was_reverted_comes_with_a_warning(bench):
    commits = bench.xla(12, {0: BREAK, 3: MEND, 11: BREAK}, {11: lambda earlier: f"Reverts {earlier[3]}"})
    answer = bench.run("fix", bad=commits[0])
    assert (answer.named, answer["reverted_by"]) == (("fix", commits[3]), commits[11])
    assert "Upstream reverted this fix" in answer.text


@pytest.mark.slow
def test_a_culprit_comes_with_its_upstream_revert_at_no_further_build(bench):
    commits = bench.xla(12, {3: BREAK, 10: MEND}, {10: lambda earlier: f"Reverts {earlier[3]}"})
    answer = bench.run(bad=commits[6])
    assert (answer["commit"], answer["reverted_by"]) == (commits[3], commits[10])
    assert {trial["commit"] for trial in answer["trials"]} <= set(commits[:7])
    assert "(unproven)" in answer.text


@pytest.mark.slow
def test_a_workaround_is_a_patch_that_was_seen_to_pass_on_the_bad_pin(bench, tmp_path):
    commits = bench.xla(4, {0: {"code": "a\nb\nc\n"}, 4: {"code": "a\nb\nc\nd\n"}})
    xla = history(bench.upstream, 0, {0: {"number": "4\n", "code": "a\nbug\nc\nd\n"}})
    bench.commits = history(bench.upstream, 0, {0: {"number": "6\n", "code": "a\nbug\nc\nd\ne\n"}})
    answer = bench.run(build="! grep bug code", workaround=True)
    [tried] = answer["workarounds"]
    assert (tried["kind"], tried["commit"], tried["outcome"]) == ("revert", xla[len(commits)], "passes")
    (tmp_path / "code").write_text("a\nbug\nc\nd\ne\n")
    subprocess.run(["patch", "-p1", "-F0"], input=tried["patch"], text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "code").read_text() == "a\nb\nc\nd\ne\n"


@pytest.mark.slow
def test_a_revert_that_conflicts_gives_no_patch(bench):
    bench.xla(6, {3: BREAK})
    [tried] = bench.run(workaround=True)["workarounds"]
    assert (tried["outcome"], tried["patch"]) == ("conflicts", None)


@pytest.mark.parametrize("changes", [{2: BREAK}, {2: BREAK, 3: {"errors/other": OTHER}}], ids=["one", "two"])
@pytest.mark.slow
def test_the_undoing_that_was_seen_to_pass_is_offered_where_a_revert_conflicts(bench, changes):
    bench.xla(4, changes)
    answer = bench.run(workaround=True, more={"all_breaks": True})
    [tried] = answer["workarounds"]
    assert (tried["outcome"], tried["patch"].count("deleted file")) == ("passes", len(changes))
    assert "conflicts" not in answer.text


@pytest.mark.slow
def test_a_workaround_is_tried_without_the_patch_that_does_not_apply(bench):
    commits = bench.xla(2, {1: BREAK | {"number": "0\n"}})
    head = {"WORKSPACE": workspace(commits[2], ["p.diff"]), "patches/p.diff": replacing("number", "nope", "b")}
    answer = bench.run(**bench.pull({"WORKSPACE": workspace(commits[0])}, head), log=TARGET, workaround=True)
    assert [tried["outcome"] for tried in answer["workarounds"]] == ["passes"]
    assert "p.diff does not apply to the bad pin" in answer.text


@pytest.mark.slow
def test_a_dependency_pinned_on_a_fork_is_searched_with_the_forks_commits(bench, tmp_path):
    main = history(tmp_path / "dep.git", 6, {0: {"a": "old\n", "b": "old\n"}, 3: {"a": "new\n"}, 5: {"fixed": ""}})
    fork = History(tmp_path / "dep.git").add("Lands later", {"a": "new\n"}).add("Never lands", {"b": "new\n"})
    url = f"https://github.com/someone/dep/archive/{fork.write('refs/pull/1/head', main[1])[-1]}.zip"
    pin = f'tf_http_archive(name = "dep", urls = ["{url}"])'
    commits = bench.xla(0, {0: {"third_party/dep/workspace.bzl": f"def repo():\n    {pin}\n"}})
    build = f'cd $DEPENDENCY_DIR; ! grep old a b || exit 125; [ -e fixed ] || ! echo "{TARGET}"'
    repo = {"build": build, "dependencies": {"dep": {"url": tmp_path / "dep.git"}}}
    answer = bench.run("fix", bad=commits[0], repo=repo, more={"dependency": "dep"})
    assert answer.named == ("fix", main[5]), answer.text
    assert f"branches off, at {main[1][:10]}" in answer.text


@pytest.mark.slow
def test_the_fix_is_picked_onto_the_failing_commit(bench):
    commits = bench.xla(3, {0: BREAK})
    fix = history(bench.upstream, 0, {0: MEND | {"number": "3\n"}})[-1]
    [tried] = bench.run("fix", bad=commits[1], workaround=True)["workarounds"]
    assert (tried["kind"], tried["commit"], tried["outcome"]) == ("pick", fix, "passes")


@pytest.mark.parametrize(
    ("build", "first", "second"), [(FIRST_ERROR, 4, 11), (FIRST_ERROR, 11, 4), (ALL_ERRORS, 11, 4)]
)
@pytest.mark.slow
def test_all_finds_a_break_that_hides_behind_another(bench, build, first, second):
    commits = bench.xla(16, {first: {"errors/a": TARGET + "\n"}, second: {"errors/b": OTHER + "\n"}})
    answer = bench.run(log=TARGET, build=build, more={"all_breaks": True})
    assert answer.named == ("culprit", commits[first])
    assert [(found["commit"], found["error"]) for found in answer["breaks"]] == [
        (commits[number], error) for number, error in sorted([(first, TARGET), (second, OTHER)])
    ]


def test_what_is_proven_stands_when_the_budget_ends_the_search_for_more(bench):
    commits = bench.xla(40, {4: {"errors/a": TARGET}, 30: {"errors/b": "FAILED"}})
    answer = bench.run(log=TARGET, more={"all_breaks": True}, limits={"builds": 7})
    assert answer.named == ("culprit", commits[4]) and "limits.builds" in answer["notes"][0]


def llvm_pin(commit):
    text = f'def repo():\n    LLVM_COMMIT = "{commit}"\n    tf_http_archive(name = "llvm-raw", urls = [\n'
    text += '        "https://github.com/llvm/llvm-project/archive/{commit}.tar.gz".format(commit = LLVM_COMMIT)])\n'
    return {"third_party/llvm/workspace.bzl": text}


@pytest.mark.slow
def test_a_culprit_that_moves_a_dependency_is_followed_into_it(bench, tmp_path):
    llvm = history(tmp_path / "llvm.git", 12, {7: BREAK})
    commits = bench.xla(8, {0: llvm_pin(llvm[1]), 5: llvm_pin(llvm[11]) | BREAK})
    [move] = bench.run()["dependencies"]
    assert (move["name"], move["old"], move["new"], move["inner"]) == ("llvm", llvm[1], llvm[11], None)

    recipe = {"url": tmp_path / "llvm.git", "build": FIRST_ERROR.replace("XLA_DIR", "DEPENDENCY_DIR")}
    answer = bench.run(repo={"build": FIRST_ERROR, "dependencies": {"llvm": recipe}})
    inner = answer["dependencies"][0]["inner"]
    assert (answer["commit"], inner["commit"], inner["good_side"]["commit"]) == (commits[5], llvm[7], llvm[6])
    assert f"llvm-project/compare/{llvm[1]}...{llvm[11]}" in answer.comment


NOISY = "n=$(($(cat {0}/n 2>/dev/null || echo 0) + 1)); echo $n > {0}/n; v=$(($(cat cost) + n * 7 % 5))"


@pytest.mark.parametrize(("worse", "verdict"), [("lower", "culprit"), ("higher", "not_reproduced")])
def test_a_metric_says_which_way_is_worse(bench, tmp_path, worse, verdict):
    bench.xla(2, {0: {"cost": "100"}, 2: {"cost": "60"}})
    test = NOISY.format(tmp_path) + r'; echo "{\"speed\": {\"items\": $v}}"'
    answer = bench.run(repo={"test": test, "metric": {"key": "speed.items", "worse": worse}})
    assert answer["verdict"] == verdict
    assert verdict != "culprit" or -45 < answer["slowdown"]["size"] < -35
