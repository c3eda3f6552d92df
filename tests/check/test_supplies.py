"""Options set by name, what XLA needs from the consumer's repositories, and pins that move backward."""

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
