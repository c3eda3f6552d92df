"""What one trial keeps of `$XLA_BISECT_KEEP`."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile

import pytest

from workers.config.variables import read_secret
from workers.run.kept_files import MOST_DEPTH, MOST_FILES, Packing
from workers.trial import KeptFiles, Recipe

KEEP = 'cd "$XLA_BISECT_KEEP"; '
SECRET = b"planted-cache/password"


def contents(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.slow)])
def where(request):
    return {"image": request.getfixturevalue("shell_image"), "network": False} if request.param == "docker" else {}


@pytest.fixture
def secret(monkeypatch):
    monkeypatch.setattr("workers.config.variables._trial_secret_values", [])
    monkeypatch.setattr("workers.config.variables._trial_secret_names", set())
    monkeypatch.setenv("CACHE_PASSWORD", SECRET.decode())
    read_secret("CACHE_PASSWORD")


@pytest.mark.slow
def test_the_build_and_a_failing_test_keep_files_and_a_rerun_starts_empty(trials, where):
    steps = {"build": KEEP + "echo b > built", "test": KEEP + "mkdir hlo; ls > hlo/seen; exit 1", "build_key": "one"}
    assert trials.run(**steps, **where).kept == KeptFiles(files=2)
    assert contents(trials.last.files) == {"built": b"b\n", "hlo/seen": b"built\nhlo\n"}
    assert not any(trials.slot.workspace.kept.iterdir())
    (trials.slot.workspace.kept / "of-a-killed-worker").touch()
    assert trials.run(**steps, **where).build is None
    assert contents(trials.last.files) == {"hlo/seen": b"hlo\n"}


@pytest.mark.slow
def test_a_build_that_runs_out_of_time_keeps_its_files(trials):
    assert trials.run(KEEP + "echo a > dump; sleep 600", build_seconds=2).trouble.kind == "limit"
    assert contents(trials.last.files) == {"dump": b"a\n"}


def test_files_beyond_the_cap_are_left_out_with_the_remedy(trials):
    build = KEEP + "for name in a b; do head -c 600 /dev/zero > $name; done; echo > c"
    assert trials.run(build, kept_bytes=1000).kept == KeptFiles(files=2, left_out=1)
    assert list(contents(trials.last.files)) == ["a", "c"]
    assert "[files left out: 1, such as b: they do not fit in `limits.kept_mb`; raise it" in trials.log


@pytest.mark.parametrize(("build", "cap"), [("true", 1000), (KEEP + "echo > a", 0)])
def test_with_no_files_or_no_cap_the_result_and_the_log_say_nothing(trials, build, cap):
    assert trials.run(build, kept_bytes=cap).kept == KeptFiles()
    assert trials.last.files == b"" and "[files" not in trials.log


def test_no_link_is_followed_no_pipe_is_opened_and_depth_is_bounded(trials, tmp_path, where):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").write_text("of the worker")
    deep = "d/" * MOST_DEPTH
    links = f"ln -s {outside} folder; ln -s {outside}/private file; mkfifo pipe"
    result = trials.run(KEEP + f"{links}; mkdir -p {deep}d; touch {deep}kept {deep}d/lost", **where)
    assert result.kept == KeptFiles(files=1, left_out=4) and list(contents(trials.last.files)) == [f"{deep}kept"]
    assert "left out: 3, such as file: links, pipes and devices" in trials.log


def test_a_link_in_the_folders_place_is_neither_read_nor_emptied(trials, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").touch()
    assert trials.run(f'rmdir "$XLA_BISECT_KEEP"; ln -s {outside} "$XLA_BISECT_KEEP"').kept == KeptFiles()
    assert (outside / "private").exists()


@pytest.mark.slow
def test_the_number_of_files_is_bounded(tmp_path):
    for number in range(MOST_FILES + 3):
        (tmp_path / str(number)).touch()
    assert Packing(tmp_path, Recipe()).counts == KeptFiles(files=MOST_FILES, left_out=3)


def test_any_name_can_be_unpacked_and_none_twice(tmp_path):
    for name in (b"a\nb", b"a\x1bb", b"..\\up", b"latin-\xe9", "é".encode()):
        (tmp_path / os.fsdecode(name)).touch()
    (tmp_path / "a_b").mkdir()
    (tmp_path / "a_b" / "inner").touch()
    packing = Packing(tmp_path, Recipe())
    assert set(contents(packing.archive)) == {"a_b", ".._up", "latin-_", "é"} and packing.counts.left_out == 2


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", content)
    return file.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("inner")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def nested(content):
    return gzip.compress(tarred(gzip.compress(content)))


def test_a_secret_is_masked_in_contents_and_names(tmp_path, secret):
    (folder := tmp_path / os.fsdecode(SECRET)).mkdir(parents=True)
    (folder / "profile").write_bytes(b"\0" + SECRET + b"\xff")
    (folder / "link").symlink_to("profile")
    packing, stars = Packing(tmp_path, Recipe()), "*" * len(SECRET)
    assert contents(packing.archive) == {f"{stars}/profile": b"\0" + stars.encode() + b"\xff"}
    assert f"such as {stars}/link" in packing.notes


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped, nested])
def test_a_compressed_file_is_left_out_only_if_it_holds_a_secret(tmp_path, secret, pack):
    (tmp_path / "clean").write_bytes(clean := pack(b"a trace " * 50))
    (tmp_path / "leaky").write_bytes(pack(b"a trace " * 50 + SECRET))
    packing = Packing(tmp_path, Recipe(secrets=("CACHE_PASSWORD",)))
    assert contents(packing.archive) == {"clean": clean} and "such as leaky: they are compressed" in packing.notes


@pytest.mark.parametrize(("secrets", "kept"), [((), 3), (("CACHE_PASSWORD",), 0)])
def test_a_file_that_cannot_be_searched_is_kept_only_where_the_trial_had_no_secret(tmp_path, secret, secrets, kept):
    (tmp_path / "cut-short").write_bytes(gzip.compress(os.urandom(1000))[:-20])
    (tmp_path / "huge").write_bytes(gzip.compress(bytes(1 << 20)))
    (tmp_path / "zstd").write_bytes(b"\x28\xb5\x2f\xfd...")
    assert Packing(tmp_path, Recipe(kept_bytes=10_000, secrets=secrets)).counts.files == kept


def test_a_kept_file_masks_whatever_the_log_masks(trials, monkeypatch):
    hidden = {"INDEX": "https://ci:not-a-password@example.com/simple", "DEPLOY": "ghp_" + "x" * 36}
    monkeypatch.setenv("XLA_BISECT_FETCH_TOKEN", "the-fetch-token")
    build = KEEP + 'echo "$INDEX $DEPLOY the-fetch-token" | tee plain; gzip -k plain'
    assert trials.output(build, variables=hidden) == ["https://***@example.com/simple *** ***"]
    masked = f"https://{'*' * 17}@example.com/simple {'*' * 40} {'*' * 15}\n"
    assert contents(trials.last.files) == {"plain": masked.encode()}


def test_binary_data_after_an_address_is_not_taken_for_a_password(trials):
    trials.output(KEEP + r"printf 'grpc://host:1234\022\010@' > profile")
    assert contents(trials.last.files) == {"profile": b"grpc://host:1234\x12\x08@"}
