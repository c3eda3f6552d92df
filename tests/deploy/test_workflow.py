"""The shell steps of the workflows, run as a runner would, against the stand-in GitHub."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from demo.github.state import Check, Job, Token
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


class Runner:
    """A checkout of the default branch, and a fork's pull request that also tries to change the config."""

    def __init__(self, github, folder, build=CHECK):
        self.world, self.checkout, self.temporary = World(folder), folder / "checkout", folder / "temporary"
        consumer = self.world.consumer
        base = consumer.commit("Configure", {"xla-bisect.toml": config(self.world, build)})
        files = {PIN["file"]: self.world.xla[BAD], "xla-bisect.toml": config(self.world, "true")}
        head = consumer.commit("Update the pin", files, "refs/pull/1/head", base)
        subprocess.run(["git", "clone", "-q", "--no-local", consumer.path, self.checkout], check=True)
        self.temporary.mkdir()
        self.pull = github.add_repo(REPO).open_pull(base, head, fork="stranger/plugin")
        self.contexts = {"github.token": github.token, "github.api_url": github.url, "github.event.issue.number": 1}
        self.contexts["github.event.comment.user.login"] = "maintainer"
        self.variables = {"GITHUB_REPOSITORY": REPO, "GITHUB_API_URL": github.url, "RUNNER_TEMP": self.temporary}
        self.variables |= {"XDG_STATE_HOME": folder / "lasting", "GITHUB_OUTPUT": folder / "output"}

    def run(self, workflow, **settings):
        """Runs each job's steps until one fails, and returns the last of them."""
        for name, job in yaml.safe_load((ROOT / "deploy" / workflow).read_text())["jobs"].items():
            self.variables["GITHUB_OUTPUT"].write_text("")
            for step in (step for step in job["steps"] if "run" in step):
                values = job.get("env", {}) | step.get("env", {})
                given = {key: self.contexts[v.strip("${} ")] if "{" in v else v for key, v in values.items()}
                path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
                env, command = environment(**self.variables | given | settings, PATH=path), ["bash", "-ec", step["run"]]
                done = subprocess.run(command, cwd=self.checkout, env=env, capture_output=True, text=True)
                if done.returncode:
                    return done
            outputs = (line.split("=") for line in self.variables["GITHUB_OUTPUT"].read_text().splitlines())
            self.contexts |= {f"needs.{name}.outputs.{key}": value for key, value in outputs}
        return done


@pytest.mark.slow
def test_a_forks_pull_request_is_bisected_as_merged_and_supplies_no_config(github, tmp_path):
    runner, github.site.page_size = Runner(github, tmp_path), 1
    pull = runner.pull
    pull.test_merge = runner.world.merge(pull.head)
    pull.repo.checks.append(Check(pull.repo, "xla-bisect check", pull.head, "failure", app="github-actions"))
    pull.repo.add_run("ci.yml", pull.head, Job("build", f"{ERROR}\n"), Job("docs", "", "success"), pull=pull)
    done = runner.run("bisect-workflow.yml")
    assert done.returncode == 0, done.stderr
    [comment] = pull.bot_comments
    assert runner.world.xla[CULPRIT][:10] in comment.body.splitlines()[0] and pull.test_merge in comment.body
    assert ERROR in (runner.temporary / "failed.log").read_text()
    assert not (tmp_path / "lasting").exists()


@pytest.mark.slow
def test_a_search_that_outlasts_the_job_posts_what_it_knows_and_a_stranger_starts_none(github, tmp_path):
    # The build itself makes the limit run out: `timeout` takes the alarm for its own.
    runner = Runner(github, tmp_path, "kill -ALRM $(ps -o ppid= -p $PPID); sleep 600")
    assert runner.run("bisect-workflow.yml").returncode == 124
    assert "Interrupted" in runner.pull.bot_comments[0].body
    runner.contexts["github.event.comment.user.login"] = "stranger"
    assert "needs write permission" in runner.run("bisect-workflow.yml").stdout


def test_a_pin_update_is_checked_with_the_workflows_own_token(github, tmp_path):
    github.token = "ghs_workflow"
    github.site.tokens[github.token] = Token("github-actions[bot]")
    runner = Runner(github, tmp_path)
    base, head = runner.pull.base, runner.pull.head = runner.world.move_header(["op.cc"])
    event = {"number": 1, "pull_request.base.sha": base, "pull_request.head.sha": head}
    runner.contexts |= {f"github.event.{name}": value for name, value in event.items()}
    done = runner.run("check-workflow.yml")
    assert done.returncode == 0, done.stderr
    [check], [comment] = runner.pull.repo.checks, runner.pull.comments
    assert (check.conclusion, check.annotations[0]["path"]) == (
        "failure",
        "op.cc",
    ) and "xla/hlo/logdet.h" in comment.body
