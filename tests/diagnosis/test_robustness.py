import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.diagnosis.logs import LOGS, log
from workers.diagnosis import Diagnosis, diagnose, diagnose_text, shows
from workers.diagnosis.reading import BLOCK

seeded = settings(derandomize=True, deadline=None, max_examples=80, database=None)
LINES = sorted({line for name in LOGS for line in log(name).splitlines()})
PROGRESS = "[1,204 / 9,000] Compiling xla/service/ring.cc; 3s local\n"
fragments = st.builds(lambda line, a, b: line[a:][:b], st.sampled_from(LINES), st.integers(0, 40), st.integers(1, 300))
jumbles = st.lists(st.sampled_from(LINES) | fragments | st.text(max_size=20), max_size=25).map("\n".join)


@seeded
@given(st.binary(max_size=200), st.sampled_from([b"", b"\x1f\x8b\x08", b"\xff\xfe", b"\xfe\xff", b"error: "]))
def test_any_bytes_give_a_diagnosis(data, start):
    assert diagnose(io.BytesIO(start + data)).key.signature


@seeded
@given(jumbles, st.sampled_from([None, 1, 124, 137, 139]))
@pytest.mark.slow
def test_any_log_shows_its_own_failure_and_can_be_stored(text, exit_code):
    diagnosis = diagnose_text(text, exit_code=exit_code)
    again = diagnose_text(text, watch=diagnosis.failures, exit_code=exit_code)
    assert shows(again.key, diagnosis.key)
    assert Diagnosis.model_validate_json(diagnosis.model_dump_json()) == diagnosis


@settings(seeded, max_examples=25)
@given(st.permutations(["target", "gcc", "nvcc", "lld", "gtest", "absltest", "check", "patch"]))
def test_every_failure_is_found_in_any_order(names):
    found = diagnose_text("".join(map(log, names))).failures
    assert [failure.signature for failure in found] == [diagnose_text(log(name)).key.signature for name in names]


@settings(seeded, max_examples=15)
@given(st.integers(0, 600), st.sampled_from(["gcc", "absltest", "script"]))
def test_the_edge_of_a_block_changes_nothing(offset, name):
    lines = (BLOCK - offset) // len(PROGRESS)
    key, alone = diagnose_text(PROGRESS * lines + log(name)).key, diagnose_text(log(name)).key
    assert (key.signature, key.files, key.line) == (alone.signature, alone.files, alone.line + lines)


def test_memory_does_not_grow_with_an_endless_line():
    stream = io.BytesIO(b"." * 30_000_000 + b" " + log("lld").encode())
    tracemalloc.start()
    key = diagnose(stream).key
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert key.signature == "undefined symbol xla::Ring::Spin"
    assert peak < 10_000_000
