"""A repository that copies from another's folder follows the commit under trial, though Bazel does not watch it."""

import os
import tarfile
from itertools import pairwise

import pytest

from demo.history import History
from tests.bazel.builder import launcher
from tests.bazel.test_modules import NOWHERE, offline_modules
from tests.bazel.workspaces import WORKSPACE, XLA, write_files
from tests.support.cli import json_of
from tests.support.images import TOOLS, require

pytestmark = pytest.mark.slow

OVERLAY = """\
def _copy(ctx):
    ctx.execute(["cp", str(ctx.path(ctx.attr.top).dirname) + "/overlay.txt", "BUILD"])
    ctx.execute(["sh", "-c", "echo $(cat ../../server/server.pid.txt) >>" + ctx.attr.log])
overlay = repository_rule(_copy, local = True, attrs = {"top": attr.label(), "log": attr.string()})
"""
HTTP = '"@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive"'
CULPRIT = 6


def groups(**sources):
    rules = (f'filegroup(name = "{name}", srcs = {srcs})' for name, srcs in sources.items())
    return "\n".join(['package(default_visibility = ["//visibility:public"])', *rules])


def overlay(*needed):
    return {"overlay.txt": groups(all_of=[f"@xla//xla:{name}" for name in needed])}


def archive(path, files):
    with tarfile.open(path, "w") as packed:
        packed.add(write_files(path.with_suffix(""), {"WORKSPACE": "", "BUILD": ""} | files), ".")
    return {"llvm.bzl": f'URL = "file://{path}"\n'}


def bisect(folder, bazel, consumer, before, after):
    """Commit 3 drops a target that nothing needs. The culprit makes the overlay need it."""
    require((TOOLS / bazel / "bin/bazel-real").exists(), "Bazel is not installed; run .ci/install")
    changes = {3: {"xla/BUILD": groups(a=[])}, CULPRIT: after}
    xla = History(folder / "xla").add("Start", {"WORKSPACE": "", "BUILD": "", "xla/BUILD": groups(a=[], b=[])} | before)
    for number in range(1, 9):
        xla.add(f"Change {number}", changes.get(number, {"notes": str(number)}))
    commits = xla.write()

    def tree(commit):
        pin = f'http_archive(name = "xla", urls = ["{NOWHERE}/openxla/xla/archive/{commit}.tar.gz"])\n'
        return {"BUILD": groups(app=["@made//:all_of"]), "overlay.bzl": OVERLAY} | consumer(pin)

    base, head = History(folder / "app").add("Old", tree(commits[0])).add("New", tree(commits[-1])).write()
    config = (
        'url = "app"\nupstream = "xla"\npreset = "bazel-consumer"\ntarget = "//:app"\nflags = []\nexecutor = "local"'
    )
    write_files(folder, {"bin/bazel": launcher(TOOLS / bazel), "config.toml": f'[repos."example/app"]\n{config}'})
    (folder / "bin/bazel").chmod(0o755)
    options = ["--base", base, "--head", head, "--config", folder / "config.toml", "--state", folder / "state"]
    found = json_of("run", *options, env={"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"})
    assert (found["verdict"], found["commit"]) == ("culprit", commits[CULPRIT]), found
    return found


def test_a_copy_from_xlas_folder_follows_the_commit(tmp_path):
    def consumer(pin):
        files, overrides = offline_modules()
        rules = f'http_archive = use_repo_rule({HTTP})\noverlay = use_repo_rule("//:overlay.bzl", "overlay")\n'
        made = 'overlay(name = "made", top = "@xla//:WORKSPACE", log = "/dev/null")'
        bazelrc = f"common --registry={NOWHERE} --noenable_workspace --lockfile_mode=off\n"
        return files | {"MODULE.bazel": overrides + rules + pin + made, ".bazelrc": bazelrc, ".bazelignore": "offline"}

    bisect(tmp_path, "bazel7", consumer, overlay("a"), overlay("a", "b"))


def test_a_copy_from_an_archive_costs_a_new_server_only_when_xla_pins_another(tmp_path):
    def consumer(pin):
        llvm = 'load("@xla//:llvm.bzl", "URL")\nhttp_archive(name = "raw", urls = [URL])\n'
        made = f'overlay(name = "made", top = "@raw//:WORKSPACE", log = "{tmp_path}/servers")'
        workspace = f'{WORKSPACE}load({HTTP})\n{pin}{llvm}load("//:overlay.bzl", "overlay")\n{made}'
        return {name: text for name, text in XLA.items() if name.startswith("offline")} | {"WORKSPACE": workspace}

    old, new = archive(tmp_path / "old.tar", overlay("a")), archive(tmp_path / "new.tar", overlay("a", "b"))
    failed = [trial["outcome"] == "failed" for trial in bisect(tmp_path, "bazel", consumer, old, new)["trials"]]
    moves = sum(before != after for before, after in pairwise(failed))
    assert len(set((tmp_path / "servers").read_text().split())) == 1 + moves < len(failed)
