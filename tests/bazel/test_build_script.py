"""The presets' build command with real Bazel on this machine, as the local executor runs it."""

import shutil

import pytest

from tests.bazel.workspaces import CLEAN_ACTIONS, CONFIGURE, REMOVED_FLAG, WORKSPACE, XLA, write_files
from workers.presets import smoke_test_command
from workers.run.bazel import Assessment

ARCHIVE_RULE = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'


def test_the_xla_preset_builds_a_plugin_and_uploads_only_when_trusted(slot, server):
    settings = {"remote_cache": server.url, "flags": ["--remote_upload_local_results"]}
    slot.forget_outputs()
    build = slot.build({"XLA_BISECT_TRUSTED": "0"}, **settings)
    assert (build.exit_code, build.assessment) == (0, Assessment(actions=CLEAN_ACTIONS))
    assert not server.uploads
    assert build.commands == ["--version", "build", "build", "shutdown"], "each call of Bazel is paid by every trial"
    assert "GetPjrtApi returned version 0.7." in slot.run(smoke_test_command()).stdout

    slot.run("bazel --bazelrc=$XLA_BISECT_OUT/bazelrc clean")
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


@pytest.mark.quick
def test_a_flag_that_a_commit_removed_is_that_commits_failure(slot):
    write_files(slot.xla, REMOVED_FLAG)
    build = slot.build()
    assert (build.exit_code, build.assessment.trouble, build.markers) == (2, None, {"analysing"})
    assert "Error loading option //xla/tsl:enable_cuda" in build.output


def test_a_download_that_fails_while_an_option_loads_is_infrastructure(slot, server):
    server.status = 401
    rule = f'{ARCHIVE_RULE}http_archive(name = "cuda", sha256 = "{"0" * 64}", urls = ["{server.url}/cuda.zip"])\n'
    write_files(slot.xla, {"WORKSPACE": WORKSPACE + rule})
    build = slot.build(flags=["--@cuda//:enable_cuda"])
    assert (build.exit_code, build.assessment.trouble.kind) == (2, "infrastructure")
    assert "401" in build.assessment.trouble.reason


@pytest.mark.parametrize(
    ("target", "found"), [("//xla/gpu/...", 0), ("//xla/gpu:collectives //xla/service:kernels", 1)]
)
@pytest.mark.parametrize(("scope", "quiet"), [("full", False), ("analysis", False), ("analysis", True)])
def test_a_target_that_a_tag_filter_drops_is_never_a_pass(slot, target, found, scope, quiet):
    write_files(slot.xla, {"xla/gpu/BUILD": 'cc_library(name = "collectives", tags = ["gpu"])'})
    flags = ["--build_tag_filters=-gpu", "--ui_event_filters=-info" if quiet else "--announce_rc"]
    build = slot.build({"XLA_BISECT_SCOPE": scope}, target=target, flags=flags)
    assert (build.exit_code, build.assessment.trouble.kind, build.markers) == (1, "setup", {"analysing"})
    assert (target if quiet else f"Found {found} target") in build.assessment.trouble.reason


@pytest.mark.parametrize(("flags", "builds"), [([], 1), (["--ui_event_filters=-info"], 2)])
def test_an_analysis_asks_for_events_only_where_the_log_has_no_count(slot, flags, builds):
    build = slot.build({"XLA_BISECT_SCOPE": "analysis"}, flags=flags)
    assert (build.exit_code, build.assessment) == (0, Assessment(actions=0))
    assert build.commands.count("build") == builds
    assert (slot.report / "analysis.json").exists() == (builds == 2)


def test_only_an_error_that_a_warm_server_would_not_try_again_is_called_remembered(slot, tmp_path):
    warm, tries = {"XLA_BISECT_SCOPE": "analysis", "XLA_BISECT_WARM": "new"}, tmp_path / "tries"
    write_files(slot.xla, {"xla/service/BUILD": ""})
    assert slot.build({"XLA_BISECT_SCOPE": "analysis"}).markers == {"analysing"}
    assert slot.build(warm, configure="true").markers == {"analysing"}
    assert slot.build(warm).markers == {"analysing", "remembered"}

    rule = f'def _try(ctx):\n    ctx.execute(["sh", "-c", "echo >>{tries}"])\n    fail("no GPU")\n'
    workspace = f'{WORKSPACE}load("//xla/tsl:probe.bzl", "probe")\nprobe(name = "gpu")\n'
    write_files(slot.xla, {"xla/tsl/probe.bzl": rule + "probe = repository_rule(_try)", "WORKSPACE": workspace})
    for number in (1, 2):
        build = slot.build(warm, target="@gpu//:headers")
        assert (build.exit_code, build.markers, tries.read_text()) == (1, {"analysing"}, "\n" * number)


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
    server.status = 401
    rule = f'{ARCHIVE_RULE}http_archive(name = "llvm", sha256 = "{"0" * 64}", urls = ["{server.url}/llvm.zip"])\n'
    write_files(slot.xla, {"WORKSPACE": WORKSPACE + rule})
    trouble = slot.build(target="@llvm//:all").assessment.trouble
    assert trouble.kind == "infrastructure"
    assert "401" in trouble.reason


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
    trouble = slot.build({"PATH": f"{tmp_path / 'bin'}:{slot.env['PATH']}"}).assessment.trouble
    assert trouble.kind == "infrastructure"
    assert "could not download Bazel" in trouble.reason
