"""Pins that pass through other projects, as `pin`, `init` and `check` read them."""

import pytest

from demo.history import History
from tests.support.cli import json_of, refusal, xla_bisect
from tests.via.projects import EDIT_XLA, Chain, archive, consumer_files


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return Chain(tmp_path_factory.mktemp("chain"))


def pin_of(chain, folder, files):
    History(folder).commit("Start", files)
    return json_of("pin", folder, *chain.via)


def test_the_chain_is_followed_with_each_projects_patches_and_commands(chain):
    pin = json_of("pin", chain.folder / "consumer", *chain.via)
    assert (pin["commit"], pin["file"]) == (chain.xla[16], "deps/WORKSPACE")
    assert pin["through"] == [
        {"name": "compiler", "commit": chain.compiler[4], "file": "deps/WORKSPACE"},
        {"name": "jax", "commit": chain.jax[8], "file": "@compiler//workspace.bzl"},
    ]
    assert pin["patches"] == ["@compiler//patches/xla.patch"]
    assert [command.strip() for command in pin["patch_cmds"]] == [EDIT_XLA, "cat patched >> edited"]


def test_an_override_on_the_way_wins(chain, tmp_path):
    pin = pin_of(chain, tmp_path, consumer_files(0, chain.compiler[4], f'override_commit = "{chain.xla[3]}"'))
    assert (pin["commit"], pin["written_in"]) == (chain.xla[3], "deps/WORKSPACE")


@pytest.mark.parametrize("form", ["module", "variable"])
def test_a_project_that_is_only_pinned_brings_its_own_pin(chain, tmp_path, form):
    commit = chain.jax[2]
    module = archive("jax", "jax-ml/jax", repr(commit)).replace("http_archive(name", "archive_override(module_name")
    files = {"MODULE.bazel": module} if form == "module" else {"Makefile": f"JAX_COMMIT ?= {commit}\n"}
    pin = pin_of(chain, tmp_path, files)
    assert (pin["commit"], [link["name"] for link in pin["through"]]) == (chain.xla[4], ["jax"])


def test_a_project_that_nobody_named_is_not_fetched(chain):
    assert "name that with --via" in refusal("pin", chain.folder / "consumer")


def test_a_commit_that_the_project_lacks_is_named_with_the_remedy(chain, tmp_path):
    History(tmp_path).commit("Start", consumer_files(0, "1" * 40))
    said = refusal("pin", tmp_path, *chain.via)
    assert "example/compiler at 1111" in said and "--via example/compiler=" in said


@pytest.mark.parametrize("given", ["jax", "jax=../jax", "jax-ml/jax=", "pytorch/xla=../xla"])
def test_a_malformed_via_is_refused(chain, given):
    assert "OWNER/NAME=PATH" in refusal("pin", chain.folder / "consumer", "--via", given)


def test_init_writes_a_config_that_finds_the_pin_again(chain, tmp_path):
    assert xla_bisect("init", chain.folder / "consumer", *chain.via, cwd=tmp_path).returncode == 0
    pin = json_of("pin", chain.folder / "consumer", "--config", tmp_path / "xla-bisect.toml")
    assert pin["commit"] == chain.xla[16]


def test_check_follows_the_chain_and_runs_no_command(chain, tmp_path):
    history, touched = History(tmp_path / "consumer"), tmp_path / "touched"
    for compiler in (chain.compiler[0], chain.compiler[4]):
        history.add("Update", consumer_files(0, compiler, f'["touch {touched}"]'))
    base = history.write()[0]
    found = json_of("check", "--consumer", history.path, "--upstream", chain.folder / "xla", "--base", base, *chain.via)
    assert (found["old_pin"], found["new_pin"], touched.exists()) == (chain.xla[0], chain.xla[16], False)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("scripts/setup.sh", 'XLA_COMMIT="${XLA_COMMIT:-%s}"\n'),
        ("XLA_COMMIT_HASH.txt", "%s\r\n"),
        (".xla-commit", "# Updated weekly.\n%s"),
    ],
)
def test_a_pin_in_a_script_or_a_file_of_its_own(chain, tmp_path, path, text):
    pin = pin_of(chain, tmp_path, {path: text % chain.xla[1]})
    assert (pin["commit"], pin["file"]) == (chain.xla[1], path)
