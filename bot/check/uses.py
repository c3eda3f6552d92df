"""What a consumer's commit uses of XLA. Its files are only read, never run."""

import ast
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from bot.check.build_files import BUILD_FILES
from bot.check.cpp_text import WORD, conditional_spans, includes, line_at, without_comments
from bot.check.flags import Option, RuntimeFlag
from bot.check.headers import Header
from bot.check.labels import LABEL, Loaded, Target
from bot.check.need import Use
from bot.check.patches import Applies
from workers.git.repository import Repository
from workers.git.snapshot import MIB, Snapshot
from workers.patches import touched_paths
from workers.pins.starlark import is_starlark, parse
from workers.trial import Patch

_CPP = (".h", ".hh", ".hpp", ".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".inc", ".mm")
_SCRIPTS = (".sh", ".bash", ".py", ".yml", ".yaml", ".env", ".toml", ".cfg", ".ini", ".mk", ".sbatch", ".slurm", "")
_FILE_BYTES = 4 * MIB
_MARKS = ("XLA_FLAGS", "xla_", "xla//", "tsl//", '"//xla', '"//tsl')
_LABEL_IN_TEXT = re.compile(r"@@?(?:local_)?(?:xla|tsl)//[\w./+:-]*[\w](?![\w./+:-]*[{$%*])")
_LOCATION = re.compile(r"\$\(\w+ ([^\s)]+)\)")
_PATTERN = re.compile(r"\.\.\.|:(?:all|all-targets|__pkg__|__subpackages__)$")
_RUNTIME_FLAG = re.compile(r"(?<![\w-])--(xla_\w*[a-z0-9])\b(?![{$%])")
_OPTION = re.compile(r"""(?<![\w-])(?P<quote>["'`]?)(?P<name>xla_\w+)(?P=quote)(?![\w./(])""")
# Prose, patches to XLA, and copies of its protos or bindings made from them: these name options and set none.
_SETS_NO_OPTION = re.compile(r"\.(?:md|rst|txt|html|patch|diff|proto|lock|ipynb)$|[._]u?pb[2.]")
_IN_A_TEST = re.compile(r"(?<![a-z])tests?(?![a-z])")
_COMMENT = re.compile(r"(?:^|\s)(?:#|// ).*")
_VARIABLE = re.compile(r"\b(?:XLA_FLAGS|LIBTPU_INIT_ARGS|TF_XLA_FLAGS)\b")


@dataclass(frozen=True)
class Load:
    """A `load` statement. It is the group of its uses."""

    line: int
    last_line: int


@dataclass
class Consumer:
    snapshot: Snapshot
    uses: list[Use] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    """Its C++ files, without comments."""
    siblings: dict[tuple[str, object], set[str]] = field(default_factory=dict)
    """For a file and a group, every name that stands in it."""
    patches: tuple[Patch, ...] = ()

    @property
    def words_patched_in_headers(self) -> set[str]:
        """The words that its patches bring into XLA's headers."""
        sections = (
            part for it in self.patches for part in re.split(r"(?m)^\+\+\+ ", it.content.decode(errors="replace"))
        )
        headers = "\n".join(section for section in sections if re.match(r"\S+\.(?:h|proto)\s", section))
        added, removed = (set(WORD.findall("\n".join(re.findall(rf"(?m)^[{sign}].*", headers)))) for sign in "+-")
        return added - removed


def read_consumer(
    repository: Repository, tree: str, patches: Sequence[Patch], only: Collection[str] | None = None
) -> Consumer:
    """The uses in a commit of the consumer, or in `only` some of its files."""
    snapshot = Snapshot(repository, tree, file_bytes=_FILE_BYTES)
    consumer = Consumer(snapshot)
    paths = [path for path in (snapshot.entries if only is None else only) if snapshot.is_file(path)]
    sources = [path for path in paths if path.endswith(_CPP)]
    # Git finds the files that may name a label or a flag, so that the others are never loaded.
    marked = dict(repository.grep(tree, _MARKS, "-I")) if only is None else paths
    others = [path for path in marked if _is_build_or_script(path)]
    setting = [path for path in marked if snapshot.is_file(path) and not _SETS_NO_OPTION.search(path)]
    snapshot.fetch([*sources, *others, *setting])
    for path in sources:
        if path not in snapshot.oversized:
            consumer.uses += _includes(consumer, path)
    for path in others:
        if snapshot.is_file(path) and path not in snapshot.oversized:
            starlark = parse(snapshot.text(path)) if _is_bazel(path) else None
            consumer.uses += _labels(consumer, path, starlark) if starlark else _labels_in_text(snapshot, path)
    for path in setting:
        if path not in snapshot.oversized:
            consumer.uses += [*_runtime_flags(snapshot, path), *_options(snapshot, path)]
    _add_patches(consumer, tuple(patch for patch in patches if patch.is_diff))
    return consumer


def _is_bazel(path: str) -> bool:
    return is_starlark(path) or posixpath.basename(path) in BUILD_FILES or path.endswith((".BUILD", ".bazel"))


def _is_build_or_script(path: str) -> bool:
    name = posixpath.basename(path)
    return _is_bazel(path) or "bazelrc" in name or "Dockerfile" in name or posixpath.splitext(name)[1] in _SCRIPTS


def _includes(consumer: Consumer, path: str) -> Iterator[Use]:
    code = consumer.code[path] = without_comments(consumer.snapshot.text(path))
    conditional = conditional_spans(code)
    for name, offset in includes(code):
        if certain := not any(offset in span for span in conditional):
            consumer.siblings.setdefault((path, "includes"), set()).add(name)
        if Header(name).paths and not _is_own(consumer.snapshot, path, name):
            yield Use(Header(name), name, path, line_at(code, offset), certain, group="includes" if certain else None)


def _is_own(snapshot: Snapshot, path: str, name: str) -> bool:
    """Whether the consumer has the header itself, in a folder above the file that includes it."""
    parts = path.split("/")
    sources = (name, name.replace(".pb.h", ".proto"))
    return any(snapshot.is_file("/".join([*parts[:depth], it])) for depth in range(len(parts)) for it in sources)


def _target(snapshot: Snapshot, label: str) -> Target | None:
    """The target in XLA that a label names, if any."""
    found = LABEL.fullmatch(label)
    if not found or _PATTERN.search(label):
        return None
    # A BUILD file that is copied into XLA's tree writes XLA's labels without a repository.
    top = found["package"].partition("/")[0]
    if not found["repository"] and (top != "xla" or top in snapshot.entries):
        return None
    target = Target.parse(label)
    return target if target and target.target and not target.is_foreign else None


def _labels(consumer: Consumer, path: str, tree: ast.Module) -> Iterator[Use]:
    snapshot, lines = consumer.snapshot, consumer.snapshot.text(path).split("\n")
    waiting: list[tuple[ast.AST, object]] = [(tree, None)]
    while waiting:
        node, group = waiting.pop()
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "load":
            yield from _loads(snapshot, path, node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            consumer.siblings.setdefault((path, group), set()).add(node.value)
            for label in _LOCATION.findall(node.value) or [node.value]:
                if target := _target(snapshot, label):
                    span = range(node.lineno, (node.end_lineno or node.lineno) + 1)
                    line = next((number for number in span if label in lines[number - 1]), node.lineno)
                    yield Use(target, label, path, line, group=group if label == node.value else None)
        elif not (isinstance(node, ast.BinOp) and isinstance(node.left, ast.Constant)):
            # Lists that are joined with + are one list. A string that is joined or formatted is only part of a label.
            group = (group or (node.lineno, node.col_offset)) if isinstance(node, ast.List | ast.BinOp) else None
            waiting += [(child, group) for child in ast.iter_child_nodes(node)]


def _loads(snapshot: Snapshot, path: str, call: ast.Call) -> Iterator[Use]:
    texts = [node.value for node in call.args if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    if texts and (source := _target(snapshot, texts[0])):
        statement = Load(call.lineno, call.end_lineno or call.lineno)
        for symbol in texts[1:]:
            yield Use(Loaded(source, symbol.rpartition("=")[2]), texts[0], path, call.args[0].lineno, group=statement)


def _uncommented(snapshot: Snapshot, path: str) -> list[str]:
    return [
        _COMMENT.sub("", line) if "#" in line or "// " in line else line for line in snapshot.text(path).split("\n")
    ]


def _labels_in_text(snapshot: Snapshot, path: str) -> Iterator[Use]:
    """Bazel reads every label in a bazelrc. One in a script may be only text."""
    certain = "bazelrc" in posixpath.basename(path)
    for number, line in enumerate(_uncommented(snapshot, path), 1):
        for found in _LABEL_IN_TEXT.finditer(line):
            if (target := _target(snapshot, found[0])) and not line.startswith("/...", found.end()):
                is_flag = line.endswith(("--", "--no"), 0, found.start())
                yield Use(target, found[0], path, number, certain, is_flag)


def _runtime_flags(snapshot: Snapshot, path: str) -> Iterator[Use]:
    """A flag is surely in XLA_FLAGS if the statement that holds it names that variable."""
    if "XLA_FLAGS" not in snapshot.text(path):
        return
    variable, depth, indent, continued = None, 0, 0, False
    for number, line in enumerate(_uncommented(snapshot, path), 1):
        margin = len(line) - len(line.lstrip())
        if not (continued or depth > 0 or (margin > indent and line.lstrip().startswith("--"))):
            variable, depth, indent = None, 0, margin
        for found in _RUNTIME_FLAG.finditer(line):
            owner = [variable, *_VARIABLE.findall(line, 0, found.start())][-1]
            if owner in (None, "XLA_FLAGS"):
                yield Use(RuntimeFlag(found[1]), found[0], path, number, owner is not None, is_flag=True)
        variable = [variable, *_VARIABLE.findall(line)][-1]
        depth += sum(map(line.count, "([")) - sum(map(line.count, ")]")) if variable else 0
        continued = line.endswith("\\")


def _options(snapshot: Snapshot, path: str) -> Iterator[Use]:
    """Any word that may be an option. One in quotes is surely set, except in a test, which may ask for a version."""
    for number, line in enumerate(_uncommented(snapshot, path), 1):
        for found in _OPTION.finditer(line) if "xla_" in line else ():
            certain = bool(found["quote"]) and not _IN_A_TEST.search(path)
            yield Use(Option(found["name"]), found["name"], path, number, certain, is_flag=True)


def _add_patches(consumer: Consumer, patches: tuple[Patch, ...]) -> None:
    """Add the pin's patches as uses, and drop the uses that they themselves provide for."""
    consumer.patches = patches
    added = "\n".join(re.findall(r"^\+.*", b"\n".join(it.content for it in patches).decode(errors="replace"), re.M))
    created = {path for patch in patches if b"/dev/null" in patch.content for path in touched_paths(patch)}

    def is_provided(use: Use) -> bool:
        need = use.need
        if isinstance(need, Target) and f'name = "{need.target}"' in added:
            return True
        if isinstance(need, Loaded) and re.search(rf"^\+(?:def )?{re.escape(need.symbol)}\b", added, re.MULTILINE):
            return True
        return (
            bool(re.search(rf"\b{need.flag}\b", added))
            if isinstance(need, RuntimeFlag)
            else not created.isdisjoint(need.paths)
        )

    consumer.uses = [use for use in consumer.uses if not is_provided(use)]
    for need in Applies.each(patches):
        consumer.uses.append(Use(need, need.name, need.name, 1))
