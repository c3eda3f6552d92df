import itertools

import pytest

from benchmarks.scripted import Reply
from bot.inquiry.questions.replays import with_replayed
from bot.record.triage import Pair, Switch, Triage
from bot.switches import candidates
from tests.triage.shelf import ELSE, FAIL, PASS, triage
from workers.run.surveying import read_survey
from workers.trial import Artifact, Replayed, Reproducer, Survey, Trouble

GOOD = Survey(
    backend="cpu",
    passes=("fusion",),
    modules=("a", "b"),
    flags={"xla_cpu_new_runtime": "false", "xla_cpu_threads": "true", "xla_gpu_graphs": "false"},
    settings={"jax_partition": "0"},
)
BAD = GOOD.but(
    passes=("fusion", "hoisting"),
    modules=("a",),
    flags=dict.fromkeys((*GOOD.flags, "xla_dump_long", "xla_cpu_old"), "true") | {"xla_opt_level": "3"},
    idle_flags=("xla_cpu_old",),
    settings={"jax_partition": "1"},
)


def with_switches(replies, good_replies=None, otherwise=FAIL):
    """`replies` are by a word in the switch, for the bad releases."""

    def test(number, call):
        given = str(call.spec.recipe.test_variables)
        table, usual = (replies, otherwise) if number >= 2 else (good_replies or {}, PASS)
        reply = next((reply for word, reply in table.items() if word in given), usual)
        return reply(call) if callable(reply) else reply

    return triage(test, size=3, good="1.0", bad="1.3", surveys={1: GOOD, 2: BAD})


def cures(answer):
    return [switch["name"] for switch in answer["switches"]]


def test_only_what_can_bear_on_the_backend_is_a_candidate():
    names = [switch.name for switch in candidates(GOOD, BAD, ["too many threads"])]
    assert names == ["xla_cpu_new_runtime", "jax_partition", "hoisting", "fusion", "xla_cpu_threads", "xla_opt_level"]


def test_once_a_switch_has_passed_by_luck_the_others_need_a_longer_proof():
    def passing(times):
        runs = itertools.count()
        return lambda call: PASS if next(runs) < times else FAIL

    assert cures(with_switches({"hoisting": PASS, "fusion": passing(3), "threads": passing(1)})) == ["hoisting"]


def test_a_switch_that_only_makes_a_hang_rarer_is_no_cure():
    hang, quick, runs = Reply(1, "Timeout (0:00:12)!", seconds=12), Reply(seconds=1), itertools.count()
    replies = {"hoisting": quick, "fusion": lambda call: hang if next(runs) == 9 else quick}
    assert cures(with_switches(replies, otherwise=hang)) == ["hoisting"]


def test_the_narrowest_cure_comes_first_and_needs_no_install():
    answer = with_switches({"opt_level": PASS, "fusion": PASS, "hoisting": PASS, "threads": ELSE})
    assert cures(answer) == ["hoisting", "fusion", "xla_opt_level"]
    assert answer["switches"][0]["variables"] == {"XLA_FLAGS": "--xla_disable_hlo_passes=hoisting"}
    assert "    XLA_FLAGS=--xla_disable_hlo_passes=hoisting\n" in answer.text and answer["programs"] == "same"
    assert all(trial.rerun for trial in answer.bisection.trials if trial.subject.variables and not trial.repeat)
    assert "fast and wrong" not in answer.text


def test_a_default_is_confirmed_on_the_good_release():
    answer = with_switches({"'JAX_PARTITION': '0'": PASS}, {"'JAX_PARTITION': '1'": FAIL})
    [switch] = answer["switches"]
    assert (switch["variables"], switch["reproduces"]) == ({"JAX_PARTITION": "0"}, True)


def test_a_lucky_pass_and_a_switch_that_exhausts_the_machine_are_no_cures():
    replies = iter([PASS, FAIL, FAIL])
    exhausted = Reply(137, trouble=Trouble(kind="infrastructure", reason="Out of memory."))
    answer = with_switches({"hoisting": lambda call: next(replies, FAIL), "fusion": exhausted, "threads": PASS})
    assert cures(answer) == ["xla_cpu_threads"] and not any("odd" in note for note in answer["notes"])
    assert answer["runs"] < 50


def test_a_cure_that_was_only_timed_comes_with_a_warning():
    answer = with_switches({"fusion": PASS}, otherwise=Reply(1, "seconds: 0.31"))
    assert answer["switches"][0]["only_timed"] and "fast and wrong" in answer.text


def test_dumps_give_the_passes_and_the_same_program_gives_the_same_digest(tmp_path):
    def survey(folder, instruction):
        (folder := tmp_path / folder).mkdir()
        (folder / "module_0001.f.before_optimizations.txt").write_text(f"ENTRY main {{\n  {instruction}\n}}\n")
        for step in ("1.after_layout.after_pipeline-start.before_cse", "2.after_layout.after_cse.before_rewriter"):
            (folder / f"module_0001.f.000{step}.txt").touch()
        (folder / "flags.txt").write_text("\t--xla_a=false \tbool\tA.\n\t--xla_b=true\tbool\tWhen xla_a is true, B.\n")
        (folder / "settings.json").symlink_to(tmp_path / "secret")
        return read_survey(folder)

    (tmp_path / "secret").write_text('{"backend": "tpu", "settings": {}}')
    old = survey("old", "ROOT fft.9 = c64[8]{0} fft(Arg_0.8), metadata={source_line=4}")
    new = survey("new", "ROOT %fft.1 = c64[8]{0} fft(%x.1)")
    assert (old.passes, old.opcodes, old.idle_flags, old.backend) == (("rewriter", "cse"), ("fft",), ("xla_b",), None)
    assert old.modules == new.modules != survey("other", "ROOT %fft.1 = c64[9]{0} fft(%x.1)").modules


@pytest.mark.parametrize(
    ("in_replay", "in_test", "offered"),
    [((), (), True), (("a", "b"), ("a",), True), (("a",), (), False), ((), ("a",), False), (("a",), ("b",), False)],
)
def test_a_module_is_offered_only_if_no_cure_tells_its_fault_from_the_tests(in_replay, in_test, offered):
    pair = Pair(good=Artifact(package="jax", version="1"), bad=Artifact(package="jax", version="2"))
    switches = tuple(Switch(kind="pass", name=flag, variables=(("XLA_FLAGS", flag),)) for flag in in_test)
    module = Reproducer(module="", script="", instructions=1, original_instructions=1)
    known = Triage(package="jax", releases=pair, side="xla", switches=switches)
    found = with_replayed(known, Replayed(fault="memory", cures=in_replay, reproducer=module))
    assert (found.reproducer is not None) == offered
