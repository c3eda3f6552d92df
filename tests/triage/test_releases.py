import itertools
import random

import pytest

from benchmarks.scripted import Reply, sha
from bot.inquiry.evidence.judge import Target
from bot.record.history import History, Problem
from bot.record.releases import ReleaseHistory, ReleaseSource
from tests.triage.shelf import ELSE, FAIL, PASS, broken, found, triage
from workers.config.settings import Metric
from workers.diagnosis import diagnose_text


def too_old(number, call):
    return ELSE if number < 10 else broken(13)(number, call)


def reworded(number, call):
    error = f"{'Xla' if number < 20 else 'Jax'}RuntimeError: INTERNAL: a sort with 17 operands is not supported yet"
    return Reply(1, error) if number >= 17 else PASS


@pytest.mark.parametrize(
    ("test", "asked", "expected"),
    [
        (broken(17, 29), {"good": "1.5", "bad": "1.20"}, ("1.16", "1.17", "1.29")),
        (broken(17, 29), {"good": "v1.5.0", "bad": "toy-1.20", "slots": 3}, ("1.16", "1.17", "1.29")),
        (broken(17), {"good": "2025-01-06", "bad": "2025-02-01"}, ("1.16", "1.17", None)),
        (broken(17), {}, ("1.16", "1.17", None)),
        (broken(1), {}, ("1.0", "1.1", None)),
        (broken(17), {"missing": (40, 39)}, ("1.16", "1.17", None)),
        (broken(17, 18), {"good": "1.14", "bad": "1.20"}, ("1.16", "1.17", "1.18")),
        (broken(17, 29), {"good": "1.5", "bad": "1.20", "missing": range(33, 41)}, ("1.16", "1.17", "1.29")),
        (too_old, {}, ("1.12", "1.13", None)),
        (reworded, {"good": "1.5", "bad": "1.30"}, ("1.16", "1.17", None)),
    ],
)
def test_the_pair_and_the_fix(test, asked, expected):
    answer = triage(test, **asked)
    assert found(answer) == expected
    assert answer["builds"] == 0 and {trial["scope"] for trial in answer["trials"]} == {"prebuilt"}
    assert answer["proven_on"] and answer["runs"] < 50


def test_releases_that_cannot_be_installed_stay_between_the_pair():
    answer = triage(broken(17), good="1.5", bad="1.20", missing=(16, 17))
    assert (*found(answer), answer["unjudged"]) == ("1.15", "1.18", None, ["1.16", "1.17"])
    assert "(1.16, 1.17) cannot be installed here" in answer.text


def test_a_failure_in_every_release_gives_no_pair_but_still_the_fix():
    answer = triage(broken(0, 30), good="1.5", bad="1.20")
    assert (answer["verdict"], *found(answer)) == ("already_broken", None, None, "1.30")


def test_a_failure_that_never_shows_is_looked_for_in_many_runs():
    answer = triage(broken(99), good="1.5", bad="1.8")
    assert (answer["verdict"], *found(answer)) == ("not_reproduced", None, None, None)
    assert sum(trial["runs"] for trial in answer["trials"] if trial["release"] == "1.8") == 30


@pytest.mark.parametrize("seed", range(3))
def test_a_flaky_test_gets_the_runs_that_it_needs(seed):
    chance = random.Random(seed)
    answer = triage(
        lambda n, call: FAIL if 7 <= n < 11 and chance.random() < 0.4 else PASS, size=12, good="1.2", bad="1.9"
    )
    assert found(answer) == ("1.6", "1.7", "1.11")


@pytest.mark.parametrize("lucky", range(12))
def test_one_lucky_pass_of_a_bad_release_blames_neither_another_nor_the_machine(lucky):
    """The test fails in every run of a bad release but one."""
    runs = itertools.count()
    answer = triage(lambda n, call: FAIL if 3 <= n < 7 and next(runs) != lucky else PASS, size=8, good="1.0", bad="1.5")
    assert found(answer) == ("1.2", "1.3", "1.7") and "was odd" not in answer.text


def test_a_fix_is_reported_with_the_runs_that_it_rests_on():
    ran = []

    def test(number, call):
        ran.append(number)
        return FAIL if 3 <= number < 7 else PASS

    answer = triage(test, size=8, good="1.2", bad="1.3")
    assert f"It is fixed in toy 1.7, where {ran.count(7)} runs passed and none failed." in answer.text


@pytest.mark.parametrize("unlucky", range(12))
def test_a_release_that_still_hangs_now_and_then_is_no_fix(unlucky):
    """Only the first release of the seeming fix hangs, and only once."""
    runs = itertools.count()

    def test(number, call):
        hangs = 3 <= number < 7 or (number == 7 and next(runs) == unlucky)
        return Reply(1, "Timeout (0:00:12)!", seconds=12) if hangs else Reply(seconds=1)

    answer = triage(test, size=12, good="1.2", bad="1.3")
    assert found(answer) in {("1.2", "1.3", None), ("1.2", "1.3", "1.8")}
    assert answer["fixed_in"] or "It is rarer in toy 1.7, but was seen there too" in answer.text


