"""Runs the presets' commands on this machine as the local executor does, with real Bazel or a stand-in."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass

from tests.bazel.workspaces import write_files
from workers.presets import build_command
from workers.run.bazel import Assessment, assess

# Leaves what the driver looks for after a real analysis: its events, the count of targets, and the link to XLA.
STAND_IN = """\
[ "$1" != --version ] || exec echo bazel 7.7.0
for word; do
    case $word in --build_event_json_file=*) events=${word#*=} && : >"$events" ;; esac
done
case $* in *--nobuild*) echo "INFO: Found $(echo "$*" | sed 's/.* -- //' | wc -w) targets..." ;; esac
mkdir -p "$XLA_BISECT_OUT/bazel/external" && ln -sfn "$XLA_DIR" "$XLA_BISECT_OUT/bazel/external/xla"
"""


@dataclass
class Build:
    exit_code: int
    output: str
    assessment: Assessment
    markers: set[str]
    calls: list[list[str]]
    """The arguments of each call of Bazel."""

    @property
    def targets(self):
        analysis = next(call for call in self.calls if "--nobuild" in call)
        return analysis[analysis.index("--") + 1 :]

    @property
    def commands(self):
        return [next((word for word in call if not word.startswith("-")), call[0]) for call in self.calls]


class Slot:
    def __init__(self, folder, bazel):
        self.xla, self.consumer, self.dependency = folder / "xla", folder / "consumer", folder / "dependency"
        self.out, self.cache, self.report, self.bin = (folder / name for name in ("out", "cache", "report", "bin"))
        self._calls = folder / "calls"
        self.out.mkdir()
        self.set_bazel(bazel)
        # Not through a version manager's wrapper, which takes longer than the whole driver.
        (self.bin / "python3").symlink_to(os.path.realpath(sys.executable))
        self.env = os.environ | {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "XLA_DIR": str(self.xla),
            "DEPENDENCY_DIR": str(self.dependency),
            "XLA_BISECT_OUT": str(self.out),
            "XLA_BISECT_CACHE": str(self.cache),
            "XLA_BISECT_REPORT": str(self.report),
        }

    def set_bazel(self, script):
        """`script` answers each call of Bazel, once the call is recorded."""
        self.add_program("bazel", f'echo "$@" >>{self._calls}\n{script}')

    def options(self):
        """Those of the last build that come from the project or the config."""
        lines = map(shlex.split, (self.out / "bazelrc").read_text().splitlines())
        drivers = re.compile("--(disk_cache|repository_cache|color|curses|build_event_|remote_upload|override_)")
        return [option for section, option in lines if section == "build" and not drivers.match(option)]

    def add_program(self, name, script):
        (write_files(self.bin, {name: f"#!/bin/sh\n{script}\n"}) / name).chmod(0o755)

    def check_out(self, xla, consumer=None):
        """Leaves only these files, and no memory of earlier commits. Unchanged files stay, as they do under git."""
        shutil.rmtree(self.cache / "accepted", ignore_errors=True)
        for folder, files in ((self.xla, xla), (self.consumer, consumer or {}), (self.dependency, {})):
            folder.mkdir(exist_ok=True)
            for parent, _, names in os.walk(folder):
                for path in (folder / parent / name for name in names):
                    if str(path.relative_to(folder)) not in files:
                        path.unlink()
            write_files(folder, files)

    def forget_outputs(self):
        """Also makes a server that lives on forget what it loaded, as the new one of a real trial has."""
        self.run("bazel --bazelrc=$XLA_BISECT_OUT/bazelrc clean" if (self.out / "bazelrc").exists() else "true")
        shutil.rmtree(self.cache / "disk", ignore_errors=True)

    def run(self, command, **variables):
        folder = self.consumer if any(self.consumer.glob("[A-Z.]*")) else self.xla
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["/bin/sh", "-c", command], cwd=folder, env=self.env | variables, **options)
        print(done.stdout)
        return done

    def build(self, variables=None, preset="xla", **settings):
        shutil.rmtree(self.report, ignore_errors=True)
        self.report.mkdir()
        self._calls.write_text("")
        done = self.run(build_command(preset, **settings), **variables or {})
        markers = {name for name in ("analysing", "analysed", "remembered", "widened") if (self.report / name).exists()}
        return Build(done.returncode, done.stdout, assess(self.report, done.returncode), markers, self.calls())

    def calls(self):
        return [line.split() for line in self._calls.read_text().splitlines()]
