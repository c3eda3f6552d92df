"""Fuzz the pin and patch readers, and check that their time grows with the input and no faster.

Usage: python -m benchmarks.fuzz_pins [--seconds 600] [--seed 0]
"""

import argparse
import contextlib
import random
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks import fuzzing
from benchmarks.fuzzing import GROWTH, WORST_RATIO
from workers.config.errors import UserError
from workers.git.repository import Repository
from workers.git.snapshot import Entry, Snapshot
from workers.patches.bazel import apply_like_bazel
from workers.patches.model import PatchedFile, Refusal
from workers.patches.paths import check_diff, paths_of
from workers.patches.unified import Diff
from workers.pins.find import pin_in

SHA = "0123456789abcdef" * 2 + "01234567"
URL = "https://github.com/openxla/xla"
PATCH = "fix.patch"
SEEDS = {
    "WORKSPACE": (
        'load("//xla:pin.bzl", pin = "XLA_COMMIT", "NAMES")\n'
        'def repo(extra = []):\n    if pin:\n        extra += ["//:a.patch"]\n'
        f'    http_archive(name = "xla", urls = ["{URL}/archive/{{}}.zip".format(pin[:12])], patch_tool = "patch",\n'
        '        strip_prefix = "xla-%s" % pin, patches = ["//:" + n for n in NAMES] + extra, patch_args = ["-p1"])\n'
    ),
    "xla/pin.bzl": f'XLA_COMMIT = "{SHA}"  # today\nXLA_SHA256 = "ff"\nNAMES = ["b.patch"]\n',
    "MODULE.bazel": f'bazel_dep(name = "xla", version = "1")\ngit_override(module_name = "xla", remote = "{URL}")\n',
    "modules/xla/1/source.json": f'{{"url": "{URL}/archive/{SHA}.zip", "patch_strip": 1, "patches": {{"a": ""}}}}',
    ".bazelrc": "common --noenable_bzlmod\n",
    "Makefile": f"XLA_REPO ?= {URL}.git\nXLA_REV ?= {SHA}\nall:\n\tcd x && git apply -p1 $(DIR)/*.patch\n",
    ".github/workflows/ci.yml": f"env:\n  XLA_COMMIT: {SHA}\n  repository: openxla/xla\n",
    PATCH: 'diff --git a/f "b/\\146"\nnew mode 100755\n--- a/f\n+++ b/f\n@@ -2,2 +2,2 @@\n a\n-b\n+c\n',
}
TOKENS = (
    *"()[]{}\"'#\\\n\t\r =+%,.:/@$*-\0\ufeff\u00e9",
    *('"""', "\\ud800", "{0}", "%s", "xla", "load(", "lambda:", "f'{x}'", " if ", " for n in ", "-1", "9" * 30, "../"),
    *("NAMES = NAMES + NAMES\n", "pin = pin + pin\n", "rename from ", "rename to ", "/dev/null", "@@ -1 +1 @@\n", SHA),
)
SMALL_BYTES = 40_000
# Shorter times are mostly noise.
NOISE_SECONDS = 0.005


class Memory(Snapshot):
    """Files that come from a dict, which spares each case its git commands."""

    def __init__(self, files: dict[str, str]) -> None:
        self.repository, self.commit, self.oversized = Repository(Path(), "memory"), SHA, set()
        self.entries = dict.fromkeys(files, Entry("100644", SHA))
        self._contents = {path: text.encode() for path, text in files.items()}

    def fetch(self, paths: Iterable[str]) -> None:
        """Everything is at hand."""


def read(files: dict[str, str]) -> None:
    """Any exception but a refusal is a finding."""
    with contextlib.suppress(UserError):
        pin_in(Memory(files)).model_dump_json()
    with contextlib.suppress(Refusal):
        diff = Diff(files.get(PATCH, "").encode())
        check_diff(diff)
        apply_like_bazel(diff, 1, dict.fromkeys(paths_of(diff, 1), PatchedFile(b"a\nb\n")))


fragment = partial(fuzzing.fragment, whole_lines=0.25)


def mutate(text: str, chance: random.Random) -> str:
    for _ in range(chance.choice((0, 1, 1, 2, 5))):
        donor = chance.choice(list(SEEDS.values()))
        cut = fragment(text, chance)
        patch = chance.choice(("", chance.choice(TOKENS), donor[fragment(donor, chance)]))
        text = text[: cut.start] + patch + text[cut.stop :]
    return text


def case(chance: random.Random) -> dict[str, str]:
    paths = chance.sample(list(SEEDS), chance.randint(1, len(SEEDS)))
    return {path: mutate(SEEDS[path], chance) for path in paths}


def pumped(files: dict[str, str], chance: random.Random) -> Callable[[int], dict[str, str]]:
    """The same files at any size, by repeating one piece of one of them."""
    path = chance.choice(list(files))
    text = files[path]
    cut = fragment(text, chance)
    piece = text[cut] or "".join(chance.choices(TOKENS, k=2))
    return lambda size: files | {path: text[: cut.start] + piece * (size // len(piece)) + text[cut.stop :]}


def seconds(files: dict[str, str]) -> float:
    start = time.process_time()
    read(files)
    return time.process_time() - start


def growth(sized: Callable[[int], dict[str, str]]) -> tuple[float, float]:
    """How many times longer the larger input takes, and how long that is."""
    small, large = max(seconds(sized(SMALL_BYTES)), NOISE_SECONDS), seconds(sized(SMALL_BYTES * GROWTH))
    if large / small > GROWTH * 2:
        large = min(large, seconds(sized(SMALL_BYTES * GROWTH)))
    return large / small, large


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    cases, growths = 0, []
    while time.monotonic() < deadline:
        cases += 1
        chance = random.Random(f"{options.seed} {cases}")
        files = case(chance)
        try:
            read(files)
            if cases % 200 == 0:
                sized = pumped(files, chance)
                files = sized(100)
                growths.append(growth(sized))
                if growths[-1][0] > WORST_RATIO:
                    sys.exit(
                        f"case {cases} takes {growths[-1][0]:.0f} times longer at {GROWTH} times the size: {files}"
                    )
        except Exception:
            print(f"case {cases} crashed: {files}", file=sys.stderr)
            raise
    ratio, longest = (max(column) for column in zip((0.0, 0.0), *growths, strict=True))
    print(f"{cases} cases, no crash; {len(growths)} grown from {SMALL_BYTES} bytes to {GROWTH} times that")
    print(f"worst growth in time: {ratio:.1f} times; longest: {longest:.2f} s")


if __name__ == "__main__":
    main()
