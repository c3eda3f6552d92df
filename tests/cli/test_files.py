"""`xla-bisect files`, for the records of `run`."""

import os
import shlex
import shutil

import pytest

from bot.store.folder_store import FolderStore
from tests.support.cli import json_of, refusal, xla_bisect
from tests.support.trials import CHECK, Upstream
from workers.config.settings import Service

BUILD = f'cp "$XLA_DIR/version" "$XLA_BISECT_KEEP"; {CHECK}'


def run(folder, build):
    xla = Upstream(folder / "xla.git", 8, culprit=5)
    ends = ("--good", xla.commits[0], "--bad", xla.commits[-1])
    done = xla_bisect("run", "--upstream", xla.path, *ends, "--build", build, "--state", folder / "the state")
    assert done.returncode == 0, done.stderr
    return FolderStore(folder / "the state").recent(1)[0].id, done.stdout


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    return folder / "the state", *run(folder, BUILD)


@pytest.mark.slow
def test_the_command_in_the_report_gets_both_sides_and_never_overwrites(finished, tmp_path):
    *_, report = finished
    [line] = [line for line in report.splitlines() if "xla-bisect files" in line]
    command = shlex.split(line.split("`")[1])[1:]
    assert "DIR/bad: 1 file of trial" in xla_bisect(*command, cwd=tmp_path).stdout
    good, bad = (tmp_path / "DIR" / side / "version" for side in ("good", "bad"))
    assert (good.read_text(), bad.read_text()) == ("4\n", "5\n")
    shutil.rmtree(good.parent)
    bad.write_text("mine")
    assert "DIR/bad exists and is no empty folder" in refusal(*command, cwd=tmp_path)
    assert bad.read_text() == "mine" and not good.exists()


def test_any_trials_files_can_be_had_by_its_number(finished, tmp_path):
    state, name, _ = finished
    [entry] = json_of("files", name, "1", "--to", tmp_path, "--state", state)["files"]
    assert (entry["trial"], entry["files"], entry["left_out"]) == (f"{name}-1", 1, 0)
    assert (tmp_path / "version").read_text() == "8\n"
    assert json_of("show", name, "--state", state)["trials"][0]["kept"] == {f"{name}-1": {"files": 1, "left_out": 0}}


def test_unknown_names_and_expired_files_are_refused(finished, tmp_path):
    state, name, _ = finished
    options = ("--to", tmp_path / "out", "--state", shutil.copytree(state, tmp_path / "copy"))
    assert "There is no bisection 'nonesuch'" in refusal("files", "nonesuch", *options)
    assert "has no trial '99'" in refusal("files", name, "99", *options)
    for archive in (tmp_path / "copy" / "kept").iterdir():
        os.utime(archive, (0, 0))
    FolderStore(tmp_path / "copy").prune(Service())
    assert "are gone: they last for `service.log_days`" in refusal("files", name, *options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_where_nothing_was_kept_the_report_is_silent_and_the_command_says_how_to_keep(tmp_path):
    name, report = run(tmp_path, CHECK)
    assert "xla-bisect files" not in report
    assert "write to $XLA_BISECT_KEEP" in refusal("files", name, "--to", tmp_path, "--state", tmp_path / "the state")


@pytest.mark.slow
def test_a_state_folder_that_cannot_take_the_files_still_gives_the_verdict(bench):
    commits = bench.xla(2, {2: {"broken": "a.cc:1:1: error: no"}})
    (bench.folder / "state").mkdir()
    (bench.folder / "state" / "kept").touch()
    answer = bench.run(build=f'touch "$XLA_BISECT_KEEP/a"; {CHECK}')
    assert answer.named == ("culprit", commits[2]) and "xla-bisect files" not in answer.text
    assert "the kept files are lost: the disk" in FolderStore(bench.folder / "state").log(f"{answer['id']}-1")
