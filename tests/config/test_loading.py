from pathlib import Path

import pytest

from workers.config.errors import UserError
from workers.config.loading import config_path, load_settings
from workers.config.settings import DEFAULT_UPSTREAM, Settings

REPO = '[repos."a/b"]\n'


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.delenv("XLA_BISECT_CONFIG", raising=False)
    return tmp_path / "bisect.toml"


def test_without_a_file_the_settings_are_empty(file):
    assert (config_path(None), load_settings(None)) == (None, Settings())


def test_the_variable_names_the_file_unless_one_is_given(file, monkeypatch):
    file.write_text(REPO)
    monkeypatch.chdir(file.parent)
    monkeypatch.setenv("XLA_BISECT_CONFIG", file.name)
    assert list(load_settings(None).repos) == ["a/b"]
    assert config_path(Path("other.toml")) == file.with_name("other.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends_read_the_same(file, encoding, newline):
    file.write_text(f'{REPO}build = """\necho é\nmake"""\n', encoding=encoding, newline=newline)
    assert load_settings(file).repos["a/b"].build == "echo é\nmake"


def test_local_paths_start_at_the_configs_folder(file, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    file.write_text(
        f'{REPO}url = "."\nupstream = "../xla"\nforks = ["~/fork", "git@host:a/xla", "https://host/a/xla", "/srv/x"]\n'
        'fixups = [{patch = "p/a.diff"}]\ndependencies.llvm.url = "llvm"\n[repos."c/d"]\n'
    )
    repo, bare = load_settings(file).repos.values()
    here = file.parent
    assert (repo.url, repo.upstream) == (str(here), str(here.parent / "xla"))
    assert repo.forks == ["/home/someone/fork", "git@host:a/xla", "https://host/a/xla", "/srv/x"]
    assert (repo.fixups[0].patch, repo.dependencies["llvm"].url) == (str(here / "p/a.diff"), str(here / "llvm"))
    assert (bare.url, bare.upstream, bare.model_fields_set) == (None, DEFAULT_UPSTREAM, set())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (REPO + 'biuld = "x"', '`repos."a/b".biuld` is not a setting; the nearest valid one is `build`'),
        ('[repo."a/b"]', "nearest valid one is `repos`"),
        (REPO + "fixups = [{pacth = 'x'}]", "fixups[0].pacth` is not a setting; the nearest valid one is `patch`"),
        (REPO + "tests.t = {command = 'x', metric = {kye = 'k'}}", "nearest valid one is `key`"),
        ('build = "x"', 'move it under [repos."OWNER/NAME"]'),
        (REPO + "cache_gb = 1", "move it under [worker]"),
        (REPO + "pin = {file = 'f', pattern = '(x)', patterns = 1}", "nearest valid one is `pattern`"),
        (REPO + "dependencies.llvm = {url = 'x', builds = 'y'}", "nearest valid one is `build`"),
        (REPO + 'executor = "Dokcer"', "cannot be 'Dokcer'; the nearest valid one is `docker`"),
        (REPO + 'preset = "bazel"', "nearest valid one is `bazel-consumer`"),
        (REPO + 'gpus = "one"', "gpus` is not a whole number"),
        (REPO + "gpus = -1", "gpus` is not greater than or equal to 0"),
        (REPO + 'nightly = "n.yml"', "nightly` is not a list in brackets"),
        (REPO + "variables.CUDA = 12.1", "variables.CUDA` is not text in quotes"),
        (REPO + 'pin = {file = "f"}', "pin.pattern` is missing"),
        (REPO + 'pin = {file = "f", pattern = "x"}', "needs exactly one group"),
        (REPO + 'axes.cuda = ["old"]', "has an axis `cuda`"),
        ("[repos.xla]", '[repos."OWNER/NAME"]'),
        (REPO + '[repos."A/B"]', "are the same repository"),
        (REPO + "build = make", "line 2"),
        (REPO + "build =\N{NO-BREAK SPACE}'make'", r"the invisible character '\xa0'"),
        (REPO + 'url = "https://me:hunter2@host/a/b"', "holds a credential"),
        (REPO + 'url = "a\\u0000b"', "null"),
    ],
)
def test_a_mistake_is_one_line_with_the_file_the_key_and_the_remedy(file, text, words):
    file.write_text(text)
    with pytest.raises(UserError) as caught:
        load_settings(file)
    [line] = str(caught.value).splitlines()
    assert str(file) in line and words in line and "hunter2" not in line


def test_a_missing_file_suggests_init(file):
    with pytest.raises(UserError, match="xla-bisect init"):
        load_settings(file)


def test_another_encoding_is_refused_not_guessed(file):
    file.write_text("# é\n", encoding="latin-1")
    with pytest.raises(UserError, match="save it as UTF-8"):
        load_settings(file)


def test_inf_is_a_limit_that_can_be_stored_and_nan_is_refused(file):
    file.write_text(f"{REPO}build_minutes = inf\n[limits]\nhours = inf\nbuilds = inf\n[service]\nlog_days = 1e308")
    settings = load_settings(file)
    assert Settings.model_validate_json(settings.model_dump_json()) == settings and settings.limits.builds > 1e6
    for table, key, value in [
        ("limits", "hours", "nan"),
        ("limits", "hours", "-inf"),
        ("service", "edit_seconds", "inf"),
    ]:
        file.write_text(f"[{table}]\n{key} = {value}")
        with pytest.raises(UserError, match=f"`{table}.{key}` is not a finite number"):
            load_settings(file)
