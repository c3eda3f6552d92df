import json

import pytest

from tests.pins.samples import XLA, A, B, C, archive, consumer, override, with_entry
from workers.config.settings import PinRule
from workers.pins import NoPinError, PinCopy, find_pin

URL = f"{XLA}/archive/"


@pytest.mark.parametrize(
    "text",
    [
        archive(),
        f"h = '{A}'  # May\nhttp_archive(name = 'xla', urls = ['{URL}' + h + '.tar.gz'])",
        f'H = "{A}"\nhttp_archive(name = "xla", url = "{URL}%s.zip" % H)',
        f'def repo():\n    maybe(fetch, name = "xla", urls = tf_mirror_urls("{URL}{{}}.zip".format(H)))\nH = "{A}"',
        f'def repo(commit = ""):\n    fetch(name = "xla", url = "{URL}{{c}}.zip".format(c = commit or "{A}"))',
        f'H = "{A}"\nhttp_archive(name = "xla", url = "{URL}{{}}.zip".format(H[:7]))',
        f'git_repository(name = "xla", remote = "git@github.com:openxla/xla.git", commit = "{A.upper()}")',
        f'http_archive(name = "xla", url = "https://api.github.com/repos/openxla/xla/tarball/{A}")',
        archive(url="https://mirror.example/github.com/openxla/xla"),
        archive(name="compiler"),
        "\ufeff" + archive().replace(", ", ",\r\n"),
    ],
)
def test_reads_a_rule_however_it_is_spelt(pin_of, text):
    pin = pin_of({"WORKSPACE": text})
    assert (pin.commit, pin.file, pin.url, pin.disagreeing) == (A, "WORKSPACE", XLA, ())


def test_ignores_comments_strings_and_other_archives(pin_of):
    decoys = archive(B, name="pybind11", url="https://github.com/pybind/pybind11") + "# " + archive(C)
    decoys += f"'''\n{archive(C)}'''\n" + archive(B, url="https://github.com/pytorch/xla")
    pin = pin_of({"WORKSPACE": decoys + archive(A, 'patches = [\n# "//:unclosed.patch\n]')})
    assert (pin.commit, pin.patches, pin.disagreeing) == (A, (), ())


def test_names_the_loaded_file_that_holds_the_hash(pin_of):
    rule = f'load(":rev.bzl", h = "H", "SUM")\nfetch(name = "xla", url = "{URL}" + h + ".zip", patch_file = ["//p:a"])'
    pin = pin_of({"sub/WORKSPACE": "", "sub/x/repo.bzl": rule, "sub/x/rev.bzl": f'H = "{A}"\nSUM = ""'})
    assert (pin.commit, pin.file, pin.patches) == (A, "sub/x/rev.bzl", ("sub/p/a",))


def test_reports_a_fork_and_a_tag(pin_of):
    pin = pin_of({"WORKSPACE": 'git_repository(name="xla", remote="https://me:pw@github.com/ROCm/xla.git", tag="v1")'})
    assert (pin.commit, pin.url) == ("v1", "https://github.com/ROCm/xla")


def test_reads_an_archive_that_no_forge_serves(pin_of):
    pin = pin_of({"WORKSPACE": f'http_archive(name = "xla", urls = ["file:///cache/xla-{A}.tar.gz"])'})
    assert (pin.commit, pin.url) == (A, None)


@pytest.mark.parametrize(
    ("settings", "winner", "loser"),
    [
        ({}, ("MODULE.bazel", B), ("WORKSPACE", A)),
        ({".bazelrc": "common --noenable_bzlmod\ncommon:m --enable_bzlmod"}, ("WORKSPACE", A), ("MODULE.bazel", B)),
        ({".bazelrc": "build --enable_bzlmod=false"}, ("WORKSPACE", A), ("MODULE.bazel", B)),
        ({".bazelversion": "6.5.0"}, ("WORKSPACE", A), ("MODULE.bazel", B)),
    ],
)
def test_the_copy_that_bazel_reads_wins_and_the_other_is_reported(pin_of, settings, winner, loser):
    pin = pin_of({"WORKSPACE": archive(A), "MODULE.bazel": override(B), **settings})
    assert (pin.file, pin.commit) == winner
    assert pin.disagreeing == (PinCopy(file=loser[0], commit=loser[1]),)
    assert set(pin.files) == {"WORKSPACE", "MODULE.bazel"}


def test_reports_a_rule_that_disagrees_with_itself(pin_of):
    pin = pin_of({"WORKSPACE": archive(A, f'strip_prefix = "xla-{B}"')})
    assert (pin.commit, pin.disagreeing) == (A, (PinCopy(file="WORKSPACE", commit=B),))


def test_an_example_does_not_outrank_the_project(pin_of):
    assert pin_of({"examples/WORKSPACE": archive(B), "src/native/Makefile": f"XLA_REV = {A}"}).commit == A


def test_a_rule_outranks_a_loose_variable(pin_of):
    assert pin_of({"src/c/WORKSPACE": archive(A), "Makefile": f"XLA_REV = {B}"}).commit == A


