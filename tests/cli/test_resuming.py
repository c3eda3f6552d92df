"""An unfinished `run` is resumed only while it still asks the same question."""

from contextlib import ExitStack

import pytest

from bot.coordinator.prepare import prepare
from bot.coordinator.resuming import resume_or_start
from bot.coordinator.scripts import script_digests
from bot.record.request import Request
from bot.store.folder_store import FolderStore
from demo.history import git
from workers.config.settings import Repo


@pytest.fixture
def start(tmp_path, upstream):
    """Starts or resumes a run, which stops before its first trial. Returns its id and what it said."""
    (tmp_path / "build.sh").write_text("true")
    settings = Repo(upstream=str(upstream.path), build=f"sh {tmp_path}/build.sh", executor="local")
    request, store = Request(settings=settings, good=upstream.commits[0], bad="main"), FolderStore(tmp_path / "state")

    def start():
        said = []
        with ExitStack() as held:
            bisection = resume_or_start(store, request, tmp_path / "state", held, resume=True, say=said.append)
        prepare(store, bisection.id, tmp_path / "state", lambda: None)
        return bisection.id, " ".join(said)

    return start


def test_a_moved_branch_or_an_edited_script_starts_afresh(start, tmp_path, upstream):
    first, said = start()
    (tmp_path / "build.sh").touch()
    assert not said and start() == (first, f"Resuming {first}, with 0 of its trials done.")
    git(upstream.path, "update-ref", "refs/heads/main", upstream.commits[1])
    second, said = start()
    assert second != first and f"main has moved from {upstream.commits[2][:10]}" in said
    (tmp_path / "build.sh").write_text("false")
    third, said = start()
    assert third != second and "build.sh has changed" in said


def test_a_run_of_the_first_release_has_no_digests_and_resumes(start, tmp_path):
    first, _ = start()
    next(tmp_path.glob("state/unfinished/*.scripts")).unlink()
    assert start()[0] == first


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        ("bash -e '{0}/my build.sh'", ["my build.sh"]),
        ("cd {0} && . ./env; python3 check.py", ["env", "check.py"]),
        ("sh -c 'cc -c {0}/k.cc' >> {0}/check.py; wc -l < {0}/log; cat {0}/log", ["k.cc"]),
        ("python3 check.py; echo 'unclosed", []),
    ],
)
def test_only_the_files_that_a_command_runs_or_compiles_count(tmp_path, command, counts):
    for name in ("my build.sh", "env", "check.py", "k.cc", "log"):
        (tmp_path / name).write_text("text")
    found = script_digests(Request(settings=Repo(build=command.format(tmp_path))))
    assert [path.rpartition("/")[2] for path in found if path.startswith(str(tmp_path))] == counts
