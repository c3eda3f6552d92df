import gzip
import re
from functools import cache

import pytest

from tests.diagnosis.logs import LOGS, log
from workers.config.errors import UserError
from workers.diagnosis import diagnose_text, read_target, shows


@cache
def plain(name, lead=""):
    """How the log reads as its tool printed it, which each form of it is compared with."""
    return diagnose_text(lead + log(name))


def each_line(template):
    return lambda text: "".join(template.format(line) + "\n" for line in text.splitlines()).encode()


def on_another_machine(text):
    text = text.replace("/home/ci/src", "/root/.cache/bazel/_bazel_root/0e997ddc2bf61ebd/external/xla")
    return re.sub(r"(?<=[:( ])\d\d+(?=[:)\]])|4141", lambda number: str(int(number[0]) + 107), text).encode()


JOB_END = "##[error]Process completed with exit code 1.\nPost job cleanup.\nbye"
FORMS = {
    "actions": lambda text: b"\xef\xbb\xbf" + each_line("2025-03-09T01:01:48.0401234Z {}")(text + JOB_END),
    "gh": each_line("build\tRun the build\t2025-03-09T01:01:48.0401234Z {}"),
    "cloud build": each_line('Step #2 - "build":       {}'),
    "jenkins and buildkit": each_line("[2025-03-09T01:01:48.040Z] #10 1431.9 {}"),
    "logging": each_line("2025-09-03 23:33:24,197 - INFO - {}"),
    "gitlab": each_line("2025-01-01T00:00:00.123456Z 01O {}"),
    "buildkite": each_line("\x1b_bk;t=1700000000000\x07{}"),
    "github's page": each_line("Wed, 01 Jan 2025 00:00:00 GMT {}"),
    "ts": each_line("Jan 01 00:00:00 {}"),
    "kubernetes": each_line("2025-01-01T00:00:00.123456789Z stdout F {}"),
    "mpirun": each_line("[1,0]<stdout>:{}"),
    "pip": each_line("      {}"),
    "quotation": each_line("> {}"),
    "colour": lambda text: re.sub(r"(?i)(error|fail\w*)", "\x1b[1;31m\x1b[K\\1\x1b[0m", text).encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "straight quotes": lambda text: re.sub("[\u2018\u2019]", "'", text).encode(),
    "curly quotes": lambda text: re.sub(r"'([^'\n]*)'", "\u2018\\1\u2019", text).encode(),
    "cp1252": lambda text: text.encode("cp1252"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "markdown": lambda text: f"It broke, as you see:\n\n```console\n{text}```\nIs that a known bug?".encode(),
    "another machine": on_another_machine,
}  # fmt: skip


@pytest.mark.parametrize("name", LOGS)
def test_finds_the_one_failure_and_its_kind(name):
    kind, words, text = LOGS[name]
    diagnosis = diagnose_text(text)
    [failure] = diagnosis.failures
    assert (failure.kind, diagnosis.infrastructure) == (kind, kind in ("infra", "fetch"))
    assert words in failure.error
    assert words in text.splitlines()[failure.line - 1]


@pytest.mark.parametrize("form", FORMS)
def test_signatures_hold_in_every_form_of_a_log(form, tmp_path):
    formed = {}
    for name in LOGS:
        (tmp_path / "log").write_bytes(FORMS[form](log(name)))
        formed[name] = [failure.signature for failure in read_target(tmp_path / "log").failures]
    assert formed == {name: [plain(name).key.signature] for name in LOGS}


PREFIXES = [
    "jax> ", "python3.12-jaxlib> ", "{n}: ", "[rank{n}]: ", "[1,{n}]<stderr>:", "[default{n}]:", "{n}>", "web_{n}  | ",
    "(Worker pid=41{n}) ", "[pod/ci-7d9f{n}/main] ", "node-a{n}: ", " │ │ ", "remote: ", "#1{n} 14.{n} ", "[INFO] ",
    "Dec 26 09:00:0{n} host ci[41]: ", "2025-03-09T01:01:48.040123Z 0{n}O ", "[   1{n}.345] ", "nightly\t",
    "[2025-03-09, 01:01:4{n} UTC] {{subprocess.py:93}} INFO - ", "       > ", "[build] [stderr] ",
]  # fmt: skip


def prefixed(prefix, text):
    return "".join(prefix.format(n=n % 4) + line + "\n" for n, line in enumerate(text.splitlines()))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_is_found_by_being_common(prefix):
    def read(diagnosis):
        return [(f.signature, f.error, f.files) for f in diagnosis.failures]

    lead = "Starting the job\nCloning the source\n"
    formed = {name: read(diagnose_text(prefixed(prefix, lead + log(name)))) for name in LOGS}
    assert formed == {name: read(plain(name, lead)) for name in LOGS}


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_on_a_short_log_or_on_part_of_one_does_not_hide_the_failure(prefix):
    for before in ("", "Starting the job\n"):
        keys = {name: diagnose_text(before + prefixed(prefix, log(name))).key for name in LOGS}
        assert [name for name in LOGS if not shows(plain(name).key, keys[name])] == []


@pytest.mark.parametrize(
    "line",
    [
        "FAILED a.py::test_{0} - KeyError: '{0}'",
        "ring.cc:1:1: error: unknown type name '{0}'",
        "ld.lld: error: undefined symbol: {0}",
        "ERROR: /src/BUILD:1:1: no such target '//:{0}'",
        "F0412 10:01:02.123456 4141 ring.cc:88] no {0} here",
        "[  FAILED  ] Ring.{0}",
        "error: the {0} is square",
    ],
)
def test_what_a_tool_puts_before_each_of_its_lines_is_no_prefix(line):
    lines = [line.format(name) for name in ("ring", "wheel", "axle")]
    assert [failure.error for failure in diagnose_text("\n".join(lines)).failures] == lines


def test_no_failure_shows_another():
    keys = {name: diagnose_text(log(name)).key for name in LOGS}
    assert [(a, b) for a in keys for b in keys if a != b and shows(keys[a], keys[b])] == []


def test_a_gzip_file_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(log("gcc").encode())[:-6])
    with pytest.raises(UserError, match="damaged gzip"):
        read_target(tmp_path / "log.gz")


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("target", "targets", ("@toolkit//cuda:rings", "//xla/gpu:ring")),
        ("gcc", "files", ("xla/gpu/ring.h:25", "xla/gpu/ring.cc:16")),
        ("gcc", "symbols", ("RingSize",)),
        ("nvcc", "files", ("external/absl/absl/meta/traits.h:169", "xla/gpu/ring.h:88", "xla/gpu/ring_kernel.cu.cc")),
        ("lld", "symbols", ("Spin", "Ring")),
        ("lld", "files", ("wheel.cc",)),
        ("gtest", "test", "RingTest.Spins"),
        ("absltest", "test", "DotTest.test_bf16"),
        ("check", "symbols", ("Validate", "Shape")),
        ("sanitizer", "files", ("xla/gpu/ring.cc:12",)),
    ],
)
def test_names_what_the_error_names(name, field, expected):
    assert getattr(diagnose_text(log(name)).key, field) == expected
