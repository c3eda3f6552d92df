"""A report's commands work for its reader, who has none of the server's files and must get none of its secrets."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from bot.report.comment import render_comment
from bot.report.public import without_secrets
from tests.support.bisecting import FIRST_ERROR, TARGET, replacing, workspace
from tests.support.cli import environment
from workers.config.settings import DEFAULT_UPSTREAM, Slurm

SECRETS = {"HF_TOKEN": "hunter2", "OTHER": "q8Zr0bT5xW2mK7vN4cY1"}


def shell(script, folder):
    folder.mkdir()
    env = environment(XLA_BISECT_STATE=folder / "state")
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    return subprocess.run(["sh", "-c", script], cwd=folder, env=env, capture_output=True, text=True).stdout


def as_comment(bisection, **settings):
    request = bisection.request
    request = request.but(
        origin=request.origin.but(kind="comment", thread=1), settings=request.settings.but(**settings)
    )
    return render_comment(bisection.but(request=request))


@pytest.mark.slow
def test_both_of_a_comments_scripts_show_the_failure_without_the_config_or_its_secrets(bench, tmp_path):
    commits = bench.xla(1, {0: {"a": "old\n"}, 1: {"errors/t": TARGET}})
    patch = {"patches/p.diff": replacing("a", "old", "new")}
    trees = bench.pull(*({"WORKSPACE": workspace(commit, ["p.diff"])} | patch for commit in commits))
    build = f'grep -q new "$XLA_DIR/a" && [ "$MODE" = "a b" ] || exit 0; : --password=swordfish hunter2; {FIRST_ERROR}'
    answer = bench.run(
        **trees, repo={"build": build, "variables": SECRETS | {"MODE": "a b"}}, test="true", full_builds=True
    )
    local = shlex.split(answer["reproduce"].replace("\\\n", ""))
    assert local[-7:] == [
        "--config",
        f"{tmp_path}/config.toml",
        "--repo",
        "acme/plugin",
        "--test",
        "true",
        "--full-builds",
    ]

    comment = as_comment(answer.bisection)
    assert not any(text in comment for text in (*SECRETS.values(), "swordfish", "config.toml", str(tmp_path)))
    comment = comment.replace(DEFAULT_UPSTREAM, str(bench.upstream))
    comment = comment.replace("https://github.com/acme/plugin", str(bench.consumer))
    own, upstream = re.findall(r"```sh\n(.*?)\n```", comment, re.DOTALL)
    assert f"Confirmed: XLA commit {commits[1][:10]}" in shell(own, tmp_path / "own")
    assert "xla-bisect" not in upstream
    assert TARGET in shell(upstream, tmp_path / "theirs")

    for trial in answer.bisection.trials:
        trial.result = trial.result.but(project_arguments=("--config=clang", "//jaxlib:wheel"))
    preset = {"preset": "jax", "build": None, "flags": ["--copt=-O1"], "executor": "docker", "image": "builder:12"}
    pasted = as_comment(answer.bisection, **preset, remote_cache="grpc://cache").partition("to paste upstream")[2]
    command = 'bazel build --config=clang --copt=-O1 --override_repository=xla="$XLA_DIR" -- //jaxlib:wheel'
    assert command in pasted.replace("\\\n  ", "") and "in the image `builder:12`" in pasted and "grpc" not in pasted

    slurm = Slurm(test=("--nodes=2", "--account=project-x", "--mail-user=someone@example.com"))
    cluster = {"executor": "slurm", "slurm": slurm, "mounts": ["/home/someone/sets:/data:ro"], "secrets": ["KEY"]}
    shown = as_comment(answer.bisection, **cluster)
    assert all(text in shown for text in ('executor = "slurm"', '"--nodes=2"', '"/data:/data:ro"'))
    assert not any(text in shown for text in ("project-x", "someone", '"KEY"'))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("curl -H 'Authorization: Bearer abcd' x", "curl -H 'Authorization: ***' x"),
        ("--remote_header=x-id=abcd", "--remote_header=***"),
        ('--action_env=API_KEY="ab cd" --token abcd', '--action_env=API_KEY="***" --token ***'),
        ("TOKEN=$MINE run --max_tokens=1000 --auth --verbose", None),
        ("XLA_FLAGS=--xla_dump_hlo_pass_re=fusion --passes=simplify", None),
    ],
)
def test_a_value_is_hidden_by_its_name(command, shown):
    assert without_secrets(command) == (shown or command)
