"""Five real reports of broken XLA builds, each as a small history of the same shape, with real compilers."""

import shutil

import pytest

from bot.record.request import Origin
from demo.history import History
from tests.support.bisecting import history, workspace
from tests.support.images import TOOLS, require

COMPILE = 'for f in "$XLA_DIR"/xla/*.cc; do $CXX -fsyntax-only -I"$XLA_DIR" $INCLUDES "$f" || exit 1; done'
# Never instantiated, so only a compiler that checks members of the current instantiation sees the typo.
TYPO = "template <class T> struct Matrix {\n  void set_row() {}\n  void reset() { this->setrow(); }\n};\n"
NO_TYPO = TYPO.replace("setrow", "set_row")
NEEDS_CUDA_12 = "#include <cuda.h>\nCUtensorMapDataType element_type();\n"


def compiler(name):
    require(shutil.which(name), f"{name} is not installed; run .ci/install")
    return {"CXX": name}


def cuda(version):
    folder = TOOLS / f"cuda-{version}/nvidia/cuda_runtime/include"
    require(folder.exists(), f"the headers of CUDA {version} are not installed; run .ci/install")
    return {"INCLUDES": f"-I{folder}"}


@pytest.fixture
def compilers():
    names = ("g++", "clang++-16", "clang++-19")
    return {name.replace("+", "x"): {"variables": compiler(name)} for name in names}


def table(answer):
    return {row["environment"]: row["outcome"] for row in answer["toolchains"]}


@pytest.mark.slow
def test_a_pin_update_whose_suspected_commit_is_innocent(bench):
    check = """for t in $(cat "$XLA_DIR/defs.bzl"); do grep -qx $t "$XLA_DIR/BUILD.tpl" && continue
        echo "ERROR: no such target '@cuda//cuda:$t': target '$t' not declared in package 'cuda'"; exit 1; done"""
    changes = {
        0: {"defs.bzl": "headers\n", "BUILD.tpl": "headers\n"},
        6: {"cuda_configure.bzl": "# reworded\n"},
        25: {"defs.bzl": "headers\nimplicit_headers_dependency\n"},
        44: {"BUILD.tpl": "headers\nimplicit_headers_dependency\n"},
    }
    commits = bench.xla(50, changes)
    options = bench.pull({"WORKSPACE": workspace(commits[0])}, {"WORKSPACE": workspace(commits[36])})
    log = "ERROR: no such target '@cuda//cuda:implicit_headers_dependency': target 'implicit_headers_dependency' not declared in package 'cuda'"  # noqa: E501
    options |= {"build": check, "log": log}

    suspected = bench.run("verify", more={"revision": commits[6]}, **options)
    assert (suspected["verdict"], suspected["builds"]) == ("cleared", 2)
    assert (suspected["suspects"][0]["commit"], suspected["candidates"]) == (commits[25], commits[7:37])
    answer = bench.run(**options)
    assert (answer.named, answer["likely_fix"]) == (("culprit", commits[25]), commits[44])
    assert {trial["commit"] for trial in answer["trials"]} == {commits[24], commits[25], answer["trials"][0]["commit"]}
    assert bench.run("fix", **options).named == ("fix", commits[44])


@pytest.mark.slow
def test_a_nightly_broken_several_pin_updates_ago_and_only_with_old_cuda_headers(bench):
    commits = bench.xla(20, {0: {"xla/stream.cc": "#include <cuda.h>\n"}, 7: {"xla/tma.cc": NEEDS_CUDA_12}})
    consumer = History(bench.consumer)
    trees = [consumer.commit("Update the pin", {"WORKSPACE": workspace(pin)}) for pin in commits[::4]]
    environments = {"cuda11.8": {"variables": cuda("11.8.89")}, "cuda12.1": {"variables": cuda("12.1.105")}}
    repo = {"build": COMPILE, "variables": compiler("g++"), "environments": environments}
    options = {"consumer": str(bench.consumer), "base": trees[0], "head": trees[-1], "good": None, "bad": None}
    more = {"origin": Origin(kind="nightly"), "base": None}
    answer = bench.run(repo=repo | {"axes": {"cuda": list(environments)}}, environment="cuda11.8", more=more, **options)
    assert answer.named == ("culprit", commits[7]) and "CUtensorMapDataType" in answer["error"]
    assert answer.bisection.verdict.aftermath.brought_in_by == trees[2]
    assert "cuda: fails with cuda11.8, passes with cuda12.1" in answer.text


