"""Functions, types and members."""

import pytest

BEFORE = """#include "xla/data.pb.h"
namespace xla {
int Removed(int x);
int OldName(const Shape& shape);
int Grows(int x);
int GainsDefault(int x);
int Leaves();
int Follows();
int Hidden();
int createSortPass();
int Shared();
int Retires(int x);
class Base {};
class Buffer : public Base {
 public:
  int Dropped() const;
  int Inherited();
  bool Renamed(int x) ABSL_LOCKS_EXCLUDED(mu_);
};
}
"""
AFTER = """#include "xla/data.pb.h"
#include "xla/near.h"
#include "xla/passes.h.inc"
namespace xla {
// Removed() is no more.
int NewName(const Shape& shape);
int Grows(int x,
          int y);
int GainsDefault(int x, int y = 0);
ABSL_DEPRECATED("Use Successor instead") int Retires(int x);
class Base {
 public:
  int Inherited();
};
class Buffer : public Base {
 public:
  bool IsNamed(int x) ABSL_LOCKS_EXCLUDED(mu_);
};
}
"""
CONSUMER = """#include "xla/api.h"
int Shared(); int Dropped();
void Use(xla::Buffer* buffer, xla::Options options) {
  xla::Removed(1);
  xla::OldName(shape);
  xla::Grows(Pair(1, 2));
  xla::GainsDefault(1);
  xla::Leaves();
  xla::Follows();
  xla::Retires(1);
  Shared();  // xla::Hidden()
  other::Hidden("xla::Hidden");
  buffer->Dropped();
  buffer->Inherited();
  buffer->Renamed(1);
  mine.Dropped();
  xla::createSortPass();
  options.set_fast(true);
}
"""


def test_what_is_removed_renamed_moved_changed_or_deprecated(update):
    def proto(field):
        return {"xla/data.proto": f"package xla;\nmessage Options {{\n  {field};\n}}\n"}

    made = update(
        [
            {"xla/api.h": BEFORE, **proto("bool fast = 1")},
            {"xla/api.h": BEFORE.replace("OldName", "Interim")},
            {"xla/api.h": AFTER, "xla/far.h": "namespace xla { int Leaves(); }"}
            | {"xla/near.h": "namespace xla { int Follows(); }", "xla/passes.td": "def SortPass;"},
            proto("reserved 1"),
        ],
        {"use.cc": CONSUMER},
    )
    forecast = made.check()
    assert made.rows(forecast) == {
        ("symbol", "xla::Removed", 2, None, True),
        ("symbol", "xla::OldName", 1, "xla::NewName", True),
        ("symbol", "xla::Grows", 2, None, False),
        ("symbol", "xla::Leaves", 2, None, False),
        ("symbol", "Dropped", 2, None, False),
        ("symbol", "Renamed", 2, "IsNamed", False),
        ("symbol", "set_fast", 3, None, False),
        ("deprecated", "xla::Retires", 2, "Successor", False),
    }
    by_name = {it.name: it for it in forecast.findings}
    grows = by_name["xla::Grows"]
    assert (grows.line, grows.before, grows.after) == (6, "int Grows(int x)", "int Grows(int x, int y)")
    assert by_name["Dropped"].line == 13
    assert "`xla/far.h`" in by_name["xla::Leaves"].detail
    assert forecast.newest_clean == made.commits[0]


def test_a_name_keeps_its_namespace_in_a_header_whose_macros_mislead_the_parser(update):
    puzzle = "struct Binding {\n  MY_MEMBERS(int)\n};\nMY_END\n"
    header = "namespace xla::ffi {\nint Api();\n%s}\n"
    steps = [
        {"xla/old.h": header % "", "xla/new.h": ""},
        {"xla/old.h": "", "xla/new.h": header % puzzle},
    ]
    code = '#include "xla/old.h"\n#include "xla/new.h"\nint api = xla::ffi::Api();\n'
    assert update(steps, {"a.cc": code}).check().findings == ()


def test_what_the_consumer_supplies_for_an_xla_that_lacks_it_is_no_finding(update):
    api = "#define XLA_HAS_ID\n#define XLA_LIMIT 3\nnamespace xla {\nstruct Id {};\nclass Ahead {};\nint Gone();\n}\n"
    use = """#include "xla/api.h"
#ifndef XLA_HAS_ID
namespace xla {
using Id = int;
class Ahead;
}
#endif
#if defined(XLA_HAS_ID) || !defined XLA_LIMIT
#endif
void Use(xla::Id id, xla::Ahead ahead) { xla::Gone(XLA_LIMIT); }
"""
    made = update([{"xla/api.h": api}, {"xla/api.h": "namespace xla {}\n"}], {"use.cc": use})
    found = {(finding.name, finding.line) for finding in made.check().findings}
    assert found == {("xla::Ahead", 10), ("xla::Gone", 10), ("XLA_LIMIT", 10)}


@pytest.mark.parametrize(
    "other",
    [
        "namespace xla { void F() {\n#ifndef NO_CUDA\n  Gone(1);\n#endif\n} }",
        "using namespace xla;\n#ifndef NO_CUDA\nnamespace mine { int Gone(int x) { return x; } }\n#endif",
        "#ifndef NO_CUDA\nnamespace xla { namespace mine { int Gone(int x) { return x; } } }\n#endif",
    ],
)
def test_other_code_under_a_condition_hides_no_break(update, other):
    steps = [{"xla/api.h": "#define XLA_HAS_FFI\nnamespace xla {\nint Gone(int x);\n}\n"}, {"xla/api.h": ""}]
    use = '#include "xla/api.h"\n#ifndef XLA_HAS_FFI\n#error Too old\n#endif\nvoid G() { xla::Gone(2); }\n'
    findings = update(steps, {"other.cc": f"{other}\n", "use.cc": use}).check().findings
    assert {finding.name for finding in findings if finding.file == "use.cc"} == {"XLA_HAS_FFI", "xla::Gone"}
