import gzip
import random

import pytest

from tests.diagnosis.logs import log
from tests.support.cli import json_of, refusal, xla_bisect


def test_json_of_a_compressed_log(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(log("lld").encode()))
    result = json_of("diagnose", tmp_path / "log.gz")
    assert (result["kind"], result["infrastructure"]) == ("link", False)
    assert result["error"] == "ld.lld: error: undefined symbol: xla::Ring::Spin(int)"
    assert result["signature"] == "undefined symbol xla::Ring::Spin"


def test_text_from_standard_input():
    done = xla_bisect("diagnose", "-", stdin=log("memory"))
    assert done.returncode == 0
    assert "no commit is to blame" in done.stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "Cannot read"), (b" \r\n", "empty"), (random.Random(1).randbytes(5000), "not text")],
    ids=["missing", "empty", "binary"],
)
def test_refuses_what_is_no_log(tmp_path, content, cause):
    if content:
        (tmp_path / "log").write_bytes(content)
    assert cause in refusal("diagnose", tmp_path / "log")
