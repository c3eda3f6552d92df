"""A small stand-in for XLA, and a consumer whose plugin is really compiled against it."""

from dataclasses import dataclass
from pathlib import Path

from demo.history import History

COMMITS = 300
CULPRIT = 187

_HEADER = """#pragma once
namespace xla {{
struct Device {{
  int {name}() const {{ return 1; }}
}};
}}  // namespace xla
"""
_PLUGIN = """#include "xla/stream_executor/device.h"

extern "C" int GetPjrtApi() { return xla::Device().memory_space_count(); }
"""
_MAKEFILE = """plugin.so: plugin.cc FORCE
\t$(CXX) -shared -fPIC -I$(XLA_DIR) plugin.cc -o $@
FORCE:
"""
_WORKSPACE = """xla_hash = '{pin}'

http_archive(
    name = "xla",
    strip_prefix = "xla-" + xla_hash,
    urls = ["https://github.com/openxla/xla/archive/" + xla_hash + ".tar.gz"],
)
"""
_PASSES = ("fusion", "layout", "scheduler", "autotuner", "sharding", "simplifier", "collectives")
_AUTHOR = "Demo Generator"


@dataclass(frozen=True)
class PinUpdate:
    upstream: Path
    consumer: Path
    base: str
    head: str
    culprit: str


def generate(folder: Path) -> PinUpdate:
    header = "xla/stream_executor/device.h"
    xla = History(folder / "xla.git").add("Start", {header: _HEADER.format(name="memory_space_count")}, _AUTHOR)
    for number in range(1, COMMITS + 1):
        name = _PASSES[number % len(_PASSES)]
        if number == CULPRIT:
            xla.add("PR #17182: Tidy the device interface", {header: _HEADER.format(name="num_memory_spaces")}, _AUTHOR)
        else:
            xla.add(f"Tune the {name} pass", {f"xla/service/{name}.cc": f"int {name}_level = {number};\n"}, _AUTHOR)
    commits = xla.write()
    consumer = History(folder / "plugin.git")
    files = {"plugin.cc": _PLUGIN, "Makefile": _MAKEFILE, "WORKSPACE": _WORKSPACE.format(pin=commits[0])}
    base = consumer.commit("Add the plugin", files)
    head = consumer.commit(
        "Update the XLA pin", {"WORKSPACE": _WORKSPACE.format(pin=commits[-1])}, "refs/pull/1/head", base
    )
    return PinUpdate(xla.path, consumer.path, base, head, commits[CULPRIT])
