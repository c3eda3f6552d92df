import pytest

from demo.history import History, git
from tests.support.bisecting import ALL_ERRORS, FIRST_ERROR, OTHER, TARGET

BREAK, MEND = {"errors/target": TARGET}, {"errors/target": None}


def counting(tmp_path, condition, then):
    """A command that does `then` whenever its own call count `n` meets `condition`."""
    return (
        f"n=$(($(cat {tmp_path}/n 2>/dev/null || echo 0) + 1)); echo $n > {tmp_path}/n; if {condition}; then {then}; fi"
    )


@pytest.mark.parametrize("culprit", [1, 11, 20])
def test_a_commit_is_named_with_its_own_failure_and_its_parents_pass(bench, culprit):
    commits = bench.xla(20, {culprit: BREAK})
    answer = bench.run()
    assert answer.named == ("culprit", commits[culprit])
    outcomes = {trial["commit"]: trial["outcome"] for trial in answer["trials"]}
    assert (outcomes[commits[culprit - 1]], outcomes[commits[culprit]]) == ("passed", "failed")
    assert (answer["candidates"], answer["newest_pass"]) == ([commits[culprit]], commits[culprit - 1])


def test_a_log_that_points_to_the_culprit_takes_two_builds(bench):
    commits = bench.xla(60, {0: {"xla/gpu.cc": "int a;\n"}, 23: BREAK | {"xla/gpu.cc": "Stream stream;\n"}})
    answer = bench.run(log=TARGET)
    assert (answer.named, answer["builds"]) == (("culprit", commits[23]), 2)


def test_a_log_that_points_to_an_innocent_commit_only_costs_builds(bench):
    commits = bench.xla(
        30, {0: {"xla/gpu.cc": "int a;\n"}, 5: {"xla/gpu.cc": "Stream stream;\n"}, 22: {"errors/t": "x"}}
    )
    build = f"""[ ! -e errors/t ] || {{ echo "{TARGET}"; exit 1; }}"""
    assert bench.run(log=TARGET, build=build).named == ("culprit", commits[22])


def test_nothing_fails(bench):
    bench.xla(20)
    answer = bench.run()
    assert (answer.named, answer["builds"]) == (("not_reproduced", None), 1)


def test_everything_fails(bench):
    bench.xla(20, {0: BREAK})
    assert bench.run().named == ("already_broken", None)


def test_a_test_that_fails_now_and_then_everywhere_is_flaky(bench, tmp_path):
    bench.xla(6)
    assert bench.run(test=counting(tmp_path, "[ $((n % 3)) = 0 ]", "echo FAILED; exit 1")).named == ("flaky", None)


def test_a_bug_that_shows_in_some_runs_is_proven_with_reruns_on_the_same_build(bench, tmp_path):
    commits = bench.xla(8, {5: {"bug": ""}})
    test = counting(tmp_path, "[ -e bug ] && [ $((n % 2)) = 0 ]", "echo 'AssertionError: wrong sum'; exit 1")
    answer = bench.run(build=f"echo >> {tmp_path}/builds", test=test)
    assert answer.named == ("culprit", commits[5])
    assert answer["builds"] == len((tmp_path / "builds").read_text()) < answer["runs"]
    assert answer["runs"] == int((tmp_path / "n").read_text())
    assert answer["confidence"] > 0.99 and "failed" in answer.text and " of " in answer.text


@pytest.mark.parametrize("build", [FIRST_ERROR, f"[ ! -e errors/other ] || exit 125; {FIRST_ERROR}"])
def test_a_broken_stretch_that_hides_the_culprit_gives_a_range(bench, build):
    commits = bench.xla(20, {8: {"errors/other": OTHER}, 10: BREAK, 12: {"errors/other": None}})
    answer = bench.run(build=build)
    assert (answer.named, answer["candidates"]) == (("range", None), commits[8:13])


def test_another_failure_elsewhere_is_stepped_around_and_mentioned(bench):
    commits = bench.xla(24, {4: {"errors/other": OTHER}, 19: {"errors/other": None}, 21: {"errors/t": "error: x"}})
    answer = bench.run()
    assert (answer.named, answer["other_failures"]) == (("culprit", commits[21]), [OTHER])


def test_the_target_counts_wherever_it_comes_among_several_errors(bench):
    commits = bench.xla(12, {5: BREAK, 6: {"errors/a": OTHER + "\n"}})
    assert bench.run(log=TARGET, build=ALL_ERRORS).named == ("culprit", commits[5])


def test_a_build_that_passes_clears_a_build_error_whatever_the_test_does(bench):
    commits = bench.xla(12, {7: BREAK})
    assert bench.run(build=FIRST_ERROR, test="echo FAILED; exit 1").named == ("culprit", commits[7])


def test_a_log_that_looks_like_a_build_error_may_still_come_from_the_test(bench):
    commits = bench.xla(6, {4: BREAK})
    assert bench.run(log=TARGET, build="true", test=FIRST_ERROR).named == ("culprit", commits[4])


def test_the_named_test_passing_counts_although_another_fails(bench):
    report = "[ RUN      ] Gpu.{0}\n[ {1} ] Gpu.{0} (1 ms)\n".format
    failing, passing = report("Adds", " FAILED "), report("Adds", "      OK")
    commits = bench.xla(
        6, {0: {"out": report("Old", " FAILED ") + passing}, 4: {"out": report("Old", " FAILED ") + failing}}
    )
    assert bench.run(log=failing, test="cat out; exit 1").named == ("culprit", commits[4])


def test_a_log_whose_error_never_shows_is_reported_beside_the_real_one(bench):
    bench.xla(12, {9: {"errors/other": OTHER}})
    answer = bench.run(log=TARGET)
    assert answer.named == ("not_reproduced", None)
    assert TARGET in answer.text and f"fails another way:\n\n    {OTHER}" in answer.text


