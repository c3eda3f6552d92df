"""What a diagnosis gives history to look for."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from bot.suspects.backends import backend_in
from workers.diagnosis import Diagnosis, Failure
from workers.diagnosis.matching import MISSING_HEADER
from workers.diagnosis.model import BUILD_KINDS
from workers.diagnosis.recognisers.crashes import STATUS
from workers.diagnosis.signature import split_test

_MOST_FILES = 12
_MOST_NEEDLES = 40
_MOST_SWITCHES = 12
_PHRASE_WORDS = 4
# Names so common in XLA that finding one in a diff means nothing.
_EVERYWHERE = re.compile(
    r"u?int\d*(?:_t)?|size_t|string(?:_view)?|(?:unique|shared)_ptr|Status(?:Or)?|vector|const|void|bool|char|auto|long"
    r"|std|absl|xla|tsl|operator|\w+Error|(?:TF_)?(?:RET_)?CHECK\w*|(?:EXPECT|ASSERT)_(?:EQ|TRUE|FALSE)|TestBody"
)
_FLAG = re.compile(r"(?<![\w-])(?:--([a-z]\w*_\w+)|((?:xla|jax|JAX)_\w+))(?:=([^\s'\"]*))?")
_REFUSED_FLAG = re.compile(r"\b(?:unknown|unrecogni[sz]ed) (?:\w+ ){0,2}(?:flag|option)", re.IGNORECASE)
# protoc names a file's symbols after its path, with `_2f` for a slash and so on.
_PROTO_SYMBOL = re.compile(r"(?:descriptor_table|TableStruct)_(\w+_2eproto)")
_QUOTATION = re.compile(r"[`'\"]([A-Z][a-z]+(?: [a-z]+){1,3})\b")
_PROSE = re.compile(r"[A-Za-z][A-Za-z,-]*+(?: [A-Za-z][A-Za-z,-]*+(?![\w(]|\.\w)){2,}")


class Sort(Enum):
    """What kind of text a needle is."""

    NAME = auto()
    PHRASE = auto()
    REVISION = auto()
    USE = auto()
    """The header of the code that prints the error. A commit that starts to include it may bring the error out."""
    FLAG = auto()
    PASS = auto()
    """The class of a compiler pass, where a pipeline adds it."""


@dataclass(frozen=True)
class Needle:
    """Text to find in the lines that commits change. `weight` is 1 for the error's most telling clue."""

    text: str
    sort: Sort
    weight: float
    relation: str = ""
    """Why it matters, where the log does not show that. Completes `adds TEXT in PATH; ...`."""


@dataclass(frozen=True)
class Switch:
    """A flag, a setting or a pass that bears on the failure."""

    name: str
    is_pass: bool = False
    weight: float = 1.0
    relation: str = ""


@dataclass(frozen=True)
class NamedFile:
    """A file that the log points to. `weight` is 1 for the most telling one."""

    path: str
    line: int | None
    weight: float
    relation: str = "which the log names"
    """Completes `changes PATH, ...`."""

    @property
    def dependency(self) -> str | None:
        """The other Bazel repository that the file lies in, if any."""
        parts = self.path.split("/")
        return parts[1] if parts[0] == "external" and len(parts) > 2 else None


@dataclass
class Clues:
    failure: Failure
    files: list[NamedFile] = field(default_factory=list)
    needles: list[Needle] = field(default_factory=list)
    at_run_time: bool = False
    backend: str | None = None
    quotations: list[str] = field(default_factory=list)
    """Words that the error quotes, which another part of the program may have written."""
    switches: list[Switch] = field(default_factory=list)
    readers: list[NamedFile] = field(default_factory=list)
    """The source behind the switches."""
    flips: list[str] = field(default_factory=list)
    opcodes: dict[str, str] = field(default_factory=dict)
    """Each with where it comes from, in words."""
    hints: list[str] = field(default_factory=list)

    @property
    def refuses_flag(self) -> bool:
        """The error is about a flag that the program does not know."""
        return bool(_REFUSED_FLAG.search(self.failure.error))

    @property
    def lacks_something(self) -> bool:
        """The error is about a name or a file that is not there."""
        return self.failure.message.startswith(("no such ", "no member ", "undeclared ", "undefined ", "missing "))

    def add_file(self, named: NamedFile) -> None:
        """Add a file, unless it is known or there are enough."""
        if len(self.files) < _MOST_FILES and all(known.path != named.path for known in self.files):
            self.files.append(named)

    def add_needle(self, text: str, sort: Sort, weight: float, relation: str = "") -> None:
        """Add a needle, unless it is known, too short or too common to mean anything, or there are enough."""
        fresh = all((known.text, known.sort) != (text, sort) for known in self.needles)
        if fresh and len(text) >= 4 and len(self.needles) < _MOST_NEEDLES and not _EVERYWHERE.fullmatch(text):
            self.needles.append(Needle(text, sort, weight, relation))

    def add_switch(self, switch: Switch) -> None:
        """Add a switch, or give a known one the greater of the two weights."""
        known = [other for other in self.switches if other.name == switch.name]
        others = [other for other in self.switches if other.name != switch.name]
        if switch.name and len(others) < _MOST_SWITCHES:
            self.switches = [*others, max([*known, switch], key=lambda one: one.weight)]


