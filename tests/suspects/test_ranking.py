import pytest

from bot.suspects import rank, rank_fixes, reverts
from demo.history import History, git
from tests.support.cli import json_of, refusal, xla_bisect
from workers.diagnosis import diagnose_text
from workers.git.repository import Repository

PIN = "1234567890abcdef1234567890abcdef12345678"


def source(**lines):
    return "".join(lines.get(f"line{n}", f"int value{n};") + "\n" for n in range(1, 101))


START = {
    "xla/gpu/ring.cc": source(),
    "xla/gpu/wheel.h": "struct Wheel {};\n",
    "xla/gpu/BUILD": 'cc_library(\n    name = "axles",\n)\n',
    "xla/cpu/BUILD": "",
    "third_party/llvm/workspace.bzl": "COMMIT = 'old'\n",
    "third_party/eigen/workspace.bzl": "COMMIT = 'old'\n",
}
CHANGES = {
    "top": {"xla/gpu/ring.cc": source(line3="long top;")},
    "bottom": {"xla/gpu/ring.cc": source(line3="long top;", line90="long bottom;")},
    "move": {"xla/gpu/wheel.h": None, "xla/core/wheel.h": "struct Wheel {};\n"},
    "target": {"xla/gpu/BUILD": ""},
    "other build": {"xla/cpu/BUILD": "# nothing yet\n"},
    "call": {"xla/gpu/brake.cc": "int a = cudnnBrakeHard();\n"},
    "longer name": {"xla/gpu/pedal.cc": "int a = cudnnBrakeHarder();\n"},
    "words": {"xla/gpu/gear.cc": 'return Unimplemented("Shifting without a clutch is not "\n  "supported here");\n'},
    "llvm": {"third_party/llvm/workspace.bzl": f"COMMIT = '{PIN}'\n"},
    "later llvm": {"third_party/llvm/extra.patch": "+x\n"},
    "flags": {"warnings.bazelrc": "build --copt=-Werror\n"},
    "eigen": {"third_party/eigen/workspace.bzl": "COMMIT = 'new'\n"},
}
LOST_TARGET = "ERROR: no such target '//xla/gpu:axles': target 'axles' not declared in package 'xla/gpu'"
UNDEFINED = "ld: error: undefined symbol: cudnnBrakeHard"


class Range:
    def __init__(self, path):
        self.history = History(path).add("Start", START)
        for index, files in enumerate(CHANGES.values()):
            self.history.add(f"Step {index}", files)
            for filler in range(3):
                self.history.add("Notes", {f"docs/{index}-{filler}.md": "text\n"})
        self.commits = self.history.write()
        self.sha = dict(zip(CHANGES, self.commits[1::4], strict=True))
        self.repository = Repository.open(path)

    def rank(self, text, bad=None):
        return rank(self.repository, self.commits[0], bad or self.commits[-1], diagnose_text(text))

    def rank_fixes(self, text, newer, culprit=None):
        return rank_fixes(self.repository, self.commits[-1], newer, diagnose_text(text), culprit)


@pytest.fixture
def line(tmp_path):
    return Range(tmp_path / "xla.git")


@pytest.mark.parametrize(
    ("text", "culprit", "reason"),
    [
        ("external/xla/xla/gpu/ring.cc:3:1: error: expected ';'", "top", "wrote line 3 of xla/gpu/ring.cc"),
        ("F0101 10:00:00.1 7 ring.cc:88] Check failed: ok", "bottom", "within 2 of line 88"),
        ("app.cc:1:1: fatal error: 'xla/gpu/wheel.h' file not found", "move", "removes or moves xla/gpu/wheel.h"),
        (LOST_TARGET, "target", "removes a definition of axles"),
        (UNDEFINED, "call", "adds cudnnBrakeHard in xla/gpu/brake.cc"),
        ("XlaRuntimeError: UNIMPLEMENTED: Shifting without a clutch is not supported here", "words", "error's words"),
        ("external/eigen_archive/Eigen/Core.h:9:1: error: expected ';'", "eigen", "third_party/eigen/workspace.bzl"),
        (f"get https://x.example/{PIN}.tgz\nError applying patch /x/third_party/llvm/arm.patch: no", "llvm", PIN),
    ],
    ids=lambda value: value[:12],
)
def test_the_commit_that_the_log_points_to_comes_first(line, text, culprit, reason):
    ranking = line.rank(text)
    first = ranking.suspects[0]
    assert first.commit == line.sha[culprit]
    assert any(reason in given for given in first.reasons), first.reasons
    assert ranking.prior[line.commits.index(first.commit) - 1] == first.probability > 0.4
    assert sum(ranking.prior) == pytest.approx(1)
    assert min(ranking.prior) > 0.05 / len(ranking.prior)


