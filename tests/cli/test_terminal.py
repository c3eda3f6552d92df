"""What a person sees at a terminal: widths, progress, Ctrl-C, help and completion."""

import fcntl
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from rich.cells import cell_len

from bot.cli.main import COMMANDS
from bot.record.history import Suspect
from bot.report.page import Page
from bot.report.style import Plain
from tests.support.bisecting import TARGET, Bench, replacing, workspace
from tests.support.cli import COMMAND, environment, refusal, started, xla_bisect
from tests.support.service import until
from workers.config.text import shorten

TITLE = "PR #17182: 流を落とす and " + "then some more words " * 12
BUILD = '[ ! -e errors/t ] || { echo "$XLA_DIR/$(cat errors/t)"; exit 1; }'


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("with space"))
    bench.xla(4, {3: {"errors/t": TARGET}}, {3: TITLE})
    bench.answer, bench.state = bench.run(build=BUILD), bench.folder / "state"
    return bench


def on_terminal(columns, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {name: value for name, value in environment().items() if name != "COLUMNS"}
    output = b""
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, env=env), os.fdopen(ours, "rb", 0) as screen:
        os.close(theirs)
        with suppress(OSError):
            while chunk := screen.read(4096):
                output += chunk
    return output.decode().splitlines()


@pytest.mark.slow
def test_a_real_terminal_gives_the_width(done):
    lines = on_terminal(60, "list", "--state", done.state)
    assert max(map(cell_len, lines)) <= 60 and lines[-1].endswith("流を落とす and then some…")


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_tables_fit_and_show_the_message_without_the_state_folder(done, columns):
    shown = xla_bisect("show", done.answer["id"], "--state", done.state, env={"COLUMNS": columns}).stdout
    listed = xla_bisect("list", "--state", done.state, env={"COLUMNS": columns}).stdout
    table = re.search(r"trials:\n(.*?)\n\n", shown, re.DOTALL)[1]
    assert max(map(cell_len, f"{table}\n{listed}".splitlines())) <= columns
    assert " gpu.cc:7:1: error: use of undeclared" in table and "/" not in table
    assert all(trial["commit"][:10] in table for trial in done.answer["trials"])
    assert done.answer["id"] in listed and re.search(r" (and|then|some|more|words)…$", listed)


def test_the_comment_is_brief_too_and_json_keeps_the_whole_error(done):
    assert "| `gpu.cc:7:1: error: use of undeclared identifier 'Stream'` |" in done.answer.comment
    assert done.answer["trials"][0]["error"].endswith(f"/xla/{TARGET}")


def test_titles_are_cut_at_a_word(done):
    assert TITLE.startswith(done.answer["title"].removesuffix("…") + " ") and done.answer["title"].endswith("…")
    cuts = [shorten(text, 12) for text in ("twelve chars", "eleven char s", "one two, three", "a unbreakable_name")]
    assert cuts == ["twelve chars", "eleven char…", "one two…", "a unbreakab…"]


def test_suspects_at_zero_percent_are_not_listed(done):
    chances = zip(done.commits, (0.9, 0.006, 0.004), strict=False)
    suspects = [Suspect(commit=commit, probability=chance, reasons=("a reason",)) for commit, chance in chances]
    assert re.findall(r"\d+%", Page(done.answer.bisection, Plain()).suspects(suspects)) == ["90%", "1%"]


@pytest.mark.parametrize("command", ["show", "logs", "cancel", "retry"])
def test_an_unknown_id_says_so_whether_or_not_redis_answers(tmp_path, redis_server, command):
    for url in ("", f"unix://{tmp_path}/none", redis_server.url):
        line = refusal(command, "abc", env={"XLA_BISECT_STATE": tmp_path, "XLA_BISECT_REDIS_URL": url})
        assert line.startswith("error: There is no bisection 'abc'")


def test_a_local_run_is_not_mistaken_for_an_unknown_id(done):
    assert "is a bisection of `run`" in refusal("retry", done.answer["id"], "--state", done.state)


def test_progress_starts_while_patches_are_still_being_tried(bench, tmp_path):
    commits = bench.xla(2, {0: {"file": "old\n"}})
    patch = {"patches/a.diff": replacing("file", "old", "new")}
    pull = bench.pull(*({"WORKSPACE": workspace(commits[pin], ["a.diff"])} | patch for pin in (0, 2)))
    stalled = tmp_path / "gpatch"
    stalled.write_text(f"#!/bin/sh\nwhile [ -e {stalled} ]; do {shutil.which('sleep')} 0.05; done\n")
    stalled.chmod(0o755)
    options = ["--consumer", pull["consumer"], "--base", pull["base"], "--head", pull["head"], "--build", "true"]
    path = f"{tmp_path}:{os.environ['PATH']}"
    with started("run", "--upstream", bench.upstream, *options, "--state", tmp_path / "state", PATH=path) as process:
        first = process.stderr.readline()
        stalled.unlink()
    assert re.fullmatch(r"\[0:\d\d\] Reading the history\n", first)


STRIKE = """
import signal, sys
def strike(*_):
    signal.raise_signal(signal.SIGINT)
class Doomed:
    __del__ = strike
class Named:
    __set_name__ = strike
"""
AT_IMPORT = """
sys.addaudithook(lambda event, details: event == "import" and details[0] == {module!r} and {strike})
from bot.cli.main import main
main()
"""


@pytest.mark.parametrize(("module", "strike"), [("typer", "strike()"), ("pydantic", "Doomed()")])
def test_ctrl_c_while_the_program_loads(module, strike):
    program = STRIKE + AT_IMPORT.format(module=module, strike=strike)
    ended = subprocess.run([sys.executable, "-c", program, "list"], env=environment(), capture_output=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (130, b"", b"")


def test_ctrl_c_is_not_disguised_by_an_error_that_wraps_it():
    program = f"""{STRIKE}
import time
from bot.cli.interrupts import interruptible
try:
    with interruptible(signal.SIGINT):
        type("Wraps", (), dict(it=Named()))
        time.sleep(60)
except KeyboardInterrupt:
    print("interrupted")
"""
    ended = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True)
    assert (ended.stdout, ended.stderr) == (b"interrupted\n", b"")


def test_ctrl_c_while_a_command_waits_for_its_input(tmp_path):
    os.mkfifo(log := tmp_path / "log")
    with started("diagnose", log) as process, log.open("w"):
        # Python notices a signal that comes just before a blocking read only when the next one comes.
        until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, 30)
        assert (process.communicate(), process.returncode) == (("", ""), 130)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("xla-bisect s", [c for c in COMMANDS if c[0] == "s"]), ("xla-bisect run --up", ["--upstream"])],
)
def test_the_shell_completes_commands_and_options(typed, offered):
    env = {"_XLA_BISECT_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": typed.count(" ")}
    assert xla_bisect(env=env).stdout.split() == offered


@pytest.mark.parametrize("command", ["run", "verify"])
def test_the_examples_in_the_help_use_real_options_and_show_the_checkout(command):
    examples, _, options = xla_bisect(command, "--help").stdout.partition("\nOptions:")
    used = re.findall(r"--[a-z-]+", re.sub(r"'[^'\n]*'$|'.*' \\", "", examples, flags=re.MULTILINE))
    assert "$XLA_DIR" in examples and len(used) > 2 and all(f"  {option} " in options for option in used)
