"""The cap on the state folder, through real trials."""

import os
import time

import pytest

from tests.support.service import until
from tests.support.trials import open_trials
from workers.config.model import digest
from workers.config.settings import DAY
from workers.host import disk_space, sizes
from workers.host.cache import cache_lock
from workers.host.disposable import keeping_files_of

MB = 2**20
WAIT_FOR_GO = 'echo started; until [ -e "$XLA_BISECT_OUT/go" ]; do sleep 0.05; done'
ENVIRONMENTS = "$XLA_BISECT_CACHE/prebuilt/environments"


def fill(path, megabytes=4):
    return f'mkdir -p "$(dirname "{path}")"; head -c {megabytes * MB} /dev/urandom > "{path}"'


def plant(path, used, megabytes=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(megabytes * MB))
    os.utime(path, (used, used))
    return path


def use(image, when):
    with cache_lock(image):
        pass
    os.utime(image.parent.parent / "cache-locks" / image.name, (when, when))


def plant_image(state, used, megabytes=4):
    image = plant(state / "images" / f"{digest(used)}.sif", 0, megabytes)
    use(image, used)
    return image


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def capped(state, upstream):
    return lambda megabytes: open_trials(state, upstream, state_gb=megabytes / 1024)


def test_every_kind_goes_least_recently_used_first(state, capped):
    with capped(100) as trials:
        trials.output(fill("$XLA_BISECT_OUT/big"), trust="fork:a/b")
        workspace, cache = trials.slot.workspace.root, trials.slot.workspace.cache
    days_ago = [time.time() - DAY * days for days in (5, 4, 3, 2)]
    environment = plant(cache / "prebuilt/environments/a/library", 0).parent
    os.utime(environment, (days_ago[2],) * 2)
    image = plant_image(state, days_ago[3])
    things = [plant(state / "kept/ab12ab12ab12-1.zip", days_ago[0]), plant(cache / "disk/entry", days_ago[1])]
    things += [environment, image, workspace]
    # Only a trial writes to a cache, so a size that was measured before would still be believed.
    (state / "cache-locks/sizes.json").unlink()
    for gone, megabytes in enumerate((23, 19, 15, 11, 7, 3)):
        with capped(megabytes) as trials:
            trials.output("true")
        assert [not thing.exists() for thing in things] == [True] * gone + [False] * (len(things) - gone)


def test_records_queues_and_mirrors_stay_and_the_log_says_so_once(state, capped, caplog):
    names = ("bisections/a.json", "redis/appendonly.aof", "slots/1/outbox.json", "slots/1/lock")
    names += (f"mirrors/{'a' * 16}.git/pack", f"logs/{'a' * 12}-1.log.gz")
    planted = [plant(state / name, 0, 1) for name in names]
    with capped(2) as trials:
        for position in range(3):
            assert trials.output("cat version", at=position) == [str(position)]
            assert trials.slot.workspace.intact
    assert all(path.exists() for path in planted)
    assert ["worker.state_gb" in record.message for record in caplog.records] == [True]


def test_nothing_goes_while_it_is_in_use(state, capped):
    image, archive = plant_image(state, 0), plant(state / "kept/ab12ab12ab12-1.zip", 0)
    files = ["$XLA_BISECT_OUT/big", "$XLA_BISECT_CACHE/disk/entry", f"{ENVIRONMENTS}/a/library"]
    check = " && ".join(f'test -s "{file}"' for file in files)
    with capped(100) as busy, capped(1) as other:
        build = f"{'; '.join(map(fill, files))}; {WAIT_FOR_GO}; {check}"
        with (
            cache_lock(image),
            keeping_files_of(state, "ab12ab12ab12"),
            busy.running(build, trust="fork:a/b") as future,
        ):
            until(lambda: "started" in busy.log)
            other.output("true")
            (busy.slot.workspace.out / "go").touch()
            assert future.result().build.exit_code == 0
        workspace = busy.slot.workspace
        things = (
            image,
            archive,
            workspace.out,
            *(workspace.cache / name for name in ("disk/entry", "prebuilt/environments/a")),
        )
        assert all(thing.exists() for thing in things)
        # Twice, as a use within the same tick of the clock as a build's start is spared.
        for _ in range(2):
            other.output("true")
        assert [thing for thing in things if thing.exists()] == [image]
        use(image, time.time() - DAY)
        other.output("true")
        assert not image.exists()


