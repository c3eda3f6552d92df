"""What only real git and real shells can show. The other histories are rows of test_scenarios.py."""

import pytest

from demo.history import History, git
from tests.support.bisecting import ALL_ERRORS, FIRST_ERROR, OTHER, TARGET

BREAK, MEND = {"errors/target": TARGET}, {"errors/target": None}


def counting(tmp_path, condition, then):
    """A command that does `then` whenever its own call count `n` meets `condition`."""
    return (
        f"n=$(($(cat {tmp_path}/n 2>/dev/null || echo 0) + 1)); echo $n > {tmp_path}/n; if {condition}; then {then}; fi"
    )


def test_a_log_that_points_to_the_culprit_takes_two_commits_besides_the_bad_end(bench):
    commits = bench.xla(60, {0: {"xla/gpu.cc": "int a;\n"}, 23: BREAK | {"xla/gpu.cc": "Stream stream;\n"}})
    answer = bench.run(log=TARGET)
    assert (answer.named, len({trial["commit"] for trial in answer["trials"]})) == (("culprit", commits[23]), 3)


@pytest.mark.slow
def test_a_bug_that_shows_in_some_runs_is_proven_with_reruns_on_the_same_build(bench, tmp_path):
    commits = bench.xla(8, {5: {"bug": ""}})
    test = counting(tmp_path, "[ -e bug ] && [ $((n % 2)) = 0 ]", "echo 'AssertionError: wrong sum'; exit 1")
    answer = bench.run(build=f"echo >> {tmp_path}/builds", test=test)
    assert answer.named == ("culprit", commits[5])
    assert answer["builds"] == len((tmp_path / "builds").read_text()) < answer["runs"]
    assert answer["runs"] == int((tmp_path / "n").read_text())
    assert answer["confidence"] > 0.99 and "failed" in answer.text and " of " in answer.text


def test_passing_infrastructure_faults_are_tried_again(bench, tmp_path):
    commits = bench.xla(8, {5: BREAK})
    faulty = counting(tmp_path, "[ $n = 2 ] || [ $n = 3 ]", "echo 'cc1plus: No space left on device'; exit 1")
    answer = bench.run(build=f"{faulty}; {FIRST_ERROR}")
    assert answer.named == ("culprit", commits[5])
    assert [trial["outcome"] for trial in answer["trials"]].count("error") == 2


def test_a_lasting_infrastructure_fault_stops_the_search_with_its_reason(bench):
    commits = bench.xla(8)
    answer = bench.run(build="echo 'write error: No space left on device'; exit 1", limits={"attempts": 3})
    assert (answer.named, answer["candidates"]) == (("inconclusive", None), commits[1:])
    assert [trial["outcome"] for trial in answer["trials"]].count("error") == 3
    assert "No space left" in answer["reason"]


def test_a_reverted_commit_leads_on_to_the_one_that_breaks_the_bad_end(bench):
    changes = {
        0: {"xla/gpu.cc": "a\n"},
        4: {"bug": "", "xla/gpu.cc": "Stream s;\n"},
        26: {"bug": None},
        28: {"bug": ""},
    }
    commits = bench.xla(30, changes, {26: lambda earlier: f"Reverts {earlier[4]}"})
    answer = bench.run(log=TARGET, build=f'[ ! -e bug ] || {{ echo "{TARGET}"; exit 1; }}')
    assert answer.named == ("culprit", commits[28])
    assert answer["chain"] == [{"commit": commits[4], "reverted_by": commits[26], "cured": True}]


def test_several_jobs_share_the_search(bench):
    commits = bench.xla(40, {17: {"errors/t": "FAILED"}})
    answer = bench.run(jobs=3)
    assert answer.named == ("culprit", commits[17])
    assert len({trial["slot"] for trial in answer["trials"]}) == 3


@pytest.mark.slow
def test_a_test_that_hangs_is_a_failure_that_can_be_bisected(bench):
    commits = bench.xla(2, {2: {"hang": ""}})
    answer = bench.run(repo={"test": "[ ! -e hang ] || sleep 60", "test_minutes": 0.01})
    assert answer.named == ("culprit", commits[2])


@pytest.mark.slow
def test_a_stale_output_proves_nothing(bench):
    rule = "a.o: a.cc\n\tg++ -c a.cc\n"
    start = {".gitignore": "*.o", "Makefile": rule, "a.cc": '#include "a.h"\n', "a.h": ""}
    commits = bench.xla(8, {0: start, 2: {"a.h": "broken;"}, 6: {"a.cc": '#include "a.h"\n// touched\n'}})
    assert bench.run(build="make").named == ("culprit", commits[2])


@pytest.mark.parametrize("keep", [False, True])
def test_ignored_files_stay_between_builds_only_on_request(bench, tmp_path, keep):
    bench.xla(4, {0: {".gitignore": "*.o"}, 2: BREAK})
    bench.run(build=f"[ ! -e a.o ] || touch {tmp_path}/warm; touch a.o; {FIRST_ERROR}", keep_outputs=keep)
    assert (tmp_path / "warm").exists() == keep


def test_a_good_commit_on_a_merged_branch_is_not_taken_for_a_parent(bench):
    commits = bench.xla(6, {4: BREAK})
    side = History(bench.upstream).commit("Side", ref="refs/heads/side", parent=commits[1])
    who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    merge = git(bench.upstream, *who, "commit-tree", "-m", "Merge", "-p", commits[6], "-p", side, "main^{tree}")
    assert bench.run(good=side, bad=merge).named == ("culprit", commits[4])


def test_a_command_that_does_not_exist_is_no_verdict(bench):
    bench.xla(30)
    answer = bench.run(build="./check.sh")
    assert (answer.named, answer["builds"]) == (("inconclusive", None), 2) and "absolute path" in answer["reason"]


@pytest.mark.slow
def test_an_older_error_in_the_same_log_does_not_take_the_blame_for_the_key_one(bench):
    commits = bench.xla(16, {3: {"errors/z": OTHER + "\n"}, 11: {"errors/a": TARGET + "\n"}})
    answer = bench.run(build=ALL_ERRORS)
    assert (answer.named, answer["error"]) == (("culprit", commits[11]), TARGET)
    assert [found["commit"] for found in answer["breaks"]] == [commits[3], commits[11]]
