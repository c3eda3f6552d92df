import random

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from benchmarks.fuzz_pins import Memory, case
from tests.pins.samples import XLA, A, B, archive
from workers.config.errors import UserError
from workers.pins import NoPinError
from workers.pins.find import pin_in

MIB = 1 << 20
seeded = settings(max_examples=100, deadline=None, database=None)
hashes = st.text("0123456789abcdef", min_size=40, max_size=40)
comments = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=40)


def test_nothing_in_a_file_is_executed(pin_of, tmp_path):
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    makefile = f"XLA_REV := $(shell touch {tmp_path}/ran)"
    assert pin_of({"WORKSPACE": f"{call}\nx = {call}\n" + archive(), "Makefile": makefile}).commit == A
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("commit", ["--upload-pack=x", "a b", "HEAD~1", "v1..v2", "$(x)", "v^{tree}", "main"])
def test_a_pin_is_never_an_option_or_an_expression(commit):
    with pytest.raises(NoPinError):
        pin_in(Memory({"WORKSPACE": f'git_repository(name = "xla", remote = "{XLA}", commit = "{commit}")'}))


@pytest.mark.parametrize("remote", ["ext::sh -c x", "--upload-pack=x", "../xla"])
def test_an_odd_remote_is_not_passed_on(remote):
    assert pin_in(Memory({"WORKSPACE": f'git_repository(name="xla", remote="{remote}", commit="{A}")'})).url is None


def test_a_pin_file_past_the_limit_is_refused(pin_of):
    with pytest.raises(UserError, match=r"WORKSPACE .* larger than the limit of 1 MiB"):
        pin_of({"WORKSPACE": archive() + "#" * MIB})


def test_a_huge_unrelated_file_is_passed_over(pin_of):
    assert pin_of({"WORKSPACE": archive(), "crates/defs.bzl": "#" * (MIB + 1)}).commit == A


def test_many_large_files_are_refused():
    with pytest.raises(UserError, match="limit of 8 MiB"):
        pin_in(Memory({f"{number}.bzl": "#xla" * 250_000 for number in range(9)}))


def test_too_much_to_read_is_refused_before_it_is_read(pin_of, monkeypatch):
    monkeypatch.setattr("workers.git.snapshot.TOTAL_BYTES", 100)
    with pytest.raises(UserError, match="files to read"):
        pin_of({"WORKSPACE": archive() + "#" * 100})


def test_many_pins_are_refused():
    with pytest.raises(UserError, match="more than 32 XLA pins"):
        pin_in(Memory({"WORKSPACE": archive() * 33}))


@pytest.mark.parametrize("doubling", ["a = a + a", 'a = "{0}{0}".format(a)', 'a = "%s%s" % (a, a)', "b += b"])
def test_a_value_that_keeps_doubling_is_refused(doubling):
    with pytest.raises(UserError, match="compute too much"):
        pin_in(Memory({"WORKSPACE": 'a = "xla"\nb = [a]\n' + f"{doubling}\n" * 26}))


@pytest.mark.parametrize(
    "text",
    ['load(":xla.bzl", "a")\nb = a', "a = " + "[" * 5000, "a = 'x'" + " + 'x'" * 2000, "\0"],
    ids=["cycle", "nesting", "chain", "null"],
)
def test_a_file_that_cannot_be_read_does_not_hide_the_pin(text):
    pin = pin_in(Memory({"WORKSPACE": archive(), "xla.bzl": "# xla\n" + text}))
    assert pin.commit == A
    assert "xla.bzl is not valid" in pin.notes[0]


@seed(1)
@seeded
@given(hashes, st.integers(0, 40), st.sampled_from("'\""), comments, st.sampled_from(["\n", "\r\n"]))
def test_the_hash_is_found_whatever_surrounds_it(commit, cut, quote, comment, newline):
    lines = [
        f"# {comment} {archive(B).strip()}",
        f'first, note = "{B}", ""',
        f'start = "{commit[:cut]}"  # {comment}',
        f'http_archive(name = "xla", url = "{XLA}/archive/" + start + "{commit[cut:]}.zip")',
    ]
    assert pin_in(Memory({"WORKSPACE": newline.join(lines).replace('"', quote)})).commit == commit


@seed(2)
@seeded
@given(st.integers(), st.text())
def test_damaged_files_give_a_usable_pin_or_a_refusal(number, noise):
    files = case(random.Random(number)) | {"xla.env": noise}
    try:
        pin = pin_in(Memory(files))
    except UserError as error:
        assert str(error).endswith(".")
    else:
        assert pin.commit[0].isalnum() and pin.file in files and pin.model_dump_json()
