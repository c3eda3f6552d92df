import os
import shutil

import pytest

from benchmarks.chaos import run_chaos
from benchmarks.cluster import PROGRAMS, find_program
from tests.support.images import TOOLS, require


@pytest.mark.slow
def test_a_short_storm_of_faults_costs_nothing_but_time(tmp_path, shell_image):
    require(all(map(find_program, PROGRAMS)), "Slurm is not installed; run .ci/install")
    path = f"{os.environ['PATH']}:{TOOLS}/apptainer/bin"
    require(shutil.which("apptainer", path=path), "Apptainer is not installed; run .ci/install")
    outcome = run_chaos(tmp_path, shell_image, bisections=10, faults=14, workers=2, seed=2)
    assert outcome.faults.total() >= 10
    assert {name: cases for name, cases in outcome.problems.items() if cases} == {}