def test_follows_a_version_into_the_consumers_registry(pin_of):
    def source(commit):
        return json.dumps({"url": f"{URL}{commit}.tar.gz", "patch_strip": 1, "patches": {"2.patch": "", "1.patch": ""}})

    registry = {"r/modules/xla/1/source.json": source(B), "r/modules/xla/2/source.json": source(A)}
    pin = pin_of({"MODULE.bazel": 'bazel_dep(name = "xla", version = "2")', **registry})
    assert (pin.commit, pin.file, pin.patch_args) == (A, "r/modules/xla/2/source.json", ("-p1",))
    assert pin.patches == ("r/modules/xla/2/patches/2.patch", "r/modules/xla/2/patches/1.patch")


def test_takes_the_short_hash_of_a_version_from_another_registry(pin_of):
    assert pin_of({"MODULE.bazel": 'bazel_dep(name = "xla", version = "20250101.0-abc1234")'}).commit == "abc1234"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("Makefile", f"# OPENXLA_GIT_REV ?= {C}\nOPENXLA_GIT_REV ?= {A} # new\nOPENXLA_GIT_REV ?= {B}\n"),
        ("deps.mk", f"XLA_COMMIT := {B}\nXLA_COMMIT := \\\n  {A}\nXLA_VERSION = 20250101\n"),
        ("ci/commits.env", f'ROCM_XLA_COMMIT={B}\r\nexport XLA_COMMIT="{A}"\r\nENZYMEXLA_COMMIT={C}\r\n'),
        (".env", f"XLA_COMMIT=${{XLA_COMMIT:-{A}}}"),
        ("bazel/xla_revision.bzl", f'XLA_COMMIT = "{A}"\nXLA_SHA256 = "{"f" * 64}"'),
        (".github/workflows/b.yml", f"env:\n  XLA_COMMIT: ${{{{ inputs.c || '{A}' }}}}\n  from: openxla/xla\n"),
    ],
)
def test_reads_a_plain_variable(pin_of, file, text):
    pin = pin_of({file: text})
    assert (pin.commit, pin.file, pin.disagreeing) == (A, file, ())


def test_reads_a_submodule_by_its_address(tmp_path):
    modules = '[submodule "c"]\npath = compiler\nurl = ../x/../xla.git\n[submodule "t"]\npath = xla\nurl = %s\n'
    repository, commit = consumer(tmp_path, {".gitmodules": modules % "https://github.com/pytorch/xla.git"})
    commit = with_entry(repository, with_entry(repository, commit, "160000", B, "xla"), "160000", A, "compiler")
    pin = find_pin(repository, commit)
    assert (pin.commit, pin.file, pin.disagreeing) == (A, "compiler", ())


def test_a_configured_pattern_reads_any_file_and_prefers_code_to_comments(pin_of):
    pin = pin_of({"deps.txt": f"# compiler {B}\ncompiler {A}\n"}, PinRule(file="./deps.txt", pattern=r"compiler (\w+)"))
    assert (pin.commit, pin.file, pin.files) == (A, "deps.txt", ("deps.txt",))


def test_a_configured_pattern_chooses_among_copies_and_keeps_the_rules_patches(pin_of):
    files = {"WORKSPACE": archive(A, 'patches = ["//:a.diff"]'), "MODULE.bazel": override(B)}
    pin = pin_of(files, PinRule(file="WORKSPACE", pattern=r"e/(\w+)"))
    assert (pin.commit, pin.patches, pin.url) == (A, ("a.diff",), XLA)
    assert pin.disagreeing == (PinCopy(file="MODULE.bazel", commit=B),)


@pytest.mark.parametrize(("file", "advice"), [("gone", "`pin.file`"), ("deps.txt", "`pin.pattern`")])
def test_a_configured_rule_that_finds_nothing_names_the_key(pin_of, file, advice):
    with pytest.raises(NoPinError, match=advice):
        pin_of({"deps.txt": "xla --upload-pack=x"}, PinRule(file=file, pattern=r"xla (\S+)"))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"README": "xla", "run.sh": f"XLA_COMMIT={A}\ngit clone pytorch/xla"}, "looked in WORKSPACE.*set `pin.file`"),
        ({".github/workflows/b.yml": f"XLA_COMMIT: {A}\nfrom: pytorch/xla"}, "set `pin.file`"),
        ({"workspace.bzl": f'JAX_COMMIT = "{A}"'}, "workspace.bzl pins JAX, in which none was found"),
        ({"deps/WORKSPACE": f'ENZYMEXLA_COMMIT = "{A}"'}, "pins Enzyme-JAX"),
        ({"WORKSPACE": archive()[:-2]}, "WORKSPACE is not valid Starlark"),
        ({"WORKSPACE": archive("refs/heads/main")}, "names no fixed commit"),
        ({"workspace2.bzl": "", "xla/service/BUILD": ""}, "this is XLA itself"),
    ],
)
def test_says_why_there_is_no_pin(pin_of, files, words):
    with pytest.raises(NoPinError, match=words):
        pin_of(files)
