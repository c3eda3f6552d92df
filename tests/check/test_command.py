"""`xla-bisect check`, as a user runs it."""

import json

import pytest

from tests.support.cli import refusal, xla_bisect


@pytest.fixture
def made(update):
    steps = [{"xla/a.h": "int a();\n"}, {}, {"xla/a.h": None, "xla/b/a.h": "int a();\n"}]
    made = update(steps, {"use.cc": '\n#include "xla/a.h"\n'})
    made.command = ["check", "--consumer", made.consumer.path, "--upstream", made.xla.path]
    return made


@pytest.mark.slow
def test_text_json_patch_and_exit_codes(made, tmp_path):
    text = xla_bisect(*made.command)
    assert text.returncode == 1
    assert "xla/a.h moved to xla/b/a.h\n      in use.cc:2" in text.stdout and made.commits[1] in text.stdout
    assert xla_bisect(*made.command, "--to", made.commits[1]).returncode == 0

    patch = xla_bisect(*made.command, "--patch").stdout
    assert patch.startswith("diff --git") and patch.endswith('+#include "xla/b/a.h"\n')

    made.pin(2)
    urls = ["--consumer", made.consumer.path.as_uri(), "--upstream", made.xla.path.as_uri(), "--state", tmp_path / "s"]
    data = json.loads(xla_bisect("check", *urls, "--base", made.base, "--json").stdout)
    expected = {"kind": "header", "name": "xla/a.h", "file": "use.cc", "line": 2, "commit": made.commits[2]}
    [finding] = data["findings"]
    assert finding.items() >= (expected | {"replacement": "xla/b/a.h", "certain": True}).items()
    assert data["newest_clean"] == made.commits[1]


def test_bad_input(made):
    assert "give only one" in refusal(*made.command, "--base", "HEAD", "--to", "HEAD")
    assert "The new pin 'nope' is not a commit" in refusal(*made.command, "--to", "nope")
    assert "adds nothing to the base" in refusal(*made.command, "--base", "HEAD")
    assert "--upstream" in refusal("check", "--consumer", made.consumer.path, "--upstream", made.consumer.path)
