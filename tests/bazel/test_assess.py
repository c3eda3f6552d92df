import json
import os

import pytest

from workers.run.bazel import Assessment, assess

METRICS = {
    "buildMetrics": {
        "actionSummary": {
            "runnerCount": [
                {"name": "total", "count": 40},
                {"name": "disk cache hit", "count": 20},
                {"name": "remote cache hit", "count": 8},
                {"name": "internal", "count": 5},
                {"name": "linux-sandbox", "count": 4},
                {"name": "local", "count": 3},
            ]
        }
    }
}


def write_events(folder, *events):
    (folder / "build.json").write_text("".join(json.dumps(event) + "\n" for event in events))


def failed(message, **detail):
    return {"finished": {"failureDetail": {"message": message, **detail}}}


def test_counts_only_actions_that_ran(tmp_path):
    write_events(tmp_path, METRICS)
    assert assess(tmp_path, 0) == Assessment(actions=7)


@pytest.mark.parametrize("exit_code", [8, 9, 32, 33, 34, 36, 37, 38, 39, 45, 137])
def test_exit_codes_that_say_nothing_about_the_commit(tmp_path, exit_code):
    assert assess(tmp_path, exit_code).trouble.kind == "infrastructure"


@pytest.mark.parametrize(
    "event",
    [
        failed("Compiling a.cc failed", spawn={"code": "NON_ZERO_EXIT", "spawnExitCode": 137}),
        {"progress": {"stderr": "gcc: fatal error: Killed signal terminated program cc1plus\n"}},
        {"aborted": {"description": "Error downloading [https://example.com/a.zip] to /a.zip: connect timed out"}},
    ],
)
def test_events_reveal_infrastructure_behind_exit_code_1(tmp_path, event):
    write_events(tmp_path, event)
    assert assess(tmp_path, 1).trouble.kind == "infrastructure"


@pytest.mark.parametrize(
    ("exit_code", "event"),
    [
        (1, failed("Compiling a.cc failed", spawn={"code": "NON_ZERO_EXIT", "spawnExitCode": 1})),
        (1, failed("no such target '//a:b'", packageLoading={"code": "TARGET_MISSING"})),
        (1, failed("Error downloading [https://example.com/a.zip] to /a.zip: Checksum was 12 but wanted 34")),
        (1, failed("Error downloading [https://example.com/a.zip] to /a.zip: GET returned 404 Not Found")),
        (1, {"progress": {"stderr": "WARNING: Error downloading from a mirror\nERROR: a.cc: failed\n"}}),
        (37, {"progress": {"stderr": "Error applying patch /xla/llvm.patch\n"}}),
    ],
)
def test_what_follows_from_the_commit_is_no_trouble(tmp_path, exit_code, event):
    write_events(tmp_path, event)
    assert assess(tmp_path, exit_code).trouble is None


def test_a_passing_build_is_never_trouble(tmp_path):
    (tmp_path / "problem").write_text("xla-ignored\n")
    assert assess(tmp_path, 0).trouble is None


def test_malformed_events_are_passed_over(tmp_path):
    junk = ["[" * 100_000, '{"finished": 3}', '{"buildMetrics": {"actionSummary": {"runnerCount": [{"count": -1}]}}}']
    (tmp_path / "build.json").write_bytes(b"\xff\0\n" + "\n".join([*junk, json.dumps(METRICS), '{"cut']).encode())
    assert assess(tmp_path, 1) == Assessment(actions=7)


def test_only_the_end_of_a_huge_file_is_read(tmp_path):
    with (tmp_path / "build.json").open("w") as events:
        events.write(json.dumps(failed("Error downloading")) + "\n")
        events.seek(1 << 36)
        events.write("\n" + json.dumps(METRICS))
    assert assess(tmp_path, 1) == Assessment(actions=7)


def test_links_are_not_followed(tmp_path):
    report, elsewhere = tmp_path / "report", tmp_path / "elsewhere"
    report.mkdir()
    elsewhere.mkdir()
    write_events(elsewhere, METRICS)
    (report / "build.json").symlink_to(elsewhere / "build.json")
    (tmp_path / "link").symlink_to(elsewhere)
    assert assess(report, 0) == assess(tmp_path / "link", 0) == Assessment()


def test_pipes_and_folders_are_not_opened(tmp_path):
    os.mkfifo(tmp_path / "build.json")
    (tmp_path / "problem").mkdir()
    assert assess(tmp_path, 1) == assess(tmp_path / "absent", 1) == Assessment()


def test_a_quoted_error_is_short_and_printable(tmp_path):
    (tmp_path / "analysis.log").write_text("INFO: Reading\nERROR: \x1b[2J" + "x" * 10_000 + " is not defined\n")
    reason = assess(tmp_path, 2).trouble.reason
    assert reason.isprintable()
    assert len(reason) < 300
    assert "is not defined" in reason
