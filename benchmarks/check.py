"""Hold `check` against a table of real pin updates: what it foretells from the tree before each, and what was merged.

Usage: python -m benchmarks.check TABLE CONSUMER_CLONE XLA_CLONE [--every N] [--verbose]
TABLE is tab-separated, with the columns consumer_commit, new_pin and commits_between.

What an update had to change is worked out here from its diff and from plain git commands, with none of `bot.check`.
"""

import argparse
import csv
import posixpath
import re
import statistics
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bot.check import Finding, Forecast, check
from workers.git.errors import GitError
from workers.git.repository import Repository

_NAME = re.compile(r'(?<=include ")(?:xla|tsl|absl)/[^"]+|@(?:xla|tsl|com_google_absl)//[\w./+:-]+')
_WORD = re.compile(r"[A-Za-z_]\w+")
_NOT_CODE = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"|/\*[\s\S]*?\*/|#include.*')
_CPP = (".h", ".cc", ".cpp", ".cu")
_ACCESSOR = re.compile(r"^(?:set|mutable|add|has|clear)_")


@dataclass
class Diff:
    """The lines that a diff removes, by number, and those that it adds; each by file."""

    removed: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    added: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def read(cls, text: str) -> "Diff":
        diff, path, number = cls(), "", 0
        for line in text.split("\n"):
            if line.startswith("diff --git a/"):
                path, number = line.split()[2][2:], 0
            elif hunk := re.match(r"@@ -(\d+)", line):
                number = int(hunk[1]) or 1
            elif number and line.startswith("+"):
                diff.added[path].append(line[1:])
            elif number and line[:1] in ("-", " "):
                if line[0] == "-":
                    diff.removed[path][number] = line[1:]
                number += 1
        return diff

    def names(self, path: str) -> tuple[set[str], set[str]]:
        """The headers and labels that a file loses, and those that it gains."""
        sides = (self.removed[path].values(), self.added[path])
        live = ([line for line in side if not re.match(r"\s*(?://|#(?!include))", line)] for side in sides)
        old, new = (set(_NAME.findall("\n".join(lines))) for lines in live)
        return old - new, new - old


