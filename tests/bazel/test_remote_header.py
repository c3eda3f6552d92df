"""A remote cache that wants a key, through whole trials with real Bazel."""

import gzip
import os
from contextlib import suppress

import psutil
import pytest

from demo.history import History
from tests.bazel.builder import BAZEL, launcher, require_bazel
from tests.bazel.workspaces import XLA, write_files
from tests.support.trials import open_trials
from workers.presets import bazel_test_command, build_command
from workers.trial import TrialScope

# No way of quoting changes these letters.
MARK = "k3yThatMustStayHidden"
KEY = f'{MARK} "a\\b" $HOME=\'{MARK}'
OWN_EVENTS = "".join(f"build --build_event_{form}_file=events.{form}\n" for form in ("json", "text", "binary"))
PROJECT = XLA | {
    ".bazelrc": XLA[".bazelrc"] + "common --announce_rc\ntest --announce_rc\n" + OWN_EVENTS,
    "xla/tests/BUILD": 'cc_test(name = "sum_test", srcs = ["sum_test.c"])',
    "xla/tests/sum_test.c": "int main(void) { return 0; }\n",
}


def files_that_hold(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if text.encode() in (gzip.open if path.suffix == ".gz" else open)(path, "rb").read()]


def command_lines():
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            yield " ".join(process.cmdline())


@pytest.mark.slow
def test_builds_and_tests_send_the_key_and_leave_it_nowhere(tmp_path, server, monkeypatch):
    require_bazel()
    (write_files(tmp_path, {"bin/bazel": launcher(BAZEL)}) / "bin/bazel").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("REMOTE_CACHE_HEADER", f"x-api-key={KEY}")
    monkeypatch.setenv("INDEX_TOKEN", f"{MARK}-of-an-index")
    upstream = History(tmp_path / "xla.git").add("Start", PROJECT)
    upstream.commits = upstream.write()
    state, shown = tmp_path / "state", []
    server.key = KEY
    server.on_request = lambda: shown.extend(line for line in command_lines() if MARK in line)
    order = {
        "bazel": True,
        "test": bazel_test_command("xla"),
        "secrets": ("REMOTE_CACHE_HEADER", "INDEX_TOKEN"),
        "scope": TrialScope(step="test", targets=("//xla/tests:sum_test",)),
        "build_key": "held",
    }
    with open_trials(state, upstream) as trials:
        built = trials.run(build_command("xla", remote_cache=server.url), runs=0, **order)
        assert (built.trouble, built.build.exit_code) == (None, 0), trials.log
        assert server.uploads and set(server.keys) == {KEY}
        server.keys.clear()
        (trials.checkout / "xla/tests/sum_test.c").write_text("int main(void) { return 1 - 1; }\n")
        tested = trials.run(build_command("xla", remote_cache=server.url), runs=1, **order)
        assert (tested.build, [run.exit_code for run in tested.runs]) == (None, [0]), trials.log
        assert set(server.keys) == {KEY} and MARK not in trials.log
    assert not shown
    assert not files_that_hold(MARK, state)


def test_an_analysis_writes_none_of_the_projects_own_files_of_events(slot):
    write_files(slot.xla, PROJECT)
    assert slot.build({"REMOTE_CACHE_HEADER": f"x-api-key={KEY}", "XLA_BISECT_SCOPE": "analysis"}).exit_code == 0
    assert not list(slot.xla.glob("events.*")) and not files_that_hold(MARK, slot.out.parent)


def test_a_rejected_flag_does_not_show_the_key(slot):
    write_files(slot.xla, PROJECT)
    for flag in ("--config=absent", "--no_such_flag"):
        build = slot.build({"REMOTE_CACHE_HEADER": f"x-api-key={KEY}"}, flags=[flag])
        assert build.assessment.trouble.kind == "setup" and MARK not in build.output
    assert not files_that_hold(MARK, slot.out.parent)


@pytest.mark.parametrize("header", [MARK, f"={MARK}", f"Authorization: Basic {MARK}==", f"a={MARK}\nb={MARK}"])
def test_a_malformed_header_needs_a_person_and_is_not_quoted(stand_in_slot, header):
    build = stand_in_slot.build({"REMOTE_CACHE_HEADER": header})
    assert build.assessment.trouble.kind == "setup" and "x-api-key=KEY" in build.assessment.trouble.reason
    assert MARK not in build.output + build.assessment.trouble.reason and not build.calls
