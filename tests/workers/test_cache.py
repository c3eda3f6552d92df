import os

from tests.support.trials import open_trials
from workers.host.cache import cache_lock


def new_cache(state, number):
    """A cache as a trial leaves it."""
    cache = state / "caches" / f"{number:016x}"
    with cache_lock(cache):
        cache.mkdir(parents=True, exist_ok=True)
    return cache


def build_under_cap(state, upstream, cap_bytes):
    with open_trials(state, upstream, cache_gb=cap_bytes / 2**30) as trials:
        trials.output("true")


def test_the_least_recently_used_files_go_once_the_caches_pass_their_cap(tmp_path, upstream):
    files = [new_cache(tmp_path, age % 2) / str(age) for age in range(10)]
    for age, file in enumerate(files):
        file.write_bytes(bytes(100))
        os.utime(file, (1000 - age, 1000 - age))
    build_under_cap(tmp_path, upstream, 1000)
    assert all(file.exists() for file in files)
    build_under_cap(tmp_path, upstream, 600)
    assert [file.exists() for file in files] == [True] * 5 + [False] * 5


def test_a_build_leaves_the_cache_under_its_cap(tmp_path, upstream):
    with open_trials(tmp_path / "state", upstream, cache_gb=2500 / 2**30) as trials:
        trials.output('for n in 1 2 3 4 5; do head -c 1000 /dev/zero > "$XLA_BISECT_CACHE/$n"; done')
        assert len(list(trials.slot.workspace.cache.iterdir())) == 2


def test_bazels_own_installation_is_never_trimmed(tmp_path, upstream):
    installed, cached = (new_cache(tmp_path, 1) / name / "file" for name in ("bazel/install", "disk"))
    for file in (installed, cached):
        file.parent.mkdir(parents=True)
        file.write_bytes(bytes(100))
    build_under_cap(tmp_path, upstream, 1)
    assert (installed.exists(), cached.exists()) == (True, False)


def test_the_environments_of_releases_go_whole_and_only_once_unused(tmp_path, upstream):
    used, unused = (new_cache(tmp_path, number) / "prebuilt/environments/a" for number in (1, 2))
    for environment in (used, unused):
        environment.mkdir(parents=True)
        (environment / "library").write_bytes(b"x" * 100)
    for folder in (unused, unused.parents[1], used.parents[1]):
        os.utime(folder, (0, 0))
    build_under_cap(tmp_path, upstream, 1)
    assert (used / "library").exists() and not unused.parents[1].exists()
