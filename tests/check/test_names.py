"""Headers, labels, loads, flags and patches."""

import subprocess

from demo.history import git


def header(name):
    return "".join(f"int {name}{number}();\n" for number in range(8))


def library(name, extra=""):
    return f'cc_library(\n    name = "{name}",\n    hdrs = ["{name}.h"],\n{extra})\n'


def including(*names):
    return "".join(f'#include "{name}"\n' for name in names)


def patched(made, forecast, tmp_path):
    """The consumer's files after `git apply`."""
    git(tmp_path, "clone", "-q", str(made.consumer.path), "clone")
    subprocess.run(["git", "apply"], cwd=tmp_path / "clone", input=forecast.patch, check=True)
    return lambda name: (tmp_path / "clone" / name).read_bytes()


def test_headers_are_followed_through_moves_copies_and_forwarders(update):
    tsl, proto = "third_party/tsl/tsl", "message Code {\n  int32 value = 1;\n}\n"
    start = {f"xla/{name}.h": header(name) for name in ("twice", "forwarded", "copied", "gone", "back", "old")}
    made = update(
        [
            {**start, f"{tsl}/env.h": header("env"), f"{tsl}/code.proto": proto},
            {"xla/twice.h": None, "xla/a/twice.h": header("twice"), "xla/back.h": None},
            {"xla/forwarded.h": including("xla/b/new.h"), "xla/b/new.h": header("forwarded")},
            {"xla/c/copied.h": header("copied"), "xla/back.h": header("back")},
            {"xla/a/twice.h": "// Moved.\n" + including("xla/d/last.h"), "xla/d/last.h": header("twice")},
            {"xla/forwarded.h": None, "xla/copied.h": None, "xla/gone.h": None},
            {f"{tsl}/env.h": None, "xla/tsl/env.h": header("env"), f"{tsl}/code.proto": None, "xla/code.proto": proto},
            {"xla/old.h": "// Deprecated.\n" + including("xla/e/old.h"), "xla/e/old.h": header("old")},
        ],
        {
            "a.cc": including(*start, "tsl/env.h", "tsl/code.pb.h", "xla/never.h", "xla/own.h", "absl/log/log.h"),
            "xla/own.h": "",
        },
    )
    forecast = made.check()
    assert made.rows(forecast) == {
        ("header", "xla/twice.h", 1, "xla/d/last.h", True),
        ("header", "xla/forwarded.h", 5, "xla/b/new.h", True),
        ("header", "xla/copied.h", 5, "xla/c/copied.h", True),
        ("header", "xla/gone.h", 5, None, True),
        ("header", "tsl/env.h", 6, "xla/tsl/env.h", True),
        ("header", "tsl/code.pb.h", 6, "xla/code.pb.h", True),
        ("deprecated", "xla/old.h", 7, "xla/e/old.h", False),
    }
    assert forecast.newest_clean == made.commits[0]


def test_only_an_include_that_takes_effect_is_certain(update):
    include = including("xla/a.h")
    made = update(
        [{"xla/a.h": header("a"), "xla/b.h": header("b")}, {"xla/a.h": None}, {}],
        {
            "guarded.h": f"// Text\n#ifndef G_\n#define G_\n{include}#endif\n",
            "conditional.cc": f"#if CUDA\n{include}#endif\n",
            "comments.cc": f'// {include}/*\n{include}*/\nauto s = R"(\n{include})";\n',
            "notes.md": include,
        },
    )
    found = [(it.file, it.line, it.certain) for it in made.check().findings]
    assert found == [("guarded.h", 4, True), ("conditional.cc", 2, False)]


def test_labels_loads_and_bazelrc(update, tmp_path):
    alias = 'alias(\n    name = "aliased",\n    actual = "//xla/b:real",\n)\n'
    kept = 'tf_proto_library(name = "data_proto")\n' + library("retired", '    deprecation = "Going",\n')
    others = 'bool_flag(name = "gpu")\n' + library("looped") + library("dropped")
    macros = "def stays():\n    pass\n"
    made = update(
        [
            {
                "xla/BUILD": kept + alias + others + library("moved"),
                "xla/moved.h": header("moved"),
                "xla/b/BUILD": library("real"),
                "xla/xla.bzl": macros + "def goes():\n    pass\n",
                "third_party/tsl/gpus/cuda.bzl": "def cuda():\n    pass\n",
            },
            {"xla/BUILD": kept + alias + others, "xla/moved.h": None}
            | {"xla/c/BUILD": library("other"), "xla/c/other.h": header("moved")},
            {"xla/BUILD": kept + '[cc_library(name = name) for name in ["looped"]]\n'},
            {"xla/xla.bzl": macros, "xla/new.bzl": "def goes():\n    pass\n", "third_party/tsl/gpus/cuda.bzl": None}
            | {"gpus/cuda.bzl": "def cuda():\n    pass\n", "gpus/BUILD": ""},
        ],
        {
            "BUILD": 'load("@xla//xla:xla.bzl", "stays", mine = "goes")\nload("@tsl//gpus:cuda.bzl", "cuda")\n'
            'cc_library(\n    deps = [\n        "@xla//xla:aliased",  # why\n        "@xla//xla/b:real",\n'
            '        # "@xla//xla:dropped",\n        "@xla//xla:moved",\n    ],\n)\n'
            'cc_test(deps = ["@xla//xla:aliased", "@xla//xla:data_proto_cc", "@xla//xla:looped", "@xla//xla:retired"])',
            ".bazelrc": "build:cuda --@xla//xla:gpu=true\n# build --@xla//xla:dropped\n",
            "build.sh": "bazel build @xla//xla:dropped @xla//xla/...\n",
        },
    )
    forecast = made.check()
    assert made.rows(forecast) == {
        ("label", "@xla//xla:moved", 1, "@xla//xla/c:other", True),
        ("label", "@xla//xla:aliased", 2, "@xla//xla/b:real", True),
        ("label", "@xla//xla:looped", 2, None, False),
        ("label", "@xla//xla:dropped", 2, None, False),
        ("flag", "@xla//xla:gpu", 2, None, True),
        ("label", "@xla//xla:xla.bzl", 3, "@xla//xla:new.bzl", True),
        ("label", "@tsl//gpus:cuda.bzl", 3, "@xla//gpus:cuda.bzl", True),
        ("deprecated", "@xla//xla:retired", None, None, False),
    }
    assert patched(made, forecast, tmp_path)("BUILD").decode() == (
        'load("@xla//xla:xla.bzl", "stays")\nload("@xla//xla:new.bzl", mine = "goes")\n'
        'load("@xla//gpus:cuda.bzl", "cuda")\ncc_library(\n    deps = [\n        "@xla//xla/b:real",\n'
        '        # "@xla//xla:dropped",\n        "@xla//xla/c:other",\n    ],\n)\n'
        'cc_test(deps = ["@xla//xla/b:real", "@xla//xla:data_proto_cc", "@xla//xla:looped", "@xla//xla:retired"])'
    )