@pytest.mark.slow
def test_one_compiler_rejects_a_header_and_the_first_fix_only_moves_the_error(bench, compilers):
    include = '#include "matrix.h"\n'
    changes = {
        0: {"matrix.h": TYPO, "xla/allocator.cc": "", "xla/kernel.cc": ""},
        4: {"xla/allocator.cc": include, "xla/kernel.cc": include},
        9: {"xla/allocator.cc": ""},
        13: {"xla/kernel.cc": ""},
    }
    commits = bench.xla(16, changes)
    options = {"repo": {"build": COMPILE, "environments": compilers, "axes": {"compiler": list(compilers)}}}
    options["environment"] = "clangxx-19"

    answer = bench.run(bad=commits[7], **options)
    assert answer.named == ("culprit", commits[4])
    assert "compiler: fails with clangxx-19, passes with clangxx-16" in answer.text
    fixed = bench.run("fix", bad=commits[7], **options)
    assert (fixed.named, fixed["partial_fix"]["commit"]) == (("fix", commits[13]), commits[9])
    assert "only moved the error to kernel.cc" in fixed.text


def test_on_a_new_toolchain_no_commit_is_named_and_one_failure_stands_behind_another(bench):
    bench.xla(6, {0: {"xla/a.cc": TYPO, "xla/b.cc": NEEDS_CUDA_12}})
    new, old = compiler("clang++-19") | cuda("11.8.89"), compiler("clang++-16") | cuda("11.8.89")
    environments = {"old-clang": {"variables": old}, "old-clang-new-cuda": {"variables": old | cuda("12.1.105")}}
    answer = bench.run(repo={"build": COMPILE, "variables": new, "environments": environments})
    assert answer.named == ("already_broken", None)
    assert table(answer) == {"default": "fails", "old-clang": "fails another way", "old-clang-new-cuda": "passes"}
    assert "The toolchain decides" in answer.text


@pytest.mark.slow
def test_a_typo_in_a_dependency_that_only_a_new_compiler_rejects(bench, compilers, tmp_path):
    cutlass = history(tmp_path / "cutlass.git", 12, {0: {"matrix.h": TYPO}, 8: {"matrix.h": NO_TYPO}})
    url = "https://github.com/NVIDIA/cutlass/archive/%s.zip"
    pin = f'def repo():\n    CUTLASS_COMMIT = "{cutlass[2]}"\n    tf_http_archive(urls = ["{url}" % CUTLASS_COMMIT])\n'
    source = '#include "external/cutlass_archive/matrix.h"\n'
    commits = bench.xla(6, {0: {"third_party/cutlass/workspace.bzl": pin, "xla/gemm.cc": source}})
    fetch = f"git -C {tmp_path}/cutlass.git show ${{DEPENDENCY_COMMIT:-{cutlass[2]}}}:matrix.h"
    build = f"mkdir -p external/cutlass_archive; {fetch} > external/cutlass_archive/matrix.h; {COMPILE}"
    repo = {"build": build, "environments": compilers, "dependencies": {"cutlass": {"url": tmp_path / "cutlass.git"}}}
    options = {"repo": repo | {"axes": {"compiler": list(compilers)}}, "environment": "clangxx-19"}

    answer = bench.run(**options)
    assert (answer.named, answer["failing_dependency"]) == (("already_broken", None), "cutlass")
    assert "fails with clangxx-19, passes with clangxx-16" in answer.text
    for more in ({}, {"dependency": "cutlass"}):
        fixed = bench.run("fix", bad=commits[3], more=more, **options)
        assert (fixed.named, fixed["repository"]) == (("fix", cutlass[8]), "cutlass")
