from benchmarks.chaos import run_chaos


def test_a_short_storm_of_faults_costs_nothing_but_time(tmp_path, shell_image):
    outcome = run_chaos(tmp_path, shell_image, bisections=10, faults=14, workers=2, seed=2)
    assert outcome.faults.total() >= 10
    assert {name: cases for name, cases in outcome.problems.items() if cases} == {}
