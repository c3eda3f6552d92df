"""Options set by name, what XLA needs from the consumer's repositories, and pins that move backward."""

import pytest

from workers.config.errors import UserError

LICENCE = "/* Copyright.\n\n" + "".join(f"Clause {number} of the licence.\n" for number in range(12)) + "*/\n"
STAND_IN = """load("@xla//xla:defs.bzl", "macro")
def repositories():
    simple_files(name = "toolchain", files = {"cc/defs.bzl": "", %s})
"""


def options(*names):
    fields = "".join(f"  optional bool {name} = {number};\n" for number, name in enumerate(names, 1))
    return {"xla/xla.proto": f"message DebugOptions {{\n{fields}}}\n"}


def archive(project, version):
    return (
        f'http_archive(name = "{project}", urls = ["https://github.com/example/{project}/archive/{version}.tar.gz"])\n'
    )


def test_an_option_that_is_set_by_name_in_any_language(update):
    files = {
        "module.zig": 'try set(overrides, "xla_gpu_gone", true);\n// "xla_gpu_unused"\nconst xla_client = 1;\n',
        "compile.jl": "options = (xla_gpu_also_gone = true, xla_gpu_kept = true)\n",
        "notes.md": '"xla_gpu_unused"\n',
    }
    made = update(
        [options("xla_gpu_gone", "xla_gpu_also_gone", "xla_gpu_unused", "xla_gpu_kept"), options("xla_gpu_kept")], files
    )
    assert made.rows(made.check()) == {
        ("flag", "xla_gpu_gone", 1, None, True),
        ("flag", "xla_gpu_also_gone", 1, None, False),
    }


def test_what_xla_newly_loads_from_a_stand_in_or_from_nowhere(update):
    old = 'load("@toolchain//cc:defs.bzl", "a")\ndef macro(): pass\n'
    steps = [
        {"xla/defs.bzl": old, "xla/BUILD": "", "xla/unused.bzl": ""},
        {"xla/defs.bzl": 'load("@toolchain//py:wrap.bzl", "b")\n' + old},
        {"xla/defs.bzl": 'load("@toolchain//py:wrap.bzl", "b")\nX = Label("@nvcc")\n' + old},
        {"xla/unused.bzl": 'load("@elsewhere//:defs.bzl", "c")\n'},
    ]
    made = update(steps, {"deps.bzl": STAND_IN % ""})
    wrap, nvcc = ("repository", "@toolchain//py:wrap.bzl", 1, None, True), ("repository", "@nvcc", 2, None, True)
    assert made.rows(forecast := made.check()) == {wrap, nvcc} and forecast.newest_clean == made.commits[0]
    mended = made.pin(3, {"deps.bzl": STAND_IN % '"py/wrap.bzl": ""' + '    local_repository(name = "nvcc")\n'})
    assert made.rows(made.check(mended, base=made.base)) == set()


def test_a_dependency_that_both_pin_and_only_xla_moves(update):
    steps = [{"workspace2.bzl": archive("absl", "v1") + archive("grpc", "v1")}]
    steps.append({"workspace2.bzl": archive("absl", "v2") + archive("grpc", "v1")})
    made = update(steps, {"deps.bzl": archive("absl", "v1") + archive("grpc", "v1")})
    assert made.rows(made.check()) == {("dependency", "absl", 1, None, False)}
    assert made.rows(made.check(made.pin(1, {"deps.bzl": archive("absl", "v3")}), base=made.base)) == set()


def test_a_pin_that_moves_back_is_said_to_and_what_its_patch_restores_is_left_out(update):
    header = "namespace xla {\nenum Event {\n  kOld,\n%s};\n}\n"
    code = {"a.cc": '#include "xla/events.h"\nint event = xla::Event::kNew;\n'}
    made = update([{"xla/events.h": header % ""}, {"xla/events.h": header % "  kNew,\n"}], code)
    base = made.pin(1)
    forecast = made.check(made.pin(0), base=base)
    assert forecast.backward and [it.name for it in forecast.findings] == ["xla::Event::kNew"]
    made.patches = ["//:xla.patch"]
    patch = "--- a/xla/events.h\n+++ b/xla/events.h\n@@ -3,2 +3,3 @@\n   kOld,\n+  kNew,\n };\n"
    assert made.check(made.pin(0, {"xla.patch": patch}), base=base).findings == ()


def test_a_shared_licence_is_no_sign_of_a_rename(update):
    steps = [{"xla/count.h": LICENCE + "int Count();\n"}, {"xla/count.h": None, "xla/id.h": LICENCE + "struct Id;\n"}]
    made = update(steps, {"a.cc": '#include "xla/count.h"\n'})
    assert made.rows(made.check()) == {("header", "xla/count.h", 1, None, True)}


@pytest.mark.parametrize(
    ("version", "comment", "module", "is_found"),
    [
        ("2.1", "  # LTS 2.1", "", False),
        ("v2.1", "", 'bazel_dep(name = "absl", version = "2.1")', False),
        ("2.1", "  # LTS 2.10", "", True),
        ("2.1", "", 'bazel_dep(name = "other", version = "2.1")', True),
    ],
)
def test_a_hash_that_xla_calls_by_the_consumers_version_is_no_difference(update, version, comment, module, is_found):
    steps = [{"workspace2.bzl": archive("absl", "a" * 40)}]
    steps.append({"workspace2.bzl": archive("absl", "b" * 40).rstrip() + comment, "MODULE.bazel": module})
    assert bool(update(steps, {"deps.bzl": archive("absl", version)}).check().findings) == is_found


def test_a_dependency_is_shown_in_full_where_its_version_is_written(update):
    rule = 'load("//:versions.bzl", "ABSL")\n' + archive("absl", '" + ABSL + "')
    files = {"deps.bzl": rule, "versions.bzl": '\nABSL = "release-2024.1"\n'}
    steps = [{"workspace2.bzl": archive("absl", version)} for version in ("release-2024.1", "release-2024.10")]
    (finding,) = update(steps, files).check().findings
    assert (finding.file, finding.line) == ("versions.bzl", 2) and "to `release-2024.10`" in finding.detail


def test_bindings_that_were_generated_from_xlas_protos_set_no_option(update):
    files = dict.fromkeys(("xla_pb.jl", "xla_pb2.py", "xla.pb.go", "xla.upb.c"), 'reserved = ["xla_gpu_gone"]\n')
    assert update([options("xla_gpu_gone"), options()], files).check().findings == ()


def test_a_patch_that_never_applied_comes_with_the_reason(update):
    made = update([{"xla/a": "one\n"}, {}], {})
    made.patches = ["//:a.patch"]
    head = made.pin(1, {"a.patch": "--- a/xla/b\n+++ b/xla/b\n@@ -1 +1 @@\n-one\n+two\n"})
    (finding,) = made.check(head, base=made.base).findings
    assert finding.detail.startswith("does not apply: Cannot find file to patch")


def test_a_pin_of_a_fork_is_refused_with_the_forks_address(update):
    made = update([{}], {"WORKSPACE": archive("xla", "1" * 40)})
    with pytest.raises(UserError, match=r"at https://github\.com/example/xla, which is not a commit"):
        made.check()
