"""Small XLA histories and consumers, and `run` without the start-up time of a process."""

import pytest

from bot.cli.question import RunOptions
from bot.coordinator.local_run import run_locally
from bot.report.comment import render_comment
from bot.report.data import render_json
from bot.report.terminal import render_text
from demo.history import History
from workers.config.text import to_toml

TARGET = "xla/gpu.cc:7:1: error: use of undeclared identifier 'Stream'"
OTHER = "xla/cpu.cc:9:1: error: unknown type name 'Thunk'"

# Prints the first file under errors/ and fails, so a history plants a failure by adding one.
FIRST_ERROR = 'for f in "$XLA_DIR"/errors/*; do [ -f "$f" ] || exit 0; cat "$f"; exit 1; done'
ALL_ERRORS = '! cat "$XLA_DIR"/errors/* 2>/dev/null'


def history(path, size, changes=None, messages=None):
    """Commits 0 to `size`, each with a trivial change and whatever `changes` has for its number."""
    xla = History(path)
    for number in range(size + 1):
        files = {"number": f"{number}\n"} | (changes or {}).get(number, {})
        message = (messages or {}).get(number, f"Change {number}")
        xla.add(message(xla.write()) if callable(message) else message, files)
    return xla.write()


def workspace(pin, patches=(), extra=""):
    listed = ", ".join(f'"//patches:{name}"' for name in patches)
    return f"""xla_hash = '{pin}'
http_archive(
    name = "xla",
    patch_args = ["-l", "-p1"],
    patch_tool = "patch",
    patches = [{listed}],
    strip_prefix = "xla-" + xla_hash,
    urls = ["https://github.com/openxla/xla/archive/" + xla_hash + ".tar.gz"],
)
{extra}"""


def replacing(path, old, new):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


class Answer(dict):
    """The JSON of a bisection, with its record and both of its texts."""

    def __init__(self, bisection):
        super().__init__(render_json(bisection))
        self.bisection, self.text, self.comment = bisection, render_text(bisection), render_comment(bisection)

    @property
    def named(self):
        return self["verdict"], self["commit"]


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.upstream, self.consumer = folder / "xla.git", folder / "consumer.git"

    def watch(self, bisection):
        """Called at each step; a test may replace it."""

    def xla(self, size, changes=None, messages=None):
        self.commits = history(self.upstream, size, changes, messages)
        return self.commits

    def pull(self, base_files, head_files):
        """The options for a consumer's pin update."""
        consumer = History(self.consumer)
        base, head = consumer.commit("Base", base_files), consumer.commit("Update the pin", head_files)
        return {"consumer": str(self.consumer), "base": base, "head": head, "good": None, "bad": None}

    def run(self, mode="culprit", *, log=None, repo=None, limits=None, more=None, resume=False, **options):
        if mode == "culprit":
            options = {"good": self.commits[0], "bad": self.commits[-1]} | options
        if log:
            options["log"] = self.folder / "failure.log"
            options["log"].write_text(log)
        if repo is None and "test" not in options:
            options.setdefault("build", FIRST_ERROR)
        config = self.folder / "config.toml"
        tables = {"repos": {"acme/plugin": repo}} if repo else {}
        config.write_text(to_toml(tables | {"limits": {"backoff_seconds": 0} | (limits or {})}))
        question = RunOptions(upstream=str(self.upstream), config=config, **options)
        request, settings = question.request(mode, **more or {})
        how = {"jobs": question.jobs, "resume": resume, "fetch_token": None, "show": self.watch}
        return Answer(run_locally(request, settings, self.folder / "state", **how))


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
