"""The presets' build command with real Bazel on this machine, as the local executor runs it."""

import os
import shutil
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from config.presets import build_command, smoke_test_command
from tests.bazel.builder import BAZEL, launcher, require_bazel
from tests.bazel.workspaces import CLEAN_ACTIONS, CONFIGURE, WORKSPACE, XLA, write_files
from workers.run.bazel import Assessment, assess

ARCHIVE_RULE = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'


@dataclass
class Build:
    exit_code: int
    output: str
    assessment: Assessment


class Slot:
    def __init__(self, folder, tools):
        self.xla = write_files(folder / "xla", XLA)
        self.dependency = folder / "dependency"
        self.out, self.report = folder / "out", folder / "report"
        self.out.mkdir()
        self.env = os.environ | {
            "PATH": f"{tools / 'bin'}:{os.environ['PATH']}",
            "XLA_DIR": str(self.xla),
            "DEPENDENCY_DIR": str(self.dependency),
            "XLA_BISECT_OUT": str(self.out),
            "XLA_BISECT_CACHE": str(folder / "cache"),
            "XLA_BISECT_REPORT": str(self.report),
        }

    def run(self, command, **variables):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(["/bin/sh", "-c", command], cwd=self.xla, env=self.env | variables, **options)

    def build(self, variables=None, **settings):
        shutil.rmtree(self.report, ignore_errors=True)
        self.report.mkdir()
        done = self.run(build_command("xla", **settings), **variables or {})
        print(done.stdout)
        return Build(done.returncode, done.stdout, assess(self.report, done.returncode))


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    require_bazel()
    folder = tmp_path_factory.mktemp("tools")
    # One installation for all tests saves unpacking Bazel each time.
    script = launcher(BAZEL).replace('"$@"', f'$([ "$1" = --version ] || echo --install_base={folder}/install) "$@"')
    (write_files(folder, {"bin/bazel": script}) / "bin/bazel").chmod(0o755)
    return folder


@pytest.fixture
def slot(tmp_path, tools):
    return Slot(tmp_path, tools)