def test_an_idle_slot_that_lost_its_build_builds_again(capped):
    order = {"test": 'test -s "$XLA_BISECT_OUT/big"', "build_key": "held"}
    with capped(6) as idle, capped(6) as other:
        idle.output(fill("$XLA_BISECT_OUT/big"), **order)
        assert idle.run(fill("$XLA_BISECT_OUT/big"), **order).build is None
        other.output(fill("$XLA_BISECT_OUT/big"))
        again = idle.run(fill("$XLA_BISECT_OUT/big"), **order)
    assert (again.trouble, again.build.exit_code, again.runs[0].exit_code) == (None, 0, 0)


def test_a_slot_that_lost_its_environment_installs_it_again(capped):
    order = {"test": f'test -s "{ENVIRONMENTS}/a/library"', "build_key": "held"}
    with capped(6) as idle, capped(6) as other:
        idle.output(fill(f"{ENVIRONMENTS}/a/library"), **order)
        other.output(fill(f"{ENVIRONMENTS}/b/library"))
        assert [path.name for path in idle.slot.workspace.cache.glob("prebuilt/environments/*")] == ["b"]
        assert idle.slot.workspace.out.exists()
        assert idle.run(fill(f"{ENVIRONMENTS}/a/library"), **order).runs[0].exit_code == 0


def test_a_step_that_fails_while_another_slot_trims_is_still_evidence(state, capped):
    archive = plant(state / "kept/ab12ab12ab12-1.zip", 0)
    with capped(1) as busy, capped(1) as other, busy.running(f"{WAIT_FOR_GO}; exit 1") as future:
        until(lambda: "started" in busy.log)
        other.output("true")
        (busy.slot.workspace.out / "go").touch()
        assert (future.result().trouble, archive.exists()) == (None, False)


def test_a_link_in_place_of_the_environments_is_not_followed(capped, tmp_path):
    outside = plant(tmp_path / "outside/environments/a", 0)
    with capped(1) as trials:
        trials.output(f'ln -s {tmp_path}/outside "$XLA_BISECT_CACHE/prebuilt"; {fill("$XLA_BISECT_OUT/big")}')
    assert outside.exists()


def test_what_a_killed_worker_had_half_deleted_goes_under_any_cap(state, trials):
    use(cache := state / "caches" / ("a" * 16), time.time())
    leftover = plant(cache.with_suffix(".discarded") / "file", time.time(), 1)
    trials.output("true")
    assert not leftover.parent.exists()


def test_with_no_cap_given_it_is_four_fifths_of_the_disk(own_disk, upstream, monkeypatch):
    # On so small a disk, the last fifth would otherwise count as full.
    monkeypatch.setattr(disk_space, "LEAST_FREE_BYTES", MB)
    with open_trials(own_disk, upstream) as trials:
        old, new = plant_image(own_disk, 1, 30), plant_image(own_disk, 2, 30)
        trials.output("true")
        assert old.exists()
        trials.output(fill("$XLA_BISECT_OUT/big", 8))
    assert (old.exists(), new.exists()) == (False, True)


@pytest.fixture
def walked(monkeypatch):
    paths, measure = [], sizes.measure
    monkeypatch.setattr(sizes, "measure", lambda path: paths.append(path) or measure(path))
    return paths


def test_only_what_was_used_since_is_walked_again(capped, walked):
    with capped(100) as trials:
        trials.output("true", trust="fork:a/b")
        unused = trials.slot.workspace.root
        trials.output("true")
        trials.output("true")
    assert (walked.count(unused), walked.count(trials.slot.workspace.root)) == (1, 2)


def test_a_long_walk_is_not_made_after_every_build(capped, walked, monkeypatch):
    monkeypatch.setattr(sizes, "_QUICK_SECONDS", 0)
    monkeypatch.setattr(sizes, "_REST_FACTOR", 10**9)
    with capped(100) as trials:
        for _ in range(3):
            trials.output("true")
    assert walked.count(trials.slot.workspace.root) == 1


def test_nothing_is_walked_on_a_disk_that_holds_less_than_the_caps(state, upstream, walked):
    with open_trials(state, upstream, state_gb=10**9, cache_gb=10**9) as trials:
        trials.output("true")
    assert walked == []
