"""The failure decides how much a trial builds, and the scope widens where that is too little."""

from dataclasses import replace
from itertools import count

import pytest

from benchmarks.scripted import Reply
from bot.specs.scopes import scope_for
from tests.support.scripted import along, bisect
from workers.diagnosis import diagnose_text
from workers.trial import TrialScope

MISSING = "ERROR: /w/xla/BUILD:1:10: no such target '//xla:gone': target 'gone' not declared in package 'xla'"
ACTION = "ERROR: /w/xla/BUILD:2:11: {} failed: (Exit 1): gcc failed: error executing command (from target {}) gcc\n"
ERROR = "xla/gpu.cc:7:1: error: use of undeclared identifier 'Stream'"
COMPILE = ACTION.format("Compiling xla/gpu.cc", "//xla:gpu") + ERROR
LINK = ACTION.format("Linking xla/tool", "//xla:tool") + "ld.lld: error: undefined symbol: xla::Run()"
UNRELATED = ACTION.format("Compiling xla/cpu.cc", "//xla:cpu") + "xla/cpu.cc:9:1: error: unknown type name 'Thunk'"
TEST = "//xla:dot_test                  FAILED in 0.3s\nExecuted 1 out of 1 test: 1 fails locally.\n"
PRESET = {"preset": "xla"}


def bazel(analysis=None, part=None, rest=None, missing=()):
    """Acts as the preset's build. Each table gives, from a commit on, the error of that stage or None."""

    def error(table, call):
        return along({0: None} | (table or {}))(call)

    def build(call):
        if text := error(analysis, call):
            return Reply(1, text, analysed=False)
        scope = call.spec.scope
        widened = bool(scope) and scope.step != "analysis" and call.at in missing
        stages = (rest, part) if widened or not scope else () if scope.step == "analysis" else (part,)
        text = next(filter(None, (error(stage, call) for stage in stages)), "")
        return Reply(int(bool(text)), text, analysed=True, widened=widened)

    return build


def scopes(answer):
    return [trial["scope"] for trial in answer["trials"]]


@pytest.mark.parametrize(
    ("log", "scope"),
    [
        (MISSING, TrialScope(step="analysis")),
        (COMPILE, TrialScope(step="compile", targets=("//xla:gpu",), files=("xla/gpu.cc",))),
        (ERROR, TrialScope(step="compile", files=("xla/gpu.cc",))),
        (LINK, TrialScope(step="link", targets=("//xla:tool",), files=("xla/tool",))),
        (TEST, TrialScope(step="test", targets=("//xla:dot_test",))),
        ("xla/gpu.h:7:1: error: use of undeclared identifier 'Stream'", None),
        ("ImportError: plugin.so: undefined symbol: _ZN3xla3RunEv", None),
        ("FAILED t.py::test_dot - AssertionError", None),
        (TEST.replace(":dot_test", "/..."), None),
    ],
)
def test_the_scope_that_a_log_asks_for(log, scope):
    assert scope_for(diagnose_text(log).failures) == scope


@pytest.mark.parametrize(
    ("log", "build", "scope", "said"),
    [
        (MISSING, bazel(analysis={7: MISSING}, rest={0: UNRELATED}), "analysis", "Bazel's analysis alone"),
        (COMPILE, bazel(part={7: COMPILE}, rest={0: UNRELATED}), "target", "the compiles of //xla:gpu alone"),
        (LINK, bazel(part={7: LINK}, rest={0: UNRELATED}), "target", "the build of //xla:tool alone"),
    ],
)
def test_a_narrow_proof_says_its_scope_and_calls_no_pin_good(log, build, scope, said):
    answer = bisect(12, build=build, log=log, repo=PRESET)
    assert (answer.named, answer["scope"], set(scopes(answer))) == (("culprit", 7), scope, {scope})
    assert said in answer.text and answer["newest_pass"] is None


def remembering(build):
    """With a warm server, and an error that comes from the files alone."""
    return lambda call: replace(reply := build(call), remembered=reply.analysed is False)


@pytest.mark.parametrize(("remembered", "seconds", "steps"), [(True, 0.01, 4), (False, 60, 6), (False, 0.01, 13)])
def test_only_an_error_that_the_server_remembers_gets_the_shortest_proof(remembered, seconds, steps):
    def build(call):
        reply = bazel(analysis={7: MISSING})(call)
        return replace(reply, seconds=seconds, remembered=remembered and bool(reply.code))

    answer = bisect(12, build=build, log=MISSING, repo=PRESET)
    assert answer.named == ("culprit", 7)
    assert sum(trial["repeat"] for trial in answer["trials"]) == steps - 2, "the search made the first two"


@pytest.mark.parametrize("accidents", [range(0, 99, 2), range(1, 99, 2), range(2, 99), range(2), range(3), [1], [2]])
def test_a_machine_that_only_imitates_a_remembered_error_gets_no_commit_blamed(accidents):
    calls = count()

    def build(call):
        return bazel(analysis={0 if next(calls) in accidents else 12: MISSING})(call)

    answer = bisect(12, build=remembering(build), log=MISSING, repo=PRESET)
    assert answer.named[1] in (None, 12)


@pytest.mark.parametrize(
    ("build", "scope"), [(bazel(analysis={7: MISSING}), "analysis"), (bazel(part={7: COMPILE}), "target")]
)
def test_with_no_log_the_bad_end_teaches_the_scope(build, scope):
    answer = bisect(12, build=build, repo=PRESET)
    assert answer.named == ("culprit", 7)
    assert (answer.tried("scope")[0], set(scopes(answer)[1:])) == ((12, "full"), {scope})