def test_a_bad_end_that_skips_takes_its_target_from_the_nearest_commit(bench):
    commits = bench.xla(12, {5: BREAK, 11: {"skip": ""}})
    assert bench.run(build=f"[ ! -e skip ] || exit 125; {FIRST_ERROR}").named == ("culprit", commits[5])


def test_passing_infrastructure_faults_are_tried_again(bench, tmp_path):
    commits = bench.xla(8, {5: BREAK})
    faulty = counting(tmp_path, "[ $n = 2 ] || [ $n = 3 ]", "echo 'cc1plus: No space left on device'; exit 1")
    answer = bench.run(build=f"{faulty}; {FIRST_ERROR}")
    assert answer.named == ("culprit", commits[5])
    assert [trial["outcome"] for trial in answer["trials"]].count("error") == 2


def test_a_lasting_infrastructure_fault_stops_the_search_with_its_reason(bench):
    commits = bench.xla(8)
    answer = bench.run(build="echo 'write error: No space left on device'; exit 1", limits={"attempts": 3})
    assert (answer.named, answer["builds"], answer["candidates"]) == (("inconclusive", None), 3, commits[1:])
    assert "No space left" in answer["reason"]


def test_a_spent_budget_gives_the_narrowed_range(bench):
    commits = bench.xla(64, {40: {"errors/t": "FAILED"}})
    answer = bench.run(limits={"builds": 3})
    assert (answer.named, answer["builds"]) == (("inconclusive", None), 3)
    assert commits[40] in answer["candidates"] and len(answer["candidates"]) < 24
    assert "limits.builds" in answer["reason"]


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


@pytest.mark.parametrize("revert", [9, 12])
def test_a_revert_that_cures_nothing_leaves_the_culprit_standing(bench, revert):
    commits = bench.xla(12, {4: BREAK}, {revert: lambda earlier: f"Reverts {earlier[4]}"})
    answer = bench.run()
    assert (answer.named, answer["chain"][0]["cured"]) == (("culprit", commits[4]), False)


def test_a_culprit_that_is_reverted_for_good_does_not_break_the_bad_end(bench):
    changes = {0: {"xla/gpu.cc": "a\n"}, 4: BREAK | {"xla/gpu.cc": "Stream s;\n"}, 9: MEND}
    bench.xla(12, changes, {9: lambda earlier: f"Reverts {earlier[4]}"})
    assert bench.run(log=TARGET).named == ("not_reproduced", None)


def test_several_jobs_share_the_search(bench):
    commits = bench.xla(40, {17: {"errors/t": "FAILED"}})
    answer = bench.run(jobs=3)
    assert answer.named == ("culprit", commits[17])
    assert len({trial["slot"] for trial in answer["trials"]}) == 3


def test_a_test_that_hangs_is_a_failure_that_can_be_bisected(bench):
    commits = bench.xla(2, {2: {"hang": ""}})
    answer = bench.run(repo={"test": "[ ! -e hang ] || sleep 60", "test_minutes": 0.01})
    assert answer.named == ("culprit", commits[2])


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


def test_a_test_that_always_failed_does_not_hide_a_new_failure(bench):
    report = "[ RUN      ] Gpu.{0}\n[ {1} ] Gpu.{0} (1 ms)\n".format
    old = report("Old", " FAILED ")
    commits = bench.xla(6, {0: {"out": old + report("New", "      OK")}, 4: {"out": old + report("New", " FAILED ")}})
    answer = bench.run(test="cat out; exit 1")
    assert answer.named == ("culprit", commits[4])
    assert "Gpu.New" in answer["error"] and "Gpu.Old" in answer["other_failures"][0]


def test_a_command_that_does_not_exist_is_no_verdict(bench):
    bench.xla(30)
    answer = bench.run(build="./check.sh")
    assert (answer.named, answer["builds"]) == (("inconclusive", None), 2) and "absolute path" in answer["reason"]


def test_an_older_error_in_the_same_log_does_not_take_the_blame_for_the_key_one(bench):
    commits = bench.xla(16, {3: {"errors/z": OTHER + "\n"}, 11: {"errors/a": TARGET + "\n"}})
    answer = bench.run(build=ALL_ERRORS)
    assert (answer.named, answer["error"]) == (("culprit", commits[11]), TARGET)
    assert [found["commit"] for found in answer["breaks"]] == [commits[3], commits[11]]


def test_a_log_whose_error_never_shows_in_a_range_that_always_fails_another_way(bench):
    bench.xla(8, {0: {"errors/other": OTHER}})
    answer = bench.run(log=TARGET)
    assert answer.named == ("not_reproduced", None) and TARGET in answer.text and OTHER in answer.text


def test_a_range_that_only_skips_says_that_nothing_was_seen(bench):
    commits = bench.xla(4)
    answer = bench.run(build="exit 125")
    assert (answer.named, answer["candidates"]) == (("range", None), commits[1:])
    assert "No failure was seen" in answer.text


def test_a_failed_build_never_counts_as_the_tests_failure(bench):
    commits = bench.xla(16, {3: {"nobuild": ""}, 11: {"nobuild": None}, 14: {"bug": ""}})
    assert bench.run(build="test ! -f nobuild", test="test ! -f bug").named == ("culprit", commits[14])


def test_a_bad_end_that_only_skips_was_not_judged(bench):
    commits = bench.xla(8, {4: {"skip": ""}, 8: BREAK})
    answer = bench.run(log=TARGET, build=f"[ ! -e skip ] || exit 125; {FIRST_ERROR}")
    assert answer.named == ("range", None) and set(commits[4:]) <= set(answer["candidates"])
