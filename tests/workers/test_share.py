import os
import threading

import psutil
import pytest

from tests.support.trials import open_trials
from workers.config.settings import Worker
from workers.host import share
from workers.host.share import share_of, usable_cpus, usable_memory
from workers.host.slot import open_slot

GB = 2**30
SHOW = 'echo "$XLA_BISECT_CPUS $XLA_BISECT_MEMORY_MB"'


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Twelve CPUs and 100 GB. Calling it puts this process into cgroups with the given files."""
    memory = psutil.virtual_memory()._replace(total=100 * GB)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(share, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(share, "_GROUPS", tmp_path / "groups")

    def enter(own, files):
        (tmp_path / "own").write_text(own)
        for name, text in files.items():
            (path := tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    return enter


def test_each_step_gets_a_part_for_the_slots_that_are_held_now(machine, trials, upstream):
    assert trials.output(SHOW) == ["12 92160"]
    with open_trials(trials.slot.state, upstream), open_trials(trials.slot.state, upstream):
        assert trials.output(SHOW, test=SHOW) == ["4 30720"] * 2
    assert trials.output(SHOW) == ["12 92160"]


def test_the_config_has_the_last_word_and_a_slot_has_at_least_one_cpu(machine, tmp_path, upstream):
    machine("0::/\n", {"cpu.max": "50000 100000"})
    with open_trials(tmp_path / "a", upstream) as trials:
        assert trials.output(SHOW) == ["1 92160"]
    with open_trials(tmp_path / "b", upstream, cpus=2.5, memory_gb=0.5) as trials:
        assert trials.output(SHOW) == ["2 512"]


@pytest.mark.parametrize(
    ("own", "files", "cpus", "memory"),
    [
        ("0::/a/b\n", {"a/b/cpu.max": "max 100000", "a/b/memory.max": "max"}, 12, 100 * GB),
        ("0::/a/b\n", {"a/cpu.max": "250000 100000", "a/memory.max": 8 * GB, "a/b/memory.max": 9 * GB}, 2.5, 8 * GB),
        ("0::/\n", {"cpu.max": "6400000 100000", "memory.max": 200 * GB}, 12, 100 * GB),
        (
            "4:memory:/docker/1\n1:cpu,cpuacct:/docker/1\n0::/\n",
            {
                "memory/memory.limit_in_bytes": 4 * GB,
                "cpu,cpuacct/cpu.cfs_quota_us": 150000,
                "cpu,cpuacct/cpu.cfs_period_us": 50000,
            },
            3,
            4 * GB,
        ),
        ("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 12, 100 * GB),
    ],
)
def test_the_tightest_cgroup_counts(machine, own, files, cpus, memory):
    machine(own, files)
    assert (usable_cpus(), usable_memory()) == (cpus, memory)


def test_counting_the_slots_makes_no_starting_worker_skip_one(tmp_path):
    done = threading.Event()

    def count():
        while not done.is_set():
            share_of(tmp_path, Worker())

    (counter := threading.Thread(target=count)).start()
    try:
        for _ in range(20):
            with open_slot(tmp_path, Worker(), []) as slot:
                assert slot.folder.name == "1"
    finally:
        done.set()
        counter.join()


def test_a_container_is_held_to_its_share(tmp_path, upstream, shell_image):
    limits = (
        "cd /sys/fs/cgroup; cat cpu.max memory.max 2>/dev/null"
        " || { echo $(cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us); cat memory/memory.limit_in_bytes; }"
    )
    with open_trials(tmp_path / "state", upstream, cpus=1.5) as trials, open_trials(tmp_path / "state", upstream):
        told, quota, memory = trials.output(f"{SHOW}; {limits}", image=shell_image, network=False)
    megabytes = int(usable_memory() * 0.45) >> 20
    assert (told, quota, int(memory) >> 20) == (f"1 {megabytes}", "150000 100000", megabytes)
