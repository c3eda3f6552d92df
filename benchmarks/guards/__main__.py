"""Remove each guard in a copy of the project, and see its test fail.

Usage: python -m benchmarks.guards [--jobs 3] [PART_OF_A_NAME ...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import psutil

from benchmarks.chaos_audit import containers_of, processes_of
from benchmarks.guards.catalogue import ROOT, Guard, read_guards
from workers.leftovers import end_processes, tag_process
from workers.system.docker_engine import engine
from workers.system.folders import remove_tree
from workers.system.processes import GuardedProcess

_TEST_SECONDS = 400
_ALL_TESTS_SECONDS = 1800
_PASSED = "the test passed"
# An edit that only broke the program would show nothing about its guard.
_BROKEN_EDIT = ("NameError", "SyntaxError", "ImportError", "UnboundLocalError", "collection failure")


def try_without(guard: Guard) -> tuple[bool, str]:
    """Whether the test failed, and with what words."""
    return _in_a_copy(guard.files_without_it(ROOT), [f"tests/{guard.test}"])


def require_passing(guards: list[Guard], jobs: int) -> None:
    """A test that fails anyway would pass for one that noticed."""
    tests = sorted({f"tests/{guard.test}" for guard in guards})
    _, words = _in_a_copy({}, ["-n", str(jobs), "--dist", "loadfile", *tests], _ALL_TESTS_SECONDS)
    if words != _PASSED:
        sys.exit(f"With every guard in place, the tests do not pass ({words}); see `make test`.")


def _in_a_copy(changed: dict[str, str], arguments: list[str], seconds: float = 2 * _TEST_SECONDS) -> tuple[bool, str]:
    folder = Path(tempfile.mkdtemp(prefix="guard-"))
    try:
        copy = shutil.copytree(ROOT, folder / "project", ignore=shutil.ignore_patterns(".*", "__pycache__"))
        for file, text in changed.items():
            (copy / file).write_text(text)
        return _outcome(_run_pytest(arguments, copy, folder, seconds))
    finally:
        _clean_up(folder)


def _run_pytest(arguments: list[str], project: Path, folder: Path, seconds: float) -> Path:
    report = folder / "report.xml"
    options = ["--exitfirst", f"--timeout={_TEST_SECONDS}", f"--basetemp={folder}/t", f"--junitxml={report}"]
    process = GuardedProcess(
        [sys.executable, "-m", "pytest", *options, *arguments],
        before_start=partial(tag_process, folder),
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(project)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    process.end()
    return report


def _outcome(report: Path) -> tuple[bool, str]:
    if not report.exists():
        return False, "pytest did not finish"
    cases = ElementTree.parse(report).findall(".//testcase")
    problems = [found for case in cases for found in case if found.tag in ("failure", "error")]
    if not problems:
        return False, "no test ran" if all(case.find("skipped") is not None for case in cases) else _PASSED
    message = problems[0].get("message", "")
    return not any(error in message for error in _BROKEN_EDIT), " ".join(message.split())[:150]


def _clean_up(folder: Path) -> None:
    """Without a guard, a test may leave behind just what that guard is there to remove."""
    end_processes(folder)
    for process in processes_of(folder):
        with suppress(psutil.Error):
            process.kill()
    for container in containers_of({slots.parent.resolve() for slots in folder.glob("t/*/*/slots")}):
        with engine() as client:
            client.api.remove_container(container, force=True, v=True)
    remove_tree(folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the guards whose names hold one of these")
    parser.add_argument("--jobs", type=int, default=3)
    options = parser.parse_args()
    guards = [guard for guard in read_guards() if any(part in guard.name for part in options.names or [""])]
    if not guards:
        parser.error("no guard has such a name; see benchmarks/guards/*.toml")
    require_passing(guards, options.jobs)
    missed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for guard, (noticed, words) in zip(guards, pool.map(try_without, guards), strict=True):
            missed += not noticed
            print(f"{'noticed' if noticed else 'MISSED '}  {guard.name}: {words}", flush=True)
    print(f"{len(guards) - missed} of {len(guards)} removals made their test fail")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