@pytest.mark.parametrize("text", ["No space left on device", "app.cc:1:1: error: expected ';'"])
def test_a_build_log_with_no_hint_gives_a_flat_prior(line, text):
    ranking = line.rank(text)
    assert ranking.suspects == ()
    assert ranking.prior == pytest.approx([1 / 48] * 48)


def test_a_warning_made_fatal_points_to_the_build_settings(line):
    assert line.rank("app.cc:1:1: error: unused value [-Werror,-Wunused]").suspects[0].commit == line.sha["flags"]


def test_commits_that_fit_alike_are_equally_likely_whatever_their_age(line):
    first, second = line.rank("error: cannot process xla/gpu/ring.cc").suspects[:2]
    assert {first.commit, second.commit} == {line.sha["top"], line.sha["bottom"]}
    assert first.probability == second.probability


def test_a_reland_outranks_its_reverted_first_landing(line):
    revert = line.history.commit(f"Reverts {line.sha['call']}", {"xla/gpu/brake.cc": None})
    reland = line.history.commit(f"Reverts {revert}", CHANGES["call"])
    first, *others = line.rank(UNDEFINED, reland).suspects
    assert first.commit == reland
    assert f"but {revert[:10]} reverts it within the range" in others[0].reasons


def test_a_merge_answers_for_its_branch(line):
    side = line.history.commit("Side", {"a.cc": "int a = spinFast();\n"}, "refs/heads/side", line.commits[-2])
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    merge = git(line.history.path, *identity, "commit-tree", "-p", "main", "-p", side, "-m", "Merge", "side^{tree}")
    ranking = line.rank("undefined symbol: spinFast", merge)
    assert (ranking.suspects[0].commit, len(ranking.prior)) == (merge, 49)


def test_content_missing_from_a_clone_hides_only_its_own_commit(line):
    bad = line.history.commit("Large", {"large.bin": "to be lost\n"})
    blob = git(line.history.path, "rev-parse", "main:large.bin")
    (line.history.path / "objects" / blob[:2] / blob[2:]).unlink()
    assert line.rank(UNDEFINED, bad).suspects[0].commit == line.sha["call"]


def test_the_fix_defines_what_was_missing(line):
    line.history.commit("Use it more", {"xla/cpu/BUILD": 'deps = ["//xla/gpu:axles"]\n'})
    fix = line.history.commit("Tidy", {"xla/gpu/BUILD": START["xla/gpu/BUILD"]})
    newer = line.history.commit("Tidy again", {"xla/gpu/BUILD": START["xla/gpu/BUILD"] + "# end\n"})
    assert line.rank_fixes(LOST_TARGET, newer).suspects[0].commit == fix


def test_the_fix_changes_the_failing_line(line):
    line.history.commit("One", {"xla/gpu/ring.cc": source(line90="long bottom;")})
    fix = line.history.commit("Two", {"xla/gpu/ring.cc": source()})
    first = line.rank_fixes("xla/gpu/ring.cc:90:1: error: expected ';'", fix).suspects[0]
    assert (first.commit, first.reasons[0]) == (fix, "changes line 90 of xla/gpu/ring.cc")


@pytest.mark.parametrize("message", ["This reverts commit {}.", "Repair what {} broke", "cudnnBrakeHard is absent"])
def test_the_fix_says_so(line, message):
    line.history.commit("Unrelated", {"a.txt": "a"})
    fix = line.history.commit("Tidy\n\n" + message.format(line.sha["call"][:9]), {"b.txt": "b"})
    assert line.rank_fixes(UNDEFINED, fix, line.sha["call"]).suspects[0].commit == fix


def test_reverts_are_read_from_messages(line):
    top, move = line.sha["top"], line.sha["move"]
    first = line.history.commit(f"Roll back\n\nReverts {top}\nReverts changelist 123456789")
    second = line.history.commit(f"Revert\n\nThis reverts commit {move[:8]}.\nReverts {top}\nReverts {PIN}")
    assert reverts(line.repository, line.commits[-1], second) == {top: first, move: second}
    assert reverts(line.repository, line.commits[0], line.commits[-1]) == {}


def test_the_command(line, tmp_path):
    (tmp_path / "log").write_text(UNDEFINED)
    common = ("suspects", "--upstream", line.history.path, "--log", tmp_path / "log")
    ends = ("--good", line.commits[0], "--bad", "main")
    first = json_of(*common, *ends)["suspects"][0]
    assert (first["commit"], sorted(first)) == (line.sha["call"], ["commit", "probability", "reasons"])
    assert f"{line.sha['call'][:10]}  Step 5" in xla_bisect(*common, *ends).stdout
    assert "swap" in refusal(*common, "--good", "main", "--bad", line.commits[0])
