"""The shell steps of the workflow's `bisect` job, run as a runner would, against the stand-in GitHub."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from demo.github.state import Job
from tests.github.world import BAD, CULPRIT, ERROR, PIN, World
from tests.support.cli import ROOT, environment
from tests.support.trials import CHECK

REPO = "acme/plugin"


def config(world, build):
    return f"""
        [repos."{REPO}"]
        upstream = {json.dumps(str(world.upstream.path))}
        pin = {{ file = "{PIN["file"]}", pattern = "{PIN["pattern"]}" }}
        executor = "local"
        build = {json.dumps(build)}
    """


def run_steps(checkout, variables, contexts):
    job = yaml.safe_load((ROOT / "deploy/bisect-workflow.yml").read_text())["jobs"]["bisect"]
    for step in (step for step in job["steps"] if "run" in step):
        given = {name: contexts[value.strip("${} ")] for name, value in (job["env"] | step["env"]).items()}
        env = environment(**variables | given, PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        done = subprocess.run(["bash", "-ec", step["run"]], cwd=checkout, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_a_forks_pull_request_gets_the_comment_and_supplies_no_config(github, tmp_path):
    world, checkout, temporary = World(tmp_path), tmp_path / "checkout", tmp_path / "temporary"
    base = world.consumer.commit("Configure", {"xla-bisect.toml": config(world, CHECK)})
    files = {PIN["file"]: world.xla[BAD], "xla-bisect.toml": config(world, "true")}
    head = world.consumer.commit("Update the pin", files, "refs/pull/1/head", base)
    subprocess.run(["git", "clone", "-q", "--no-local", world.consumer.path, checkout], check=True)
    temporary.mkdir()
    pull, job = github.add_repo(REPO).open_pull(base, head, fork="stranger/plugin"), Job("build", f"{ERROR}\n")
    pull.repo.add_run("ci.yml", head, job, pull=pull)

    outputs = {"base": base, "head": head, "fork": "true", "job": job.id}
    contexts = {"github.token": github.token, "github.api_url": github.url, "github.event.issue.number": pull.number}
    contexts |= {f"needs.request.outputs.{name}": value for name, value in outputs.items()}
    variables = {"GITHUB_REPOSITORY": REPO, "GITHUB_API_URL": github.url, "RUNNER_TEMP": temporary}
    run_steps(checkout, variables | {"XDG_STATE_HOME": tmp_path / "lasting"}, contexts)

    [comment] = pull.bot_comments
    assert world.xla[CULPRIT][:10] in comment.body.splitlines()[0]
    assert ERROR in (temporary / "failed.log").read_text()
    assert not (tmp_path / "lasting").exists()
