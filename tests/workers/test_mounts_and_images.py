"""Host folders in a Docker container, and images from a real registry."""

import pytest

from bot.record.request import Request
from bot.specs.recipes import recipe_for
from tests.support.bisecting import FIRST_ERROR, TARGET
from tests.support.cli import refusal
from workers.config.settings import DEFAULT_ENVIRONMENT, Repo


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    folder.chmod(0o777)
    (folder / "weights").write_text("42\n")
    return folder


def test_a_mount_is_written_only_where_it_says_so_and_its_results_are_not_reused(trials, shell_image, data):
    mounts = (f"{data}:/data:ro", f"{data}:/results")
    result = trials.run("cp /data/weights /results/copy && ! touch /data/new", image=shell_image, mounts=mounts)
    assert (result.build.exit_code, result.reuse_key) == (0, None)
    assert sorted(path.name for path in data.iterdir()) == ["copy", "weights"]


def test_a_missing_folder_is_named_and_not_made(trials, shell_image, tmp_path):
    trouble = trials.run("true", image=shell_image, mounts=(f"{tmp_path}/nonesuch:/data",)).trouble
    assert trouble.kind == "unfit" and f"has no {tmp_path}/nonesuch" in trouble.reason
    assert not (tmp_path / "nonesuch").exists()


def test_with_no_container_only_a_mount_that_moves_a_path_is_refused(trials, data):
    assert trials.output(f"cat {data}/weights", mounts=(f"{data}:{data}:ro",)) == ["42"]
    assert "give an image" in trials.run("true", mounts=(f"{data}:/data",)).trouble.reason


@pytest.mark.parametrize(("allowed", "mounts"), [(False, ()), (True, ("/data:/data",))])
def test_an_untrusted_build_has_mounts_only_if_the_config_says_so(allowed, mounts):
    settings = Repo(mounts=["/data:/data"], untrusted_mounts=allowed, secrets=["KEY"])
    recipe = recipe_for(Request(settings=settings, trust="fork:stranger/plugin"), DEFAULT_ENVIRONMENT)
    assert (recipe.mounts, recipe.secrets) == (mounts, ())


def test_the_flag_replaces_the_configs_mount_and_is_in_the_command_that_reproduces(bench, shell_image, data):
    commits = bench.xla(1, {1: {"errors/t": TARGET}})
    repo = {"image": shell_image, "build": f"cat /data/weights || exit 125; {FIRST_ERROR}", "mounts": ["old:/data"]}
    answer = bench.run(repo=repo, mount=[f"{data}:/data:ro"])
    assert answer.named == ("culprit", commits[1]) and answer["reproduce"].endswith(f"--mount {data}:/data:ro")


@pytest.mark.parametrize("mount", ["/data", "/data:data", "/data:/data:readonly", "/data:/workspace/xla"])
def test_a_mount_that_cannot_work_is_refused(mount):
    assert "--mount " in refusal("run", "--good", "a", "--bad", "b", "--build", "true", "--mount", mount)


def test_a_missing_image_is_pulled_and_a_tag_that_moves_changes_nothing_on_any_machine(trials, registry):
    name = registry.push("first")
    first = trials.run("cat /edition", image=name)
    assert "\nfirst\n" in trials.log and first.image_source.startswith(f"{registry.repository}@sha256:")
    registry.push("second")
    held = {"image_digest": first.image_digest, "image_source": first.image_source}
    assert trials.output("cat /edition", image=name, **held) == ["first"]
    assert trials.output("cat /edition", image=name) == ["second"]


def test_a_whole_bisection_keeps_its_image(bench, registry):
    commits, name = bench.xla(2, {2: {"errors/t": TARGET}}), registry.push("first")
    moved = []

    def move_the_tag(bisection):
        if not moved and any(trial.result for trial in bisection.trials):
            moved.append(registry.push("second"))

    bench.watch = move_the_tag
    answer = bench.run(image=name, build=f"grep first /edition || exit 125; {FIRST_ERROR}")
    assert moved and answer.named == ("culprit", commits[2])
    assert len({trial.result.image_digest for trial in answer.bisection.trials}) == 1


def test_a_tag_that_the_registry_lacks_is_named(trials, registry):
    trouble = trials.run("true", image=f"{registry.repository}:nonesuch").trouble
    assert trouble.kind == "unfit" and "manifest unknown" in trouble.reason and "correct its name" in trouble.reason


def test_a_missing_credential_helper_does_not_keep_a_public_image_away(trials, registry, monkeypatch, tmp_path):
    name = registry.push("first")
    (tmp_path / "config.json").write_text('{"credsStore": "absent"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    assert trials.output("cat /edition", image=name, executor="docker") == ["first"]
    missing = trials.run("true", image=f"{registry.repository}:absent", executor="docker")
    assert "credential helper" in missing.trouble.reason
