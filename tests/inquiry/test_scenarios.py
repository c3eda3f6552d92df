"""The inquiry on a scripted fleet: one row for each kind of history. Commits are numbered from the good end, 0."""

from dataclasses import dataclass, field

import pytest

from benchmarks.scripted import Reply, number_of
from tests.support.bisecting import OTHER, TARGET
from tests.support.scripted import ELSE, FAIL, PASS, SKIP, bisect
from workers.trial import Trouble

BOTH = Reply(1, f"{OTHER}\n{TARGET}\n")
WRONG_SUM = Reply(1, "AssertionError: wrong sum")
DISK_FULL = Reply(1, trouble=Trouble(kind="infrastructure", reason="No space left on device."))
MOVED = Reply(1, TARGET.replace("gpu.cc", "rocm.cc"))


def gtest(**passes):
    lines = (
        f"[ RUN      ] Gpu.{name}\n[ {'      OK' if ok else ' FAILED '} ] Gpu.{name} (1 ms)\n"
        for name, ok in passes.items()
    )
    return Reply(int(not all(passes.values())), "".join(lines))


def every(nth, reply):
    """Every so many test runs give `reply`, and the others pass."""
    return lambda call: PASS if call.runs % nth else reply


def took(milliseconds):
    return lambda call: Reply(value=milliseconds + call.runs * 7 % 5)


@dataclass
class Row:
    name: str
    given: dict
    """The arguments of `bisect`."""
    verdict: str
    commit: int | None = None
    says: str = ""
    """Text that the report must hold."""
    facts: dict = field(default_factory=dict)
    """Values of the JSON, with each commit as its number."""


