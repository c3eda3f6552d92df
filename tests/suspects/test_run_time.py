"""The ranking of failures at run time, from the log and from what experiments add."""

import pytest

from bot.suspects import RunClues, rank, rank_fixes
from demo.history import History, git
from tests.support.cli import json_of
from workers.diagnosis import diagnose_text
from workers.git.repository import Repository


def flags(spin="false", old=True):
    lines = [f"opts.set_xla_cpu_use_spin({spin});", "opts.set_xla_cpu_use_oil(true);"]
    return "".join(f"\n  {line}" for line in lines + ['Flag("xla_gpu_old_bell");'] * old) + "\n"


def setting(default):
    return f"bell = bool_state(\n    name='jax_ring_bell',\n    default={default},\n    help='Rings.')\n"


def archive(version):
    return f'urls = ["https://example.com/acme/cutter/archive/v{version}.zip"]\n'


HEADER = 'class WheelTruer : public HloModulePass {\n  string name() { return "true-wheels"; }\n};\n'
CARGO = {f"cargo{n}.cc": f"int cargo{n} = CountSpokes();\n" for n in range(84)} | {"rim.cc": "int rim;\n"}
START = {
    "xla/debug_options_flags.cc": flags(),
    "xla/hlo/ir/hlo_opcode.h": 'V(kCholesky, "cholesky", 1) V(kAdd, "add", 2)\n',
    "xla/passes/wheel_truer.h": HEADER,
    "xla/passes/wheel_truer.cc": "int truer;\n",
    "xla/passes/chain_guard.cc": "int guard;\n",
    "xla/cpu/pump.cc": "bool on = options.xla_cpu_use_oil();\n",
    "xla/gpu/lock.cc": 'Wait("Take the key: ");\n',
    "xla/ifrt/list.h": "class SaddleList {};\n",
    "third_party/llvm/arm.patch": "+arm\n",
    "jax/_src/config.py": setting(False),
    "workspace2.bzl": archive(1),
} | {f"xla/old/{name}": text for name, text in CARGO.items()}
CHANGES = {
    "on": {"xla/debug_options_flags.cc": flags("true")},
    "off": {"xla/debug_options_flags.cc": flags()},
    "on again": {"xla/debug_options_flags.cc": flags("true")},
    "retire": {"xla/debug_options_flags.cc": flags("true", old=False)},
    "parser": {"xla/parse_flags.cc": "int parse;\n"},
    "reader": {"xla/cpu/pump.cc": "bool on = options.xla_cpu_use_oil();\nint pressure;\n"},
    "pass": {"xla/passes/wheel_truer.cc": "long truer;\n"},
    "pipeline": {"xla/gpu/gpu_compiler.cc": "pipeline.AddPass<WheelTruer>();\n"},
    "class": {"xla/passes/chain_guard.cc": "long guard;\n"},
    "cpu op": {"xla/cpu/cholesky_thunk.cc": "int one;\n"},
    "gpu op": {"xla/gpu/cholesky_thunk.cc": "int two;\n"},
    "test only": {"xla/cpu/cholesky_thunk_test.cc": "int three;\n"},
    "rim": {"xla/old/rim.cc": "long rim;\n"},
    "sweep": {f"xla/old/{name}": None for name in CARGO} | {f"xla/new/{n}": text for n, text in CARGO.items()},
    "passing patch": {"third_party/llvm/brief.patch": "+brief\n"},
    "patch gone": {"third_party/llvm/brief.patch": None},
    "lost patch": {"third_party/llvm/arm.patch": None},
    "proto": {"xla/cuda/gear_ratio.proto": "message Gear {}\n"},
    "use": {"xla/ifrt/user.cc": "auto list = Make<SaddleList>();\n"},
    "new home": {"xla/ifrt/list.h": "// None left.\n", "xla/ifrt/saddle.h": "class SaddleList {};\n"},
    "setting": {"jax/_src/config.py": setting(True)},
    "pin": {"workspace2.bzl": archive(2)},
    "toolchain": {"clang.bazelrc": "build --copt=-O1\n"},
    "xla pin": {"third_party/xla/revision.bzl": "XLA_COMMIT = 'new'\n"},
}


class Range:
    def __init__(self, path):
        history = History(path).add("Start", START)
        for index, files in enumerate(CHANGES.values()):
            history.add(f"Step {index}", files)
        self.path, self.commits = path, history.write()
        self.repository = Repository.open(path)
        self.names = dict(zip(self.commits[1:], CHANGES, strict=True))

    def rank(self, text="FAIL", **clues):
        ends = self.commits[0], self.commits[-1]
        return rank(self.repository, *ends, diagnose_text(text), RunClues(**clues) if clues else None)

    def chances(self, text="FAIL", **clues):
        return dict(zip(CHANGES, self.rank(text, **clues).prior, strict=True))


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return Range(tmp_path_factory.mktemp("run-time") / "xla.git")