def test_the_patch_keeps_line_ends_and_foreign_bytes(update, tmp_path):
    text = b'\xef\xbb\xbf#include <xla/a.h>  // caf\xe9\r\n#include "xla/a.hpp"\r\n'
    made = update([{"xla/a.h": header("a")}, {"xla/a.h": None, "xla/b/a.h": header("a")}], {"my file.cc": text})
    assert patched(made, made.check(), tmp_path)("my file.cc") == text.replace(b"<xla/a.h", b"<xla/b/a.h")


def test_runtime_flags(update):
    def flags(*names):
        return {"xla/debug_options_flags.cc": "".join(f'Flag("xla_{name}", "Help.");\n' for name in names)}

    made = update(
        [flags("kept", "gpu_use_fusion", "gone", "listed", "loose"), flags("kept", "gpu_enable_fusion")],
        {
            "run.sh": 'export XLA_FLAGS="--xla_kept --xla_tpu_never \\\n  --xla_gpu_use_fusion=1"\n'
            "# XLA_FLAGS=--xla_gone\nLIBTPU_INIT_ARGS=--xla_gone\n",
            "run.py": 'os.environ["XLA_FLAGS"] = " ".join([\n    "--xla_listed",\n])\nother = "--xla_loose"\n',
            "README.md": "XLA_FLAGS=--xla_gone\n",
        },
    )
    assert made.rows(made.check()) == {
        ("flag", "--xla_gpu_use_fusion", 1, "--xla_gpu_enable_fusion", True),
        ("flag", "--xla_listed", 1, None, True),
        ("flag", "--xla_loose", 1, None, False),
    }


def test_patches_that_land_conflict_or_provide(update):
    def patch(name):
        return f"--- a/xla/{name}\n+++ b/xla/{name}\n@@ -1,3 +1,3 @@\n one\n-two\n+TWO\n three\n"

    text = "one\ntwo\nthree\n"
    made = update(
        [
            {f"xla/{name}": text for name in "abcd"} | {"xla/ours.h": "old\n"},
            {"xla/d": text + "four\n"},
            {"xla/a": text.replace("two", "TWO"), "xla/ours.h": None},
            {"xla/b": "one\n2\nthree\n"},
            {"xla/c": None, "xla/e": text},
        ],
        {f"{name}.patch": patch(name) for name in "abcd"}
        | {"new.patch": "--- /dev/null\n+++ b/xla/new.h\n@@ -0,0 +1 @@\n+new\n"},
    )
    head = made.pin(4, {"a.cc": including("xla/new.h")})
    forecast = made.check(head, base=made.base)
    assert [(it.name, made.commits.index(it.commit), it.detail, it.certain) for it in forecast.findings] == [
        ("a.patch", 2, "has landed upstream, so drop it", True),
        ("b.patch", 3, "no longer applies", True),
        ("c.patch", 4, "no longer applies: `xla/c` moved to `xla/e`", True),
    ]
    assert forecast.newest_clean == made.commits[1]


def test_an_update_as_it_stands_forward_and_backward(update):
    made = update(
        [{"xla/a.h": header("a")}, {"xla/a.h": None, "xla/b/a.h": header("a")}, {}],
        {"a.cc": including("xla/a.h", "xla/long_dead.h")},
    )
    adapted = made.pin(2, {"a.cc": including("xla/b/a.h", "xla/long_dead.h")})
    forecast = made.check(adapted, base=made.base)
    assert (forecast.findings, forecast.newest_clean, forecast.patch) == ((), made.commits[2], b"")

    back = made.check(made.pin(0, {"b.cc": including("xla/misspelt.h")}), base=adapted)
    assert made.rows(back) == {
        ("header", "xla/b/a.h", 1, "xla/a.h", True),
        ("header", "xla/misspelt.h", None, None, True),
    }
    assert back.newest_clean is None
