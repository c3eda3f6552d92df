"""A comment is public, so it names no machine and no folder of the operator's."""

import pytest

from bot.record.verdict import Verdict
from bot.report.comment import render_comment
from bot.report.private_names import without_local_paths
from tests.web.records import proven, trial
from workers.config.settings import Repo
from workers.trial import Nodes

WORKSPACE = "/home/ann/.local/state/xla-bisect/slots/2/workspaces/0123456789abcdef"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f'File "{WORKSPACE}/xla/a.py", line 3', 'File "/workspace/xla/a.py", line 3'),
        ("-I/pool/state/caches/0123456789abcdef/include", "-I/cache/include"),
        ("No space is left in /home/ann.", "No space is left in /path/to/folder."),
        ("PATH=/usr/bin:/home/ann/bin x", "PATH=/usr/bin:/path/to/bin x"),
        ("Redis at unix:///var/ann/redis/socket is down", "Redis at unix:///path/to/socket is down"),
        ("`/bisect` awk '/error/ {print}' >/dev/null 2>/tmp/out </details>", None),
        ("https://example.com/home/ann/x @xla//opt/a:b //home/a $XLA_DIR/opt/a ./home/a", None),
    ],
)
def test_a_local_path_keeps_at_most_its_last_part(text, shown):
    assert without_local_paths(text) == (shown or text)


def test_hosts_nodes_clones_and_images_are_not_named():
    trials = [trial(0, "passed"), trial(1, "failed", nodes=Nodes(test=("dgx07",)))]
    trials[0].slot = "lab-gpu3-1-9f2c"
    bisection = proven(trials=trials)
    settings = Repo(upstream="/pool/ann/xla", executor="slurm", image="/pool/ann/jax.sif", test="/opt/jax/test.sh")
    bisection.request = bisection.request.but(settings=settings)
    note = "lab-gpu3-1-9f2c and dgx07 (lab-gpu3) ran /opt/jax/test.sh in /pool/ann/jax.sif from /pool/ann/xla"
    bisection.verdict = Verdict(kind="not_reproduced", notes=(note,))
    shown = render_comment(bisection).replace("`", "")
    public = "ran /opt/jax/test.sh in /path/to/jax.sif from https://github.com/openxla/xla"
    assert f"machine-1 and machine-2 (HOST) {public}" in shown
