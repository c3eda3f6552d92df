"""From a project and two environments to what is to blame, with uv on tiny wheels."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from demo.github.state import Token
from demo.history import History, git
from tests.support.cli import ROOT, environment, json_of, refusal
from tests.support.images import TOOLS, require

TEST = "python check.py"


class Index:
    def __init__(self, folder):
        self.folder, self.wheels, self.project = folder, folder / "wheels", folder / "project"
        self.wheels.mkdir()
        self.project.mkdir()
        self.env = {"UV_NO_INDEX": 1, "UV_FIND_LINKS": self.wheels, "UV_PYTHON_DOWNLOADS": "never"}
        self.env |= {"UV_CACHE_DIR": folder / "uv", "XLA_BISECT_STATE": folder / "state"}

    def add(self, name, *versions, needs=None, code="VERSION = {}"):
        for version in versions:
            info, requires = f"{name}-{version}.dist-info", f"Requires-Dist: {needs}=={version}\n" if needs else ""
            with zipfile.ZipFile(self.wheels / f"{name}-{version}-py3-none-any.whl", "w") as archive:
                archive.writestr(f"{name}/__init__.py", code.format(version))
                archive.writestr(
                    f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
                )
                archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
                archive.writestr(f"{info}/RECORD", "")

    def check(self, names, fails):
        (self.project / "check.py").write_text(f"import {', '.join(names)}\nassert not ({fails}), 'wrong sum'\n")

    def freeze(self, name, versions):
        (self.folder / name).write_text("".join(f"{package}=={version}\n" for package, version in versions.items()))
        return self.folder / name

    def triage(self, good, bad):
        ends = ["--good", self.freeze("good.txt", good), "--bad", self.freeze("bad.txt", bad)]
        return json_of("triage", "--project", self.project, "--test", TEST, *ends, env=self.env)


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path)


def blamed(answer):
    return sorted((each["name"], each["good"], each["bad"]) for each in answer["blamed"])


@pytest.mark.slow
def test_one_of_sixty_moved_packages_costs_at_most_twenty_runs(index):
    culprit, names = "p41", [f"p{number:02}" for number in range(60)]
    for name in names:
        index.add(name, "1.0", "1.1", "1.2", "1.3")
    index.check([culprit], f"{culprit}.VERSION >= 1.2")
    answer = index.triage(dict.fromkeys(names, "1.0"), dict.fromkeys(names, "1.3"))
    assert (blamed(answer), answer["constraint"]) == ([(culprit, "1.1", "1.2")], f"{culprit}<1.2")
    assert answer["runs"] <= 20


@pytest.mark.slow
def test_two_packages_that_fail_only_together_are_both_named(index):
    for name in "abc":
        index.add(name, "1.0", "2.0")
    index.check("ac", "a.VERSION == c.VERSION == 2")
    answer = index.triage(dict.fromkeys("abc", "1.0"), dict.fromkeys("abc", "2.0"))
    assert blamed(answer) == [("a", "1.0", "2.0"), ("c", "1.0", "2.0")]


@pytest.mark.parametrize(("broken", "side"), [("jaxlib", "xla"), ("jax", "jax")])
def test_jax_or_xla_is_told_by_a_mixed_run(index, broken, side):
    index.add("jaxlib", "0.1", "0.2")
    index.add("jax", "0.1", "0.2", needs="jaxlib")
    index.check(["jax", "jaxlib"], f"{broken}.VERSION > 0.1")
    answer = index.triage(dict.fromkeys(["jax", "jaxlib"], "0.1"), dict.fromkeys(["jax", "jaxlib"], "0.2"))
    assert (blamed(answer), answer["side"]) == ([("jax", "0.1", "0.2")], side)


def test_a_packages_own_commit_is_proven_with_no_build(index):
    index.add("toy", "1.0", "2.0")
    index.check(["toy"], "toy.VERSION > 1.55")
    history = History(index.folder / "toy.git")
    for number in range(11):
        history.add(f"Change {number}", {"toy/__init__.py": f"VERSION = {1 + number / 10}"})
    commits = history.write()
    git(history.path, "tag", "v1.0", commits[0])
    git(history.path, "tag", "v2.0", commits[-1])
    options = ["--package", "toy", "--good", "1.0", "--bad", "2.0", "--consumer", history.path, "--test", TEST]
    answer = json_of("triage", *options, cwd=index.project, env=index.env)
    assert (answer["commit"], answer["repository"], answer["builds"]) == (commits[6], "consumer", 0)


def test_an_end_that_is_no_exact_environment_is_refused(index):
    (loose := index.folder / "requirements.txt").write_text("a>=1\n")
    said = refusal("triage", "--project", index.project, "--test", TEST, "--good", loose, env=index.env)
    assert "Line 1" in said and "pip freeze" in said


@pytest.mark.slow
def test_the_action_records_a_green_run_reports_a_red_one_and_closes_its_issue(index, github):
    index.add("dep", "1.0", "1.1", "1.2")
    index.check(["dep"], "dep.VERSION == 1.1")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", index.folder / "job"], check=True)
    github.site.tokens["ghs_workflow"] = Token("github-actions[bot]")
    repo, temporary, summary = github.add_repo("acme/model"), index.folder / "temporary", index.folder / "summary"
    # The step that installs xla-bisect needs the network, so this one takes its place.
    (temporary / "xla-bisect").mkdir(parents=True)
    (temporary / "xla-bisect/bin").symlink_to(Path(sys.executable).parent)
    [step] = [each for each in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if "env" in each]

    def night(version):
        install = ["pip", "install", "--python", index.folder / "job", f"dep=={version}"]
        subprocess.run([sys.executable, "-m", "uv", *install], env=environment(**index.env), check=True)
        env = environment(**index.env, PATH=f"{index.folder / 'job/bin'}:{os.environ['PATH']}")
        failed = subprocess.run(TEST, shell=True, cwd=index.project, env=env).returncode
        contexts = {"inputs.test": TEST, "inputs.outcome": "failure" if failed else "success", "inputs.project": "."}
        contexts |= {"inputs.name": "nightly", "inputs.token": "ghs_workflow", "github.api_url": github.url}
        env |= {name: contexts[value.strip("${} ")] for name, value in step["env"].items()}
        env |= {"RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_REPOSITORY": repo.name}
        subprocess.run(["bash", "-ec", step["run"]], cwd=index.project, env=env, check=True)
        return [thread.state for thread in repo.threads.values()]

    assert night("1.0") == []
    assert night("1.1") == night("1.1") == ["open"]
    assert "dep!=1.1" in summary.read_text()
    assert night("1.2") == ["closed"]


def test_actionlint_accepts_the_actions_steps_and_a_job_that_uses_it(tmp_path):
    require(
        (actionlint := TOOLS / "actionlint/bin/actionlint").exists(), "actionlint is not installed; run .ci/install"
    )
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / "action.yml").write_text((ROOT / "action.yml").read_text())
    git(tmp_path, "init", "-q")
    # actionlint reads no steps of an action, so they are also given to it as those of a workflow.
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    using = {"uses": "./", "if": "always()", "with": {"test": "pytest", "outcome": "${{ job.status }}"}}
    job = {"runs-on": "ubuntu-latest", "steps": [using, *action["runs"]["steps"]]}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"nightly": job}}
    (tmp_path / ".github/workflows/nightly.yml").write_text(yaml.safe_dump(workflow))
    done = subprocess.run([actionlint], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