@dataclass
class Tally:
    consumer: Repository
    xla: Repository
    verbose: bool
    counts: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    def count(self, figure: str, is_right: bool, about: str) -> None:
        self.counts[figure] += is_right
        self.counts[f"{figure}/all"] += 1
        if self.verbose and not is_right:
            print(f"not {figure}: {about}", flush=True)

    def update(self, commit: str, new: str) -> None:
        start = time.perf_counter()
        forecast = check(self.consumer, self.xla, f"{commit}^", to=new)
        self.seconds.append(time.perf_counter() - start)
        merged = Diff.read(self.consumer.run("diff-tree", "-p", "-U0", "-M", f"{commit}^", commit))
        self._names(commit, forecast, merged)
        self._symbols(commit, forecast, merged)
        left = [it for it in check(self.consumer, self.xla, commit, base=f"{commit}^").findings if it.certain]
        self.count(
            "merged trees with no certain finding", not left, f"{commit[:10]} {sorted({it.name for it in left})}"
        )

    def _names(self, commit: str, forecast: Forecast, merged: Diff) -> None:
        patch = Diff.read(forecast.patch.decode(errors="replace"))
        for path in [path for path in merged.removed if not path.endswith((".diff", ".patch", ".md"))]:
            dropped, taken = merged.names(path)
            for name in sorted(dropped):
                symbols = self._loaded(forecast.head, path, name)
                if not self._exists(name, symbols, forecast.old_pin) or self._exists(name, symbols, forecast.new_pin):
                    continue
                about = f"{commit[:10]} {path} {name}"
                found = next((it for it in forecast.findings if (it.file, it.name) == (path, name)), None)
                blamed = found.commit if found else None
                is_right = bool(blamed) and self._exists(name, symbols, f"{blamed}^")
                is_right = is_right and not self._exists(name, symbols, str(blamed))
                self.count("headers and labels foretold with the right commit", is_right, about)
                replacement = found.replacement if found and name in patch.names(path)[0] else None
                has_it = replacement and replacement.encode() in (self.consumer.read(commit, path) or b"")
                self.count("replaced by the patch as merged", bool(has_it), f"{about}: {replacement}, not {taken}")
                if taken:
                    self.count("the same, where the file took up another name", bool(has_it), about)

    def _loaded(self, tree: str, path: str, name: str) -> list[str]:
        text = (self.consumer.read(tree, path) or b"").decode(errors="replace")
        load = re.search(rf'load\(\s*"{re.escape(name)}"([^)]*)', text)
        return re.findall(r'"(\w+)"', load[1]) if load else []

    def _exists(self, name: str, symbols: list[str], commit: str) -> bool:
        root = "third_party/tsl/" if name.startswith(("tsl/", "@tsl")) else ""
        if not name.startswith("@"):
            return self.xla.read(commit, root + name.replace(".pb.h", ".proto")) is not None
        package, _, target = name.partition("//")[2].partition(":")
        target = target or posixpath.basename(package)
        if (content := self.xla.read(commit, posixpath.join(root + package, target))) is not None:
            return all(re.search(rf"(?m)^(def {it}\(|{it} =)", content.decode()) for it in symbols)
        build = self.xla.read(commit, posixpath.join(root + package, "BUILD")) or b""
        return f'name = "{re.sub(r"(?<=proto)_(cc|py).*", "", target)}"'.encode() in build

    def _symbols(self, commit: str, forecast: Forecast, merged: Diff) -> None:
        """A finding is right if the update edited its statement, or added the include that it asks for."""
        by_name: dict[str, list[Finding]] = defaultdict(list)
        for finding in forecast.findings:
            if finding.kind == "symbol":
                by_name[finding.name.rpartition("::")[2]].append(finding)
        for found in by_name.values():
            edited = any(self._statement(forecast.head, it) & merged.removed[it.file].keys() for it in found)
            edited = edited or any(f"`{new}`" in it.detail for it in found for new in merged.names(it.file)[1])
            about = f"{commit[:10]} {found[0].file}:{found[0].line} {found[0].name} {found[0].detail}"
            self.count("symbol findings that the update edited", edited, about)
            if any(it.certain for it in found):
                self.count("certain symbol findings that the update edited", edited, about)
        if dropped := self._dropped_words(merged):
            for name in sorted(
                self._in_headers(dropped, forecast.old_pin) - self._in_headers(dropped, forecast.new_pin)
            ):
                self.count("dropped names, gone from XLA's headers, found", name in by_name, f"{commit[:10]} {name}")

    def _statement(self, tree: str, finding: Finding) -> set[int]:
        """The lines from the finding's to the end of its statement."""
        lines = (self.consumer.read(tree, finding.file) or b"").split(b"\n")[finding.line - 1 :]
        length = next((index for index, line in enumerate(lines) if line.rstrip().endswith((b";", b"{"))), 0)
        return set(range(finding.line, finding.line + length + 1))

    def _dropped_words(self, merged: Diff) -> set[str]:
        """The words that some C++ file of the update loses."""
        words = set()
        for path in [path for path in merged.removed if path.endswith(_CPP)]:
            sides = (merged.removed[path].values(), merged.added[path])
            old, new = (set(_WORD.findall(_NOT_CODE.sub("", "\n".join(side)))) for side in sides)
            words |= old - new
        return words

    def _in_headers(self, names: set[str], commit: str) -> set[str]:
        """Those of the names that XLA's headers or protos hold, outside comments."""
        stems = {name: _ACCESSOR.sub("", name) for name in names}
        # With git's -w, a name would hide a longer one that starts with it and comes later in the pattern.
        pattern = rf"\b(?:{'|'.join({*stems, *stems.values()})})\b"
        search = ("grep", "-hP", pattern, commit, "--", "*.h", "*.proto")
        code = ""
        with suppress(GitError):
            code = _NOT_CODE.sub("", self.xla.with_env(GIT_LITERAL_PATHSPECS="0").run(*search))
        words, fields = set(_WORD.findall(code)), set(re.findall(r"(\w+) = \d+", code))
        return {name for name in names if name in words or stems[name] in fields}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("table", "consumer", "xla"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth update")
    parser.add_argument("--verbose", action="store_true", help="print each miss")
    options = parser.parse_args()
    tally = Tally(Repository.open(options.consumer), Repository.open(options.xla), options.verbose)
    rows = csv.DictReader(options.table.read_text().splitlines(), delimiter="\t")
    for row in [row for row in rows if int(row["commits_between"]) > 0][:: options.every]:
        tally.update(row["consumer_commit"], row["new_pin"])
    for figure in sorted(name for name in tally.counts if not name.endswith("/all")):
        print(f"{figure}: {tally.counts[figure]} of {tally.counts[f'{figure}/all']}")
    print(f"seconds a check: median {statistics.median(tally.seconds):.1f}, slowest {max(tally.seconds):.1f}")


if __name__ == "__main__":
    main()