def test_a_failing_bazel_test_is_run_alone_even_with_no_test_configured():
    def test(call):
        assert "--nocache_test_results" in call.spec.recipe.test and call.spec.scope.targets == ("//xla:dot_test",)
        return Reply(3, TEST) if call.at >= 7 else Reply()

    answer = bisect(12, build=bazel(rest={0: UNRELATED}), test=test, log=TEST, repo=PRESET | {"test": None})
    assert (answer.named, set(scopes(answer))) == (("culprit", 7), {"target"})


def test_the_setting_forces_full_builds_and_an_analysis_that_passed_still_counts():
    build = bazel(analysis={7: MISSING}, rest={0: UNRELATED})
    answer = bisect(12, build=build, log=MISSING, repo=PRESET | {"full_builds": True})
    assert (answer.named, set(scopes(answer))) == (("culprit", 7), {"full"})
    assert (answer["scope"], answer["newest_pass"]) == ("analysis", None)


def test_a_full_pass_makes_a_pin_good():
    answer = bisect(12, build=bazel(part={7: COMPILE}), log=COMPILE, repo=PRESET | {"full_builds": True})
    assert answer["newest_pass"] == answer["good_side"]["commit"] and "Scope: the full build." in answer.text


@pytest.mark.parametrize("log", [MISSING, COMPILE, None])
@pytest.mark.parametrize("culprit", [7, 12])
def test_a_probe_that_does_not_show_the_failure_gives_way_to_full_builds(log, culprit):
    answer = bisect(12, build=bazel(rest={culprit: log or COMPILE}), log=log, repo=PRESET)
    assert (answer.named, answer["scope"]) == (("culprit", culprit), "full")


@pytest.mark.parametrize("missing", [range(7), range(7, 13)], ids=["creates", "moves"])
def test_a_culprit_that_creates_or_moves_the_target_is_proven_in_full(missing):
    answer = bisect(12, build=bazel(part={7: COMPILE}, missing=missing), log=COMPILE, repo=PRESET)
    assert (answer.named, answer["scope"]) == (("culprit", 7), "full")


def test_a_target_that_moved_away_from_an_older_error_is_not_blamed_on_the_move():
    answer = bisect(12, build=bazel(rest={3: COMPILE}, missing=range(7, 13)), log=COMPILE, repo=PRESET)
    assert answer.named == ("culprit", 3)


def test_a_compile_error_that_only_the_test_meets_is_found():
    answer = bisect(12, build=bazel(missing=range(13)), test={7: Reply(1, COMPILE)}, log=COMPILE, repo=PRESET)
    assert answer.named == ("culprit", 7)


@pytest.mark.parametrize("asked", [{}, {"revision": 7}])
def test_nothing_is_cleared_on_a_probe_that_never_failed(asked):
    answer = bisect(12, build=bazel(), log=COMPILE, repo=PRESET, **asked)
    assert (answer["verdict"], answer["scope"]) == ("cleared" if asked else "not_reproduced", "full")


def test_a_bad_end_whose_analysis_fails_another_way_costs_no_full_build():
    answer = bisect(12, build=bazel(analysis={9: MISSING.replace("gone", "other")}), log=MISSING, repo=PRESET)
    assert (answer["verdict"], set(scopes(answer))) == ("not_reproduced", {"analysis"})


@pytest.mark.parametrize(("rest", "outcome"), [({}, "passes"), ({9: UNRELATED}, "fails another way")])
def test_a_patch_is_offered_only_after_a_full_build(rest, outcome):
    def build(call):
        return bazel(analysis={} if call.spec.patches else {7: MISSING}, rest=rest)(call)

    answer = bisect(12, build=build, log=MISSING, repo=PRESET, workaround=True)
    assert [(tried["outcome"], bool(tried["patch"])) for tried in answer["workarounds"]] == [(outcome, not rest)]
    assert (12, "full") in answer.tried("scope")


def test_a_patch_that_passes_only_three_times_is_no_workaround_for_a_remembered_error():
    def outcomes(lucky):
        patched = count()

        def build(call):
            is_cured = call.spec.patches and lucky(next(patched))
            return bazel(analysis={} if is_cured else {7: MISSING})(call)

        answer = bisect(12, build=remembering(build), log=MISSING, repo=PRESET, workaround=True)
        return [tried["outcome"] for tried in answer["workarounds"]]

    assert outcomes(lambda number: True) == ["passes"]
    assert "passes" not in outcomes(lambda number: number < 3)


def test_all_looks_behind_an_analysis_break_with_a_full_build():
    def build(call):
        return bazel(analysis={} if call.spec.patches else {4: MISSING}, part={9: COMPILE})(call)

    answer = bisect(12, build=build, log=MISSING, repo=PRESET, all_breaks=True)
    assert [(found["title"], found["scope"]) for found in answer["breaks"]] == [
        ("Change 4", "analysis"),
        ("Change 9", "target"),
    ]
    assert [at for at, scope in answer.tried("scope") if scope == "full"] == [12, 12], "one look behind each break"


def test_an_error_that_moves_out_of_the_scope_is_not_fixed():
    build = bazel(part={0: COMPILE, 5: None}, rest={5: COMPILE.replace("gpu", "gpu2"), 10: None})
    assert bisect(12, build=build, log=COMPILE, repo=PRESET, mode="fix").named == ("fix", 10)
