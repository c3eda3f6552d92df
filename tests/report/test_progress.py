import itertools
from types import SimpleNamespace

import pytest

from bot.report.comment import render_comment
from tests.support.bisecting import TARGET


@pytest.mark.parametrize(("trial_seconds", "estimate"), [(0.001, "1.0 s"), (600, "10 min")])
def test_progress_shows_unproven_suspects_before_any_build_ends_and_then_an_estimate(
    bench, monkeypatch, trial_seconds, estimate
):
    monkeypatch.setattr(
        "workers.run.runner.time", SimpleNamespace(monotonic=itertools.count(0, trial_seconds).__next__)
    )
    commits = bench.xla(30, {0: {"xla/gpu.cc": "int a;\n"}, 9: {"errors/t": TARGET, "xla/gpu.cc": "Stream s;\n"}})
    comments = {}
    bench.watch = lambda bisection: comments.setdefault(
        (len(bisection.trials), bisection.builds), render_comment(bisection)
    )
    bench.run(log=TARGET)
    assert comments[0, 0].startswith("### Queued")
    first, second = comments[1, 0], comments[3, 2]
    assert first.startswith("### Bisecting: 30 commits left") and "culprit" not in first
    assert f"**Suspects from the log, all unproven**\n\n- [`{commits[9][:10]}`]" in first
    assert f"About {estimate} to go." in second and "30 commits left" not in second