@pytest.mark.parametrize(
    ("text", "clues", "culprit", "reason"),
    [
        ("FAIL", {"cures": ["--xla_cpu_use_spin=false"]}, "on again", "default of xla_cpu_use_spin from false to true"),
        ("FAIL", {"cures": ["--xla_cpu_use_oil=false"]}, "reader", "pump.cc, which reads xla_cpu_use_oil"),
        ("FAIL", {"cures": ["pass:true-wheels"]}, "pass", "the source of the pass true-wheels"),
        ("FAIL", {"cures": ["pass:true-wheels"], "backend": "cpu"}, "pass", "the source of the pass true-wheels"),
        ("FAIL", {"cures": ["jax:JAX_RING_BELL=0"]}, "setting", "default of jax_ring_bell from False to True"),
        ("FAIL", {"flips": ["jax_ring_bell"]}, "setting", "the two builds differ in it"),
        ("FAIL", {"opcodes": ["add", "cholesky"], "backend": "cpu"}, "cpu op", "cholesky, an operation of the"),
        ("FAIL", {"hints": ["CUDA", "cholesky"]}, "gpu op", 'the hint "cholesky"'),
        ("FAIL", {"hints": ["XLA_FLAGS=--xla_cpu_use_oil=false"]}, "reader", "a hint names it"),
        ("FAIL", {"hints": ["--xla_disable_hlo_passes=true-wheels"], "backend": "cuda"}, "pipeline", "adds the pass"),
        ("F parse_flags.cc:1] Unknown flag in XLA_FLAGS: --xla_gpu_old_bell=1", {}, "retire", "removes the flag"),
        ("LLVM ERROR: Cannot select", {}, "lost patch", "removes the patch third_party/llvm/arm.patch"),
        ("undefined symbol: descriptor_table_xla_2fcuda_2fgear_5fratio_2eproto", {}, "proto", "gear_ratio.proto"),
        ("a.cc:1:1: error: 'SaddleList' has not been declared", {}, "new home", "from xla/ifrt/list.h to xla/ifrt/"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_the_commit_that_the_clues_point_to_comes_first(line, text, clues, culprit, reason):
    ranking = line.rank(text, **clues)
    first = ranking.suspects[0]
    assert line.names[first.commit] == culprit
    assert any(reason in given for given in first.reasons), first.reasons
    assert sum(ranking.prior) == pytest.approx(1)
    assert min(ranking.prior) > 0


def test_with_no_hint_what_can_change_a_program_counts_most(line):
    chances = line.chances()
    assert chances["on again"] > 5 * chances["on"]
    assert chances["xla pin"] > chances["cpu op"] > 5 * chances["test only"]
    assert chances["cpu op"] == chances["gpu op"] > chances["sweep"]


@pytest.mark.parametrize("text", ["INTERNAL: cuDNN gave up", "error: stuck in `Take the key: 4`"])
def test_the_log_tells_the_backend(line, text):
    chances = line.chances(text)
    assert chances["gpu op"] > 10 * chances["cpu op"]


def test_an_error_in_a_pass_points_to_who_adds_it(line):
    assert {
        line.names[suspect.commit]
        for suspect in line.rank(
            "INTERNAL: RET_CHECK failure (external/xla/xla/passes/wheel_truer.cc:900) ok"
        ).suspects[:2]
    } == {"pass", "pipeline"}


def test_a_header_that_the_clone_lacks_costs_only_its_own_clue(tmp_path):
    line = Range(tmp_path / "xla.git")
    line.commits.append(History(line.path).commit("Reword", {"xla/passes/wheel_truer.h": f"{HEADER}// To be lost.\n"}))
    blob = git(line.path, "rev-parse", "main:xla/passes/wheel_truer.h")
    (line.path / "objects" / blob[:2] / blob[2:]).unlink()
    ranking = line.rank("INTERNAL: RET_CHECK failure (external/xla/xla/passes/wheel_truer.cc:900) ok")
    assert "pass" in {line.names.get(suspect.commit) for suspect in ranking.suspects[:2]}


def test_a_commit_that_only_moves_files_does_not_lead(line):
    chances = line.chances("F0101 10:00:00.1 7 rim.cc:900] Check failed: CountSpokes() > 0")
    assert chances["rim"] > 10 * chances["sweep"]


def test_clues_that_fit_nothing_still_list_twenty_with_reasons(line):
    suspects = line.rank(cures=["--xla_none=1", "pass:none", "pass:", "jax:"], hints=["", "(["]).suspects
    assert len(suspects) == 20
    assert all(suspect.reasons for suspect in suspects)


def test_the_fix_moves_the_pin_of_the_dependency_that_fails(line):
    diagnosis = diagnose_text("external/cutter_archive/cut.h:9:1: error: expected ';'")
    first = rank_fixes(line.repository, line.commits[0], line.commits[-1], diagnosis).suspects[0]
    assert (line.names[first.commit], first.probability > 0.7) == ("pin", True)
    assert first.reasons[0].startswith("moves the pin of cutter in workspace2.bzl")


def test_the_command_takes_hints(line, tmp_path):
    (tmp_path / "log").write_text("FAIL")
    ends = ("--upstream", line.path, "--good", line.commits[0], "--bad", "main", "--log", tmp_path / "log")
    first = json_of("suspects", *ends, "--hint", "gpu", "--hint", "cholesky")["suspects"][0]
    assert line.names[first["commit"]] == "gpu op"