def flags_in(text: str) -> dict[str, str]:
    """The flags of XLA and settings of jax in a text, each with its value, if it has one."""
    return {(dashed or bare).lower(): value for dashed, bare, value in _FLAG.findall(text)}


def phrases(failure: Failure) -> list[str]:
    """Short runs of words from a run-time error, to look for in the source that prints it.

    They are short because source code breaks a long message over several lines.
    """
    if failure.kind in ("compile", "link", "patch", "timeout", "perf") or failure.message.startswith("no such "):
        return []
    status = STATUS.search(failure.error)
    found = []
    for run in _PROSE.findall(status[0].partition(": ")[2] if status else failure.error):
        words = run.split()
        starts = range(0, max(1, len(words) - _PHRASE_WORDS + 2), 2)
        found += [" ".join(words[start : start + _PHRASE_WORDS]) for start in starts]
    return [phrase for phrase in found if len(phrase) >= 16][:6]


def _add_files(clues: Clues, failure: Failure, weight: float) -> None:
    for index, file in enumerate(failure.files):
        path, _, line = file.rpartition(":")
        share = weight * max(0.5**index, 0.15)
        clues.add_file(NamedFile(path, int(line), share) if path and line.isdecimal() else NamedFile(file, None, share))
    if failure.message.startswith(MISSING_HEADER) and failure.files:
        clues.add_needle("/".join(failure.files[0].split("/")[-2:]), Sort.NAME, weight)


def _add_targets(clues: Clues, failure: Failure, weight: float) -> None:
    for label in (*failure.targets, failure.suite, failure.test or ""):
        if match := re.fullmatch(r"//([\w./+-]+):([\w.+-]+)", label):
            clues.add_file(NamedFile(f"{match[1]}/BUILD", None, weight * 0.15, f"which declares {label}"))
            clues.add_file(NamedFile(f"{match[1]}/{match[2]}.cc", None, weight * 0.3, f"a source of {label}"))
            clues.add_needle(match[2], Sort.NAME, weight * 0.25)


def _add_names(clues: Clues, failure: Failure, weight: float) -> None:
    for index, symbol in enumerate(failure.symbols):
        sort = Sort.REVISION if re.fullmatch(r"[0-9a-f]{40}", symbol) else Sort.NAME
        # A build error is about its first name. A running program's message only happens to hold some.
        share = max(0.4**index, 0.1) if failure.kind in BUILD_KINDS else 0.5 / (index + 1)
        if proto := _PROTO_SYMBOL.match(symbol):
            path = re.sub(r"_([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), proto[1])
            clues.add_file(NamedFile(path, None, 2 * weight * share, "which the missing symbol is generated from"))
        elif not re.fullmatch(r"[\d.]+", symbol):
            clues.add_needle(symbol, sort, weight * share)
    if failure.test and "//" not in failure.test:
        case = re.findall(r"(?<![\w/])[A-Za-z_]\w*", split_test(failure.test)[1].partition("[")[0])
        clues.add_needle("".join(case[-1:]), Sort.NAME, weight * 0.6)
    found = phrases(failure)
    for phrase in found:
        clues.add_needle(phrase, Sort.PHRASE, weight / len(found))


def _add_flags(clues: Clues, failure: Failure) -> None:
    # Without dashes, a name such as `xla_extension` is more often a module than a flag.
    names = [name for name in flags_in(failure.error) if clues.refuses_flag or f"--{name}" in failure.error]
    for name in names:
        weight = (2.0 if clues.refuses_flag else 0.3) / len(names)
        clues.add_switch(Switch(name, weight=weight, relation="the error names it"))


def clues_from(diagnosis: Diagnosis) -> Clues:
    """The files and texts to look for. The key failure counts four times as much as each of the next three."""
    clues = Clues(diagnosis.key)
    if diagnosis.infrastructure:
        return clues
    key = diagnosis.key
    clues.at_run_time = key.kind not in BUILD_KINDS
    if clues.at_run_time:
        clues.backend = backend_in(" ".join([key.error, key.test or "", key.suite, *key.files, *key.symbols]))
        clues.quotations = _QUOTATION.findall(key.error)[:3]
        _add_flags(clues, key)
    for index, failure in enumerate(diagnosis.failures[:4]):
        # The code that refuses a flag only brings the news.
        weight = 0.1 if clues.refuses_flag and clues.switches else 0.25 if index else 1.0
        _add_files(clues, failure, weight)
        _add_names(clues, failure, weight)
        _add_targets(clues, failure, weight)
    return clues
