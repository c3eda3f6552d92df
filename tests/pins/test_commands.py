import pytest

from demo.history import History, git
from tests.pins.samples import A, B, archive, consumer, override
from tests.support.cli import json_of, refusal, xla_bisect
from workers.config.loading import load_settings

NIGHTLY = "on:\n  schedule:\n    - cron: 0 0 * * *\njobs:\n  b:\n    steps:\n      - run: bazel build //...\n"


@pytest.fixture
def clone(tmp_path):
    def make(files, remote=None):
        consumer(tmp_path / "bare", files)
        git(tmp_path, "clone", "-q", "bare", "my clone")
        if remote:
            git(tmp_path / "my clone", "remote", "set-url", "origin", remote)
        return tmp_path / "my clone"

    return make


def test_pin_reads_each_revision_in_its_own_format(tmp_path):
    history = History(tmp_path).add("Old", {"WORKSPACE": archive(A, 'patches = ["//:a.diff"]')})
    history.add("New", {"MODULE.bazel": override(B)}).write()
    old = json_of("pin", tmp_path, "--rev", "HEAD~")
    assert (old["commit"], old["file"], old["patches"]) == (A, "WORKSPACE", ["a.diff"])
    text = xla_bisect("pin", tmp_path).stdout
    assert text.startswith(f"{B}\n") and f"WORKSPACE names {A} instead" in text


def test_pin_uses_the_rule_of_the_repository_that_the_clone_is(clone, tmp_path):
    path = clone({"deps.txt": f"xla {A}"}, "git@github.com:Acme/model.git")
    assert "looked in" in refusal("pin", path)
    config = tmp_path / "c.toml"
    config.write_text("[repos.'a/b']\n[repos.'acme/model']\npin = {file = 'deps.txt', pattern = 'xla (.+)'}")
    assert json_of("pin", path, "--config", config)["commit"] == A


def test_init_writes_what_it_finds_and_the_result_loads(clone):
    workflows = {"night.yml": NIGHTLY, "off.yml": NIGHTLY.replace("  sch", "#  sch"), "stale.yml": NIGHTLY[:40]}
    files = {f".github/workflows/{name}": text for name, text in workflows.items()}
    files["WORKSPACE"] = archive(url="https://github.com/ROCm/xla")
    path = clone(files, "https://me:secret@github.com/acme/model.git")
    assert "xla-bisect doctor" in xla_bisect("init", cwd=path / ".github").stdout
    repo = load_settings(path / "xla-bisect.toml").repos["acme/model"]
    assert (repo.url, repo.upstream) == ("https://github.com/acme/model", "https://github.com/ROCm/xla")
    assert (repo.preset, repo.nightly) == ("bazel-consumer", ["night.yml"])


def test_init_without_a_pin_or_a_remote_still_gives_a_config_whose_hints_load(clone):
    path = clone({"README": ""})
    assert json_of("init", path)["pin"] is None
    config = path / "xla-bisect.toml"
    lines = config.read_text().splitlines()
    config.write_text("\n".join(line.removeprefix("# ") if " = " in line else line for line in lines))
    repo = load_settings(config).repos["local/my-clone"]
    assert repo.url == str(path) and repo.pin and "$XLA_DIR" in repo.build


def test_init_overwrites_only_when_forced_and_never_through_a_link(clone, tmp_path):
    path = clone({"WORKSPACE": archive()})
    (tmp_path / "precious").write_text("mine")
    (path / "xla-bisect.toml").symlink_to(tmp_path / "precious")
    assert "--force" in refusal("init", path)
    assert json_of("init", path, "--force")["pin"] == A
    assert (tmp_path / "precious").read_text() == "mine"


def test_init_leaves_a_bare_repository_untouched(tmp_path):
    consumer(tmp_path / "model.git", {"WORKSPACE": archive()})
    assert json_of("init", "model.git", cwd=tmp_path)["file"] == str(tmp_path / "xla-bisect.toml")
