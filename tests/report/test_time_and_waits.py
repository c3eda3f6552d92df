"""GPU time apart from build time, and trials that wait."""

from bot.cli.progress import progress_display
from bot.coordinator.waits import current_waits
from bot.report.comment import render_comment
from bot.report.data import render_json
from bot.report.terminal import render_text, status_line
from tests.report.test_escaping import LIVE, live_text
from tests.web.records import proven, searching, sha, trial
from workers.host.slot import SlotStatus
from workers.trial import Nodes

TIMES = ("build_seconds", "gpu_seconds", "waited_seconds")


def test_gpu_time_stands_apart_from_build_time_and_reused_results_count_for_neither():
    trials = [
        trial(0, "passed", gpu_seconds=20, waited_seconds=7, nodes=Nodes(build=("cpu1",), test=("gpu1", "gpu2"))),
        trial(1, "failed", gpu_seconds=12),
        trial(2, "failed", gpu_seconds=999, waited_seconds=999, reused_from="older-3"),
    ]
    bisection = proven(trials=trials)
    for report in (render_text(bisection), render_comment(bisection)):
        assert "; build time 13 min, GPU time 32 s, 7.0 s of waiting." in report.splitlines()[-1]
    data = render_json(bisection)
    sums = [[each[name] for name in TIMES] for each in (data, *data["trials"])]
    assert sums == [[800, 32, 7], [400, 20, 7], [400, 12, 0], [0, 0, 0]]
    assert data["trials"][0]["nodes"] == {"build": ["cpu1"], "test": ["gpu1", "gpu2"]}


def test_without_a_gpu_the_footer_has_no_times():
    assert render_text(proven()).endswith("; 2 builds; 30 min.")


def look(bisection, now, words, trial_id="t3"):
    slots = [SlotStatus(name="builder-1", trial=trial_id, waiting=words)]
    bisection.progress.waits = current_waits(bisection.running, slots, bisection.progress.waits, now)
    return bisection


def test_a_wait_is_told_once_it_has_lasted_and_then_only_when_it_changes(capsys):
    bisection = searching(trials=[trial(3, "running")])
    told = ["for a GPU"] * 2 + [None] + ["in Slurm's queue (Priority)"] * 9 + ["in Slurm's queue (Resources)"] * 2
    with progress_display() as show:
        for second, words in enumerate([None, *told, None]):
            show(look(bisection, second, words))
    lines = [line.partition("left, ")[2] for line in capsys.readouterr().err.splitlines() if "Searching" in line]
    name = sha(3)[:10]
    waits = [f"{name} is waiting in Slurm's queue ({reason})" for reason in ("Priority", "Resources")]
    assert lines == [f"building {name}", *waits, f"building {name}"]


def test_the_wait_of_another_trial_on_the_slot_is_not_this_ones():
    assert look(searching(trials=[trial(3, "running")]), 0, "for a GPU", "other-1").progress.waits == {}


def test_slurms_reason_stays_text():
    bisection, words = searching(trials=[trial(3, "running")]), "in Slurm's queue (@octocat <b>\n/bisect \x1b[2J#17)"
    look(look(bisection, 0, words), 10, words)
    comment = render_comment(bisection)
    assert "Trial t3 is waiting in Slurm's queue" in comment and not LIVE.search(live_text(comment))
    assert status_line(bisection).endswith("is waiting in Slurm's queue (@octocat <b> /bisect #17)")
    assert render_json(bisection)["trials"][0]["waiting"] == words
