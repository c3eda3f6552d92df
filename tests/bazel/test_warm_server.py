"""One Bazel server serves a slot's trials, and does not outlive the run. A daemon stands in for it."""

import json
import os
import signal

import psutil

from demo.history import History
from tests.bazel.slot import STAND_IN
from tests.support.cli import json_of, started
from tests.support.service import until

BAZEL = """#!/bin/sh
[ "$1" != --version ] || exec echo bazel 7.7.0
file=$XLA_BISECT_OUT/bazel/server/server.pid.txt
case $* in *shutdown) exec kill "$(cat "$file")" ;; esac
if ! grep -qs '^State:.[RS]' "/proc/$(cat "$file" 2>/dev/null || echo 0)/status"; then
    mkdir -p "${file%%/*}"
    setsid sleep 600 >/dev/null 2>&1 3>&- &
    echo $! | tee "$file" >>%(folder)s/servers
fi
setsid sleep 600 >/dev/null 2>&1 3>&- &
echo $! >>%(folder)s/others
%(stand_in)s
[ ! -e %(folder)s/hang ] || sleep 600
"""


def arguments(folder):
    history = History(folder / "xla")
    for number in range(9):
        history.add("Change", {"n": f"{number}\n"})
    commits = history.write()
    (folder / "bazel").write_text(BAZEL % {"folder": folder, "stand_in": STAND_IN})
    (folder / "bazel").chmod(0o755)
    test = json.dumps("bazel test && [ $(cat n) -lt 5 ] || { echo 'error: wrong sum'; exit 1; }")
    (folder / "config.toml").write_text(
        f'[repos."a/xla"]\npreset = "xla"\nconfigure = ""\nexecutor = "local"\ntest = {test}'
    )
    ends = ["--upstream", history.path, "--good", commits[0], "--bad", commits[-1]]
    return commits, ["run", *ends, "--config", folder / "config.toml", "--state", folder / "state"]


def living(file):
    processes = (psutil.Process(pid) for pid in map(int, file.read_text().split()) if psutil.pid_exists(pid))
    return [process for process in processes if process.status() != psutil.STATUS_ZOMBIE]


def test_a_whole_bisection_starts_one_server_and_leaves_none(tmp_path):
    commits, run = arguments(tmp_path)
    answer = json_of(*run, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert answer["commit"] == commits[5] and answer["builds"] > 4
    assert len((tmp_path / "servers").read_text().split()) == 1
    assert living(tmp_path / "servers") == living(tmp_path / "others") == []


def test_an_interruption_ends_the_server(tmp_path):
    (tmp_path / "hang").touch()
    with started(*arguments(tmp_path)[1], PATH=f"{tmp_path}:{os.environ['PATH']}") as process:
        until((tmp_path / "others").exists)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert living(tmp_path / "servers") == []
