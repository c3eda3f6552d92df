"""Whatever a build leaves in its folders, the host neither follows it out of the slot nor trips over it."""

import pytest

from demo.history import git
from tests.support.service import until
from tests.support.trials import open_trials
from workers.system.folders import remove_tree


@pytest.fixture
def outside(tmp_path):
    """A folder that must end as it began."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "stable.h").write_text("precious")
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"stable.h": "precious"}


@pytest.mark.parametrize(
    "build",
    [
        "rm -r lib; ln -s $OUTSIDE lib",
        "ln -sf $OUTSIDE/stable.h version",
        "ln -sf $OUTSIDE/stable.h .git",
        "rm .git; ln -s $OUTSIDE .git",
        'for place in . "$XLA_BISECT_OUT" "$XLA_BISECT_REPORT"; do ln -s $OUTSIDE $place/link.o; done',
    ],
)
def test_links_in_a_workspace_are_not_followed(trials, outside, build):
    trials.output(build, variables={"OUTSIDE": str(outside)})
    assert trials.output("cat version lib/stable.h; ls", at=1) == ["1", "stable", "lib", "version"]


def test_links_in_a_cache_are_not_followed_when_it_is_trimmed(tmp_path, upstream, outside):
    with open_trials(tmp_path / "state", upstream, cache_gb=1e-12) as trials:
        trials.output(f'cd "$XLA_BISECT_CACHE"; ln -s {outside} folder; ln -s {outside}/stable.h file; echo x > own')
        assert not (trials.slot.workspace.cache / "own").exists()


def test_a_container_cannot_swap_its_folders_for_links(trials, shell_image):
    build = "for folder in /cache /tmp /workspace/*; do mv $folder $folder.old 2>/dev/null && echo moved; done; true"
    assert trials.output(build, image=shell_image, network=False) == []


def test_git_settings_that_a_build_leaves_run_nothing_on_the_host(trials, outside, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    git(tmp_path, "config", "--global", "filter.own.smudge", f"touch {outside}/filtered; cat")
    trials.output(f"rm .git; git init -q; git config core.fsmonitor 'touch {outside}/monitored'")
    filtered = trials.upstream.commit("Filter", {".gitattributes": "* filter=own\n", "version": "3\n"})
    assert trials.output("cat version", at=filtered) == ["3"]


def test_a_named_pipe_that_blocks_git_does_not_block_the_slot(trials, monkeypatch):
    build = "rm .gitignore; mkfifo .gitignore"
    trials.output(build)
    monkeypatch.setattr("workers.host.checkout._SWITCH_SECONDS", 3)
    with trials.running("cat version", at=1) as future:
        until(future.done, 60)
    assert future.result().build.exit_code == 0


def test_folders_nested_without_end_or_locked_are_no_obstacle(trials):
    deep = "/".join("d" * 1050)
    trials.output(f'for place in "$XLA_BISECT_CACHE" "$XLA_BISECT_OUT"; do mkdir -p $place/{deep}; done')
    (trials.slot.workspace.out / "d").chmod(0)
    assert trials.output("cat version", at=1) == ["1"] and not any(trials.slot.workspace.out.iterdir())
    remove_tree(trials.slot.state / "caches")
