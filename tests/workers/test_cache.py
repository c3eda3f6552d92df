import os

from tests.support.trials import open_trials
from workers.host.disk_space import trim_caches


def test_the_least_recently_used_files_go_once_the_caches_pass_their_cap(tmp_path):
    files = [tmp_path / "caches" / f"owner-{age % 2}" / str(age) for age in range(10)]
    for age, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(100))
        os.utime(file, (1000 - age, 1000 - age))
    trim_caches(tmp_path, 1000)
    assert all(file.exists() for file in files)
    trim_caches(tmp_path, 600)
    assert [file.exists() for file in files] == [True] * 5 + [False] * 5


def test_a_build_leaves_the_cache_under_its_cap(tmp_path, upstream):
    with open_trials(tmp_path / "state", upstream, cache_gb=2500 / 2**30) as trials:
        trials.output('for n in 1 2 3 4 5; do head -c 1000 /dev/zero > "$XLA_BISECT_CACHE/$n"; done')
        assert len(list(trials.slot.workspace.cache.iterdir())) == 2


def test_bazels_own_installation_is_never_trimmed(tmp_path):
    installed, cached = (tmp_path / "caches/owner" / name / "file" for name in ("bazel/install", "disk"))
    for file in (installed, cached):
        file.parent.mkdir(parents=True)
        file.write_bytes(bytes(100))
    trim_caches(tmp_path, 1)
    assert (installed.exists(), cached.exists()) == (True, False)


def test_the_environments_of_releases_go_whole_and_only_once_unused(tmp_path):
    used, unused = (tmp_path / "caches" / name / "prebuilt/environments/a" for name in ("used", "unused"))
    for environment in (used, unused):
        environment.mkdir(parents=True)
        (environment / "library").write_bytes(b"x" * 100)
    for folder in (unused, unused.parents[1], used.parents[1]):
        os.utime(folder, (0, 0))
    trim_caches(tmp_path, 1)
    assert (used / "library").exists() and not unused.parents[1].exists()