def test_nightlies_narrow_the_pair():
    nightlies = [f"1.7.dev202501{day:02}" for day in range(1, 20)]

    def test(number, call):
        version = call.spec.prebuilt.version
        return FAIL if number >= 7 and version not in nightlies[:12] else PASS

    answer = triage(test, nightlies=nightlies, good="1.2", bad="1.9")
    assert found(answer) == ("1.6", "1.7", None)
    assert (answer["last_good_nightly"], answer["first_bad_nightly"]) == ("1.7.dev20250112", "1.7.dev20250113")


def test_a_metric_is_judged_by_a_limit_between_the_ends():
    noise = random.Random(1)

    def timed(number, call):
        return Reply(value=(3 if 17 <= number < 25 else 1) + noise.random() / 2)

    answer = triage(timed, good="1.5", bad="1.20", repo={"metric": Metric(key="seconds")})
    assert found(answer) == ("1.16", "1.17", "1.25")
    assert triage(timed, good="1.5", bad="1.9", repo={"metric": Metric(key="seconds")})["verdict"] == "not_reproduced"


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"good": "1.5.1"}, "no release 1.5.1; the nearest are 1.3, 1.4, 1.5, 1.6, 1.7, 1.8"),
        ({"good": "last week"}, "neither a release nor a date"),
        ({"good": "2025-13-01"}, "is no date"),
        ({"bad": "2020-01-01"}, "had no release by 2020-01-01"),
        ({"good": "1.9", "bad": "1.3"}, "is newer than the bad end"),
    ],
)
def test_wrong_ends_are_refused_before_any_trial(asked, said):
    answer = triage(broken(7), **asked)
    assert said in answer["reason"] and answer.bisection.verdict.setup_error and not answer["trials"]


def test_what_the_releases_showed_stands_when_source_builds_cannot_start():
    unread = ("the pins", "the diffs of XLA", "the diffs of the consumer", "the patches of the releases")
    sources = {f"1.{n}": ReleaseSource(tree=sha(n), xla=sha(n)) for n in (1, 2)}
    history = History(
        releases=ReleaseHistory(sources=sources, defaults={version: {} for version in sources}),
        problems={name: Problem(reason="The clone lacks the pin.", setup_error=True) for name in unread},
    )
    answer = triage(broken(2, 3), size=3, good="1.0", bad="1.2", builds=True, history=history, repo={"url": "/toy"})
    assert (answer["verdict"], *found(answer)) == ("inconclusive", "1.1", "1.2", "1.3")
    assert "The clone lacks the pin." in answer.text and "the first bad one 1.2" in answer.text


def test_a_fix_that_was_just_found_stands_when_a_releases_source_cannot_be_read():
    unread = {f"the source of toy 1.{n}": Problem(reason="The clone lacks the tag.", setup_error=True) for n in (1, 2)}
    answer = triage(broken(2, 3), size=3, good="1.0", bad="1.2", history=History(problems=unread), repo={"url": "/toy"})
    assert (*found(answer), answer["constraint"]) == ("1.1", "1.2", "1.3", "toy!=1.2")
    assert "The clone lacks the tag." in answer.text


@pytest.mark.parametrize(
    ("line", "error", "same"),
    [
        (4, "AttributeError: jax.tree_flatten was removed in JAX v0.6.0: use jax.tree.flatten", True),
        (5, "AttributeError: jax.tree_flatten was removed in JAX v0.6.0: use jax.tree.flatten", False),
        (4, "AttributeError: module 'jax' has no attribute 'tree_map'", False),
        (4, "DeprecationWarning: jax.tree_flatten is deprecated", False),
    ],
)
def test_an_error_that_a_release_rewords_is_the_same_only_at_the_same_line_and_about_the_same_names(line, error, same):
    def raised(line, error):
        return diagnose_text(f'Traceback (most recent call last):\n  File "use.py", line {line}, in main\n{error}\n')

    target = Target(raised(4, "AttributeError: module 'jax' has no attribute 'tree_flatten'").failures, reworded=True)
    assert bool(target.sighting(raised(line, error))) == same


def test_a_test_that_rarely_passes_by_luck_needs_fewer_runs_than_one_that_often_does():
    def runs_of_the_newest(failures_in_3):
        def test(number, call):
            return FAIL if number and call.runs % 3 >= 3 - failures_in_3 else PASS

        answer = triage(test, size=2, good="1.0", bad="1.1")
        assert found(answer) == ("1.0", "1.1", None)
        return sum(len(trial.runs) for trial in answer.bisection.trials if trial.subject.prebuilt.version == "1.2")

    assert 1 < runs_of_the_newest(2) < runs_of_the_newest(1)