METRIC = {"metric": {"pattern": "(x)"}}
TOOLCHAINS = {"environments": {name: {"variables": {"NAME": name}} for name in "abcd"}}
# fmt: off
ROWS = [
    Row("the first commit", dict(size=20, build={1: FAIL}), "culprit", 1, facts={"newest_pass": 0}),
    Row("one in the middle", dict(size=20, build={11: FAIL}), "culprit", 11, facts={"candidates": [11], "newest_pass": 10}),
    Row("the last commit", dict(size=20, build={20: FAIL}), "culprit", 20),
    Row("a right suspect", dict(size=60, build={23: FAIL}, log=TARGET, suspect=23), "culprit", 23, facts={"builds": 7}),
    Row("an innocent suspect", dict(size=30, build={22: FAIL}, log=TARGET, suspect=5), "culprit", 22),
    Row("three slots", dict(size=40, build={17: FAIL}, slots=3), "culprit", 17),
    Row("nothing fails", dict(size=20), "not_reproduced", facts={"builds": 1}),
    Row("everything fails", dict(size=20, build={0: FAIL}), "already_broken"),

    Row("flaky everywhere", dict(size=6, test=every(3, WRONG_SUM)), "flaky"),
    Row("a bug in half of the runs", dict(size=8, test={5: every(2, WRONG_SUM)}), "culprit", 5, "failed"),
    Row("a build error, whatever the test does", dict(size=12, build={7: FAIL}, test={0: WRONG_SUM}), "culprit", 7),
    Row("a build's error that the test prints", dict(size=6, test={4: FAIL}, log=TARGET), "culprit", 4),
    Row("a failed build is not the test's failure", dict(size=16, build={3: Reply(1), 11: PASS}, test={14: Reply(1)}), "culprit", 14),
    Row("the named test passes beside another that fails",
        dict(size=6, test={0: gtest(Old=False, Adds=True), 4: gtest(Old=False, Adds=False)}, log=gtest(Adds=False).text), "culprit", 4),
    Row("an old failure beside a new one",
        dict(size=6, test={0: gtest(Old=False, New=True), 4: gtest(Old=False, New=False)}), "culprit", 4, "Gpu.Old"),

    Row("a broken stretch hides it", dict(size=20, build={8: ELSE, 12: FAIL}), "range", facts={"candidates": [8, 9, 10, 11, 12]}),
    Row("skips hide it", dict(size=20, build={8: SKIP, 12: FAIL}), "range", facts={"candidates": [8, 9, 10, 11, 12]}),
    Row("a broken stretch elsewhere", dict(size=24, build={4: ELSE, 19: PASS, 21: FAIL}), "culprit", 21, facts={"other_failures": [OTHER]}),
    Row("the target among other errors", dict(size=12, build={5: FAIL, 6: BOTH}, log=TARGET), "culprit", 5),
    Row("the log's error never shows", dict(size=12, build={9: ELSE}, log=TARGET), "not_reproduced", says=f"fails another way:\n\n    {OTHER}"),
    Row("all fail another way", dict(size=8, build={0: ELSE}, log=TARGET), "not_reproduced", says=OTHER),
    Row("the bad end skips", dict(size=12, build={5: FAIL, 11: SKIP}), "culprit", 5),
    Row("all skip", dict(size=4, build={0: SKIP}), "range", says="No failure was seen", facts={"candidates": [1, 2, 3, 4]}),
    Row("skips reach the bad end", dict(size=8, build={4: SKIP}, log=TARGET), "range", facts={"candidates": [4, 5, 6, 7, 8]}),

    Row("a passing fault", dict(size=8, build=lambda call: DISK_FULL if call.builds in (2, 3) else FAIL if call.at >= 5 else PASS), "culprit", 5),
    Row("a lasting fault", dict(size=4, build={0: DISK_FULL}, limits={"attempts": 3}), "inconclusive", says="No space left",
        facts={"builds": 3, "candidates": [1, 2, 3, 4]}),
    Row("the budget ends", dict(size=16, build={10: FAIL}, limits={"builds": 3}), "inconclusive", says="limits.builds",
        facts={"builds": 3, "candidates": [9, 10, 11, 12]}),

    Row("reverted, then broken again", dict(size=30, build={4: FAIL, 26: PASS, 28: FAIL}, log=TARGET, suspect=4, reverts={4: 26}),
        "culprit", 28, facts={"chain": [{"commit": 4, "reverted_by": 26, "cured": True}]}),
    Row("a revert that cures nothing", dict(size=12, build={4: FAIL}, reverts={4: 9}), "culprit", 4, "did not cure"),
    Row("the bad end reverts in vain", dict(size=12, build={4: FAIL}, reverts={4: 12}), "culprit", 4, "did not cure"),
    Row("reverted for good", dict(size=12, build={4: FAIL, 9: PASS}, log=TARGET, suspect=4, reverts={4: 9}), "not_reproduced"),

    Row("verify the culprit", dict(size=10, build={5: FAIL}, revision=5), "confirmed", 5, facts={"builds": 6}),
    Row("verify an earlier commit", dict(size=10, build={5: FAIL}, revision=3), "cleared", says="does not bring in", facts={"builds": 2}),
    Row("verify a later commit", dict(size=10, build={5: FAIL}, revision=8), "cleared", says="is older than", facts={"builds": 3}),
    Row("verify one that fails another way", dict(size=4, build={2: ELSE}, log=TARGET, revision=2), "inconclusive"),
    Row("verify one whose parent has another of its errors", dict(size=4, build={2: ELSE, 3: Reply(1, f"{TARGET}\n{OTHER}")}, revision=3),
        "inconclusive", facts={"error": TARGET, "other_failures": [OTHER]}),

    Row("a fix", dict(size=30, build={0: FAIL, 19: PASS}, mode="fix"), "fix", 19, "Fixed by XLA commit"),
    Row("no fix", dict(size=8, build={0: FAIL}, mode="fix"), "already_broken", says="Not fixed yet"),
    Row("a fix that only moves the error", dict(size=12, build={0: FAIL, 5: MOVED}, mode="fix"), "already_broken", says="only moved the error to rocm.cc"),

    Row("toolchains keep to their budget", dict(size=2, build={0: FAIL}, repo=TOOLCHAINS, limits={"toolchain_builds": 2}),
        "already_broken", says="limits.toolchain_builds", facts={"toolchains": [
            {"axis": None, "environment": name, "outcome": "fails" if name < "c" or name == "default" else "not tried"}
            for name in ("default", *"abcd")]}),
    Row("a toolchain that no slot can run", dict(size=4, build={2: FAIL}, repo={"environments": {"cluster": {"gpus": 4096}}}),
        "culprit", 2, "4096 GPUs"),

    Row("a slowdown", dict(size=8, test={0: took(100), 3: took(130)}, repo=METRIC), "culprit", 3, "confidence interval"),
    Row("a speed-up", dict(size=2, test={0: took(100), 2: took(60)}, repo=METRIC), "not_reproduced"),
    Row("lower is worse", dict(size=2, test={0: took(100), 2: took(60)}, repo={"metric": {"pattern": "(x)", "worse": "lower"}}), "culprit", 2, "-40"),
    Row("no number", dict(size=2, test={}, repo=METRIC), "inconclusive", says="printed no number"),
]
# fmt: on


def numbered(value):
    if isinstance(value, list | dict):
        return list(map(numbered, value)) if isinstance(value, list) else {k: numbered(v) for k, v in value.items()}
    return number_of(value) if isinstance(value, str) and len(value) == 40 and value.isdigit() else value


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_scenario(row):
    answer = bisect(**row.given)
    assert answer.named == (row.verdict, row.commit)
    assert row.says in answer.text
    assert {key: numbered(answer[key]) for key in row.facts} == row.facts
    if row.commit is not None and not answer["slowdown"]:
        assert answer["good_side"]["passes"] and answer["bad_side"]["failures"]


def test_each_slowdown_is_reported_with_its_size():
    answer = bisect(8, test={0: took(100), 3: took(130), 6: took(200)}, repo=METRIC)
    assert (answer.named, [number_of(found["commit"]) for found in answer["breaks"]]) == (("culprit", 6), [3, 6])
    for found, size in zip(answer["breaks"], (30, 70), strict=True):
        assert size - 5 < found["slowdown"]["low"] <= found["slowdown"]["high"] < size + 5