@pytest.fixture
def server():
    """Answers every download with `status`, and records uploads."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.answer(self.server.status)

        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.server.uploads.append(self.path)
            self.answer(200)

        def log_message(self, *_):
            pass

        def answer(self, status):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.status, running.uploads, running.url = 404, [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def test_the_xla_preset_builds_a_plugin_and_uploads_only_when_trusted(slot, server):
    settings = {"remote_cache": server.url, "flags": ["--remote_upload_local_results"]}
    build = slot.build({"XLA_BISECT_TRUSTED": "0"}, **settings)
    assert (build.exit_code, build.assessment) == (0, Assessment(actions=CLEAN_ACTIONS))
    assert not server.uploads
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(slot.out) in " ".join(p.info["cmdline"] or [])]
    assert "GetPjrtApi returned version 0.7." in slot.run(smoke_test_command()).stdout

    shutil.rmtree(slot.out / "bazel/action_cache")
    build = slot.build({"XLA_BISECT_TRUSTED": "1", "XLA_BISECT_FRESH": "1"}, **settings)
    assert server.uploads
    assert build.assessment.actions == CLEAN_ACTIONS, "a fresh build must not use the disk cache"


def test_a_rejected_flag_stops_the_bisection_unless_another_commit_accepted_it(slot):
    settings = {"flags": ["--config=nccl"], "target": "//xla/service:cuda_headers"}
    trouble = slot.build(**settings).assessment.trouble
    assert trouble.kind == "setup"
    assert "'nccl' is not defined" in trouble.reason

    write_files(slot.xla, {".bazelrc": XLA[".bazelrc"] + "build:nccl --define=nccl=1\n"})
    assert slot.build(**settings).exit_code == 0

    write_files(slot.xla, XLA)
    build = slot.build(**settings)
    assert (build.exit_code, build.assessment.trouble) == (125, None)

    write_files(slot.xla, {"configure.py": CONFIGURE.replace("--cuda_compute", "--gpu")})
    assert slot.build(**settings).exit_code == 125


def test_a_dependency_is_replaced_and_a_wrong_name_for_it_is_noticed(slot):
    pinned = f'{ARCHIVE_RULE}http_archive(name = "cutlass", urls = ["file:///absent.tar.gz"])\n'
    write_files(slot.xla, {"WORKSPACE": WORKSPACE + pinned})
    write_files(slot.dependency, {"BUILD": 'genrule(name = "v", outs = ["v.txt"], cmd = "printenv FLAG >$@")'})
    awkward = "a 'b' \"c\" \\ # $(id) $HOME"

    flags = [f"--action_env=FLAG={awkward} $DEPENDENCY_DIR"]
    assert slot.build(target="@cutlass//:v", flags=flags, dependency_repository="cutlass").exit_code == 0
    assert (slot.xla / "bazel-bin/external/cutlass/v.txt").read_text() == f"{awkward} {slot.dependency}\n"

    trouble = slot.build(target="//xla/service:cuda_headers", dependency_repository="cutlas").assessment.trouble
    assert trouble.kind == "setup"
    assert "`bazel_repository`" in trouble.reason


def test_a_refused_download_is_infrastructure(slot, server):
    server.status = 403
    rule = f'{ARCHIVE_RULE}http_archive(name = "llvm", sha256 = "{"0" * 64}", urls = ["{server.url}/llvm.zip"])\n'
    write_files(slot.xla, {"WORKSPACE": WORKSPACE + rule})
    trouble = slot.build(target="@llvm//:all").assessment.trouble
    assert trouble.kind == "infrastructure"
    assert "403" in trouble.reason


def test_a_dependencys_patch_that_does_not_apply_is_the_commits_failure(slot, tmp_path):
    archive = shutil.make_archive(tmp_path / "llvm", "zip", write_files(slot.dependency, {"BUILD": "# new\n"}))
    rule = f'{ARCHIVE_RULE}http_archive(name = "llvm", patches = ["//:llvm.patch"], urls = ["file://{archive}"])\n'
    patch = "--- BUILD\n+++ BUILD\n@@ -1 +1 @@\n-# old\n+# patched\n"
    write_files(slot.xla, {"WORKSPACE": WORKSPACE + rule, "BUILD": "", "llvm.patch": patch})
    build = slot.build(target="@llvm//:all")
    assert (build.exit_code, build.assessment.trouble) == (1, None)
    assert "Error applying patch" in build.output


@pytest.mark.parametrize(
    ("configure", "remedy"),
    [("python3 configure.py --backend TPU", "rejects its arguments"), ("./absent.sh", "cannot be started")],
)
def test_a_wrong_configure_command_needs_a_person(slot, configure, remedy):
    trouble = slot.build(configure=configure).assessment.trouble
    assert trouble.kind == "setup"
    assert remedy in trouble.reason


def test_a_configure_script_that_crashes_is_the_commits_failure_whatever_its_exit_code(slot):
    build = slot.build(configure="exit 37")
    assert (build.exit_code, build.assessment.trouble) == (1, None)


def test_a_missing_bazel_needs_a_person(slot, tmp_path):
    trouble = slot.build({"PATH": str(tmp_path)}).assessment.trouble
    assert trouble.kind == "setup"
    assert "not on the PATH" in trouble.reason


def test_a_bazel_that_cannot_start_is_infrastructure(slot, tmp_path):
    (write_files(tmp_path, {"bin/bazel": "#!/bin/sh\necho could not download Bazel\nexit 1\n"}) / "bin/bazel").chmod(
        0o755
    )
    trouble = slot.build({"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}).assessment.trouble
    assert trouble.kind == "infrastructure"
    assert "could not download Bazel" in trouble.reason
