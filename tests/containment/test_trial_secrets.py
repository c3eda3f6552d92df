"""The config's `secrets` reach trusted trials, and nothing that is stored or shown."""

import io
import secrets
import zipfile

import pytest
import requests

from demo.github.server import StandIn
from tests.support.service import running_service, until
from tests.support.trials import Upstream
from tests.web.site import TOKEN, WITH_TOKEN
from workers.config.settings import Repo

NAME = "INDEX_PASSWORD"
FORK = "fork:stranger/plugin"
# It does all that a careless build might, and the error that the report quotes holds the secret too.
CARELESS = """
env; cd "$XLA_BISECT_KEEP"; env > env; env | gzip > env.gz; touch "named-$INDEX_PASSWORD"
[ ${#INDEX_PASSWORD} = 32 ] || exit 125
if [ -e "$XLA_DIR/broken" ]; then echo "xla/a.cc:3:5: error: '$INDEX_PASSWORD' was not declared"; exit 1; fi
"""


@pytest.fixture
def planted(monkeypatch):
    monkeypatch.setattr("workers.config.variables._trial_secret_values", [])
    monkeypatch.setattr("workers.config.variables._trial_secret_names", set())
    monkeypatch.setenv(NAME, value := secrets.token_hex(16))
    return value


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return str({name: archive.read(name) for name in archive.namelist()})


def test_a_planted_secret_is_in_no_record_log_comment_page_or_kept_file(tmp_path, shell_image):
    planted, folder = secrets.token_hex(16), tmp_path / "service"
    (tmp_path / "password").write_text(f"{planted}\n")
    upstream, env = Upstream(tmp_path / "xla.git", 2, 2), {f"{NAME}_FILE": str(tmp_path / "password")}
    env["XLA_BISECT_PAGE_TOKEN"] = TOKEN
    address = str(upstream.path)
    repo = {"url": address, "upstream": address, "image": shell_image, "build": CARELESS, "secrets": [NAME]}
    with StandIn() as github:
        issue = github.add_repo("acme/xla").open_issue()
        with running_service(folder, github, {"acme/xla": repo}, {"service": {"public_pages": True}}, env=env) as up:
            github.send(github.events.comment(issue, f"/bisect {upstream.commits[0]}..{upstream.commits[-1]}"))
            bisection = up.finished(until(lambda: up.store.on_thread("acme/xla", 1))[0].id)
            until(lambda: not up.store.unpublished())
            page = f"/bisections/{bisection.id}"
            trials = [f"{page}/trials/{trial.id}" for trial in bisection.trials]
            paths = ["/", "/metrics", page, *trials, *(f"{trial}/log" for trial in trials)]
            places = {path: requests.get(up.url + path, timeout=30).text for path in paths}
            files = f"{up.url}{page}/trials/{bisection.verdict.bad_side.trial}/files"
            kept = requests.get(files, headers=WITH_TOKEN, timeout=30)
            places |= {"kept": unzipped(kept.content), "record": bisection.model_dump_json()}
    places["comment"] = str([(comment.body, comment.earlier_bodies) for comment in issue.bot_comments])
    files = [path for path in folder.rglob("*") if path.is_file()]
    places |= {str(path): path.name + path.read_bytes().decode(errors="replace") for path in files}

    assert bisection.verdict.commit.sha == upstream.commits[2] and "'***" in places["comment"]
    assert all(f"{NAME}=***" in places[place] for place in ("kept", f"{trials[0]}/log"))
    assert "env.gz" not in places["kept"] and any("appendonly" in place for place in places)
    assert [place for place, text in places.items() if planted in text] == []


def test_a_secret_is_only_for_the_trusted_trials_that_name_it(trials, planted):
    sees = 'echo "${#INDEX_PASSWORD}"'
    assert trials.output(sees, secrets=(NAME,)) == ["32"]
    assert trials.output(sees) == ["0"]
    assert trials.output(sees, secrets=(NAME,), trust=FORK) == ["0"]


@pytest.mark.parametrize(("value", "words"), [("", f"set {NAME} or {NAME}_FILE"), ("short", "too short to be hidden")])
def test_a_worker_without_a_usable_secret_turns_the_trial_down(trials, planted, monkeypatch, value, words):
    monkeypatch.setenv(NAME, value)
    result = trials.run("true", secrets=(NAME,))
    assert (result.build, result.trouble.kind) == (None, "unfit") and words in result.trouble.reason


@pytest.mark.parametrize(
    ("configured", "asked", "key"),
    [
        ({}, {"secrets": (NAME,)}, "secrets"),
        ({"mounts": ["/data:/data:ro"]}, {"mounts": ("/data:/data",)}, "mounts"),
        ({"mounts": ["/data:/data"]}, {"mounts": ("/data:/data",), "trust": FORK}, "mounts"),
        ({}, {"executor": "slurm"}, "slurm"),
        ({"executor": "slurm"}, {"executor": "slurm", "slurm": {"build": ["--prolog=/bin/true"]}}, "slurm"),
    ],
)
def test_a_worker_grants_only_what_its_own_config_says(trials, planted, configured, asked, key):
    trials.slot.repos = [Repo(**configured)]
    result = trials.run("true", **asked)
    assert (result.build, result.trouble.kind) == (None, "unfit") and f"the trial's `{key}`" in result.trouble.reason
