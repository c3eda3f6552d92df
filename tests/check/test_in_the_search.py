"""What the inquiry and the report make of a consumer's foreseeable breaks."""

import pytest

from tests.support.bisecting import FIRST_ERROR, TARGET, workspace

# Fails as a compiler does at the first header that is missing, then at any planted error.
COMPILE = (
    'for h in $(cut -d\'"\' -f2 use.cc); do [ -f "$XLA_DIR/$h" ] || '
    '{ echo "use.cc:1:10: fatal error: $h: No such file or directory"; exit 1; }; done; ' + FIRST_ERROR
)
START = {0: {"xla/a.h": "int a();\n", "xla/b.h": "int b();\n"}}


def move(name):
    return {f"xla/{name}.h": None, f"xla/new/{name}.h": f"int {name}();\n"}


def pin_update(bench, size, changes, messages=None, to=-1):
    commits = bench.xla(size, START | changes, messages)
    base = {"WORKSPACE": workspace(commits[0]), "use.cc": '#include "xla/a.h"\n#include "xla/b.h"\n'}
    return commits, bench.pull(base, {"WORKSPACE": workspace(commits[to])}) | {"build": COMPILE}


@pytest.mark.slow
def test_each_move_is_proven_and_the_adapting_patch_is_offered(bench):
    late = {61: {"xla/BUILD": "# xla/a.h\n", "xla/a.h": "int other();\n"}}
    commits, pull = pin_update(bench, 64, {10: move("b"), 50: move("a")} | late, {61: "Fix missing xla/a.h"}, to=60)
    answer = bench.run(**pull, more={"all_breaks": True}, workaround=True)

    assert [found["commit"] for found in answer["breaks"]] == [commits[10], commits[50]]
    assert sum(not trial["repeat"] for trial in answer["trials"]) <= 8
    assert "xla/a.h moved to xla/new/a.h" in answer.text and "`xla/a.h` moved to `xla/new/a.h`" in answer.comment
    # The parent of the later move passed only with the tree adapted to the earlier one.
    assert (answer["likely_fix"], answer["newest_pass"]) == (None, commits[9])
    [tried] = answer["workarounds"]
    assert (tried["kind"], tried["outcome"]) == ("adapt", "passes")
    assert '+#include "xla/new/a.h"\n+#include "xla/new/b.h"\n' in tried["patch"]


@pytest.mark.slow
def test_a_culprit_behind_a_move_is_proven_on_the_adapted_tree(bench):
    commits, pull = pin_update(bench, 12, {2: move("a"), 7: {"errors/1": TARGET}})
    answer = bench.run(**pull, log=TARGET)
    assert answer.named == ("culprit", commits[7]) and not answer["differences"]
    assert "adapted to them for these builds" in answer.text and "run --good" in answer["reproduce"]


def test_a_stretch_that_cannot_be_adapted_is_stepped_over_and_suspects_are_kept(bench):
    gone, back = {"xla/a.h": None}, {"xla/a.h": START[0]["xla/a.h"]}
    commits, pull = pin_update(bench, 60, {5: gone, 30: {"errors/1": TARGET, "xla/gpu.cc": "Stream s;\n"}, 55: back})
    answer = bench.run(**pull, log=TARGET)
    assert (answer["verdict"], answer["candidates"]) == ("range", commits[5:56])
    assert answer["builds"] <= 8
    assert answer["suspects"][0]["commit"] == commits[30]
    assert "51 commits" in answer.text and commits[30][:10] in answer.text


@pytest.mark.slow
def test_the_report_shows_a_declaration_before_and_after(bench):
    error = "use.cc:3:5: error: no matching function for call to 'Run'"
    header = "namespace xla {{\nint Run({} shape);\nint Other();\n}}\n"
    changed = {"xla/a.h": header.format("Layout"), "errors/1": error}
    commits, pull = pin_update(bench, 2, {1: {"xla/a.h": header.format("Shape")}, 2: changed})
    answer = bench.run(**pull)
    assert answer.named == ("culprit", commits[2])
    assert "- int Run(Shape shape)\n+ int Run(Layout shape)" in answer.text
    assert [(it["name"], it["in_consumer"]) for it in answer["api_changes"]] == [("xla::Run", True)]
