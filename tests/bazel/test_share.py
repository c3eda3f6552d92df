"""What the presets tell Bazel of the step's memory and CPUs."""

import shlex

import pytest

from tests.bazel.slot import STAND_IN
from tests.bazel.workspaces import XLA, write_files
from workers.presets import bazel_test_command

SHARE = {"XLA_BISECT_CPUS": "3", "XLA_BISECT_MEMORY_MB": "9000"}
SINCE_7_1 = ["--local_resources=cpu=3", "--local_resources=memory=6000"]


def told(slot):
    return [shlex.split(line)[1] for line in (slot.out / "share.bazelrc").read_text().splitlines()]


@pytest.mark.parametrize(
    ("version", "variables", "options"),
    [
        ("7.0.2", SHARE, ["--local_cpu_resources=3", "--local_ram_resources=6000"]),
        ("7.1.0", SHARE, SINCE_7_1),
        ("9.0.0", SHARE | {"SLURM_CPUS_ON_NODE": "64", "SLURM_MEM_PER_NODE": "64000"}, SINCE_7_1),
        ("8.7.0", {"SLURM_CPUS_ON_NODE": "3", "SLURM_MEM_PER_NODE": "9000"}, SINCE_7_1),
        ("8.7.0", {"SLURM_CPUS_ON_NODE": "3", "SLURM_MEM_PER_CPU": "3000"}, SINCE_7_1),
        ("8.7.0", {"SLURM_CPUS_ON_NODE": "3", "SLURM_MEM_PER_NODE": "0"}, SINCE_7_1[:1]),
        ("8.7.0", {}, []),
        ("no_version", SHARE, []),
    ],
)
def test_each_bazel_is_told_in_its_own_words(stand_in_slot, version, variables, options):
    stand_in_slot.set_bazel(STAND_IN.replace("7.7.0", version))
    assert stand_in_slot.build(variables).exit_code == 0
    assert told(stand_in_slot) == options


def test_a_test_step_is_told_its_own_share(stand_in_slot):
    stand_in_slot.build({"XLA_BISECT_CPUS": "64"})
    assert stand_in_slot.run(bazel_test_command("xla"), XLA_BISECT_TARGETS="//xla:test", **SHARE).returncode == 0
    assert told(stand_in_slot) == SINCE_7_1


def test_real_bazel_takes_its_share_and_another_share_rebuilds_nothing(slot):
    slot.build(SHARE)
    assert "--local_cpu_resources\\u003d3" in (slot.report / "build.json").read_text()
    build = slot.build({"XLA_BISECT_CPUS": "1", "XLA_BISECT_MEMORY_MB": "3000"})
    assert (build.exit_code, build.assessment.actions) == (0, 0)
    assert "discarding analysis cache" not in build.output
    assert told(slot) == ["--local_cpu_resources=1", "--local_ram_resources=2000"]


def test_what_the_project_or_the_config_chose_stays(slot):
    write_files(slot.xla, {".bazelrc": XLA[".bazelrc"] + "build:cuda --local_cpu_resources=HOST_CPUS\n"})
    slot.build(SHARE)
    assert told(slot) == ["--local_ram_resources=6000"]
    slot.build(SHARE, flags=["--local_ram_resources=500"])
    assert told(slot) == []
