"""Follow the clues into the source at the failing end: who prints the error, reads a flag, or adds a pass."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from posixpath import basename

from bot.suspects.backends import backend_in
from bot.suspects.clues import Clues, NamedFile, Sort, Switch
from bot.suspects.defaults import DECLARES_SETTINGS
from bot.suspects.places import SAME_FILE, Span, is_test, path_fit, stem
from workers.git.errors import skipping_unreadable

_NO_TESTS = (":!*_test.*", ":!*/tests/*", ":!tests/*", ":!*.md")
_PROGRAM = ("*.cc", "*.cpp", "*.h", "*.inc", "*.td", "*.py", ":!*/tools/*", ":!*benchmark*", *_NO_TESTS)
_PASS_CLASS = re.compile(r"\bclass (\w+)(?: final)?\s*: public [\w:]*(?:Pass|Rewriter|Fusion)\b")
_MOST_READERS = 12


def _holders(span: Span, texts: Iterable[str], within: tuple[str, ...]) -> dict[str, Counter[str]]:
    """For each text, how often each file holds it, from one search of the tree."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    with skipping_unreadable():  # a partial clone lacks the content
        for path, text in span.repository.grep(span.failing, texts, "-I", globs=within):
            if not is_test(path):
                found[text][path] += 1
    return found


def _add_printers(clues: Clues, phrases: list[str], holders: dict[str, Counter[str]]) -> None:
    counts = sum((holders[phrase] for phrase in phrases), Counter[str]())
    most = max(counts.values(), default=0)
    sources = [path for path, count in counts.items() if count == most]
    for path in sources if len(sources) <= 3 else ():
        weight = 0.6 * min(1.0, 2 * most / len(phrases)) / len(sources)
        clues.add_file(NamedFile(path, None, weight / 3, "which holds the error's words"))
        # A commit that starts to include that code's header may be what makes it run.
        clues.add_needle(f"{stem(path)}.h", Sort.USE, weight)
    for phrase in clues.quotations:
        clues.backend = clues.backend or backend_in(" ".join(holders[phrase]))
    clues.backend = clues.backend or backend_in(" ".join(sources))


def _spelling(switch: Switch) -> str:
    """What the source holds: a pass gives its name as a string, and jax reads a setting without its prefix."""
    return f'"{switch.name}"' if switch.is_pass else switch.name.removeprefix("jax_")


def _add_readers(clues: Clues, switch: Switch, holders: Counter[str]) -> None:
    readers = [path for path in holders if not DECLARES_SETTINGS.search(path) and not path.endswith(".proto")]
    for path in readers if len(readers) <= _MOST_READERS else ():
        relation = f"which reads {switch.name}; {switch.relation}"
        clues.readers.append(NamedFile(path, None, switch.weight / len(readers), relation))
    clues.add_needle(_spelling(switch), Sort.FLAG, switch.weight, switch.relation)


def _add_pass(clues: Clues, span: Span, header: str, weight: float, relation: str) -> None:
    """If a header declares a pass, look for the commits that put it into a pipeline."""
    with skipping_unreadable():
        source = (span.repository.read(span.failing, header) or b"").decode(errors="replace")
        for name in _PASS_CLASS.findall(source)[:1]:
            clues.add_needle(name, Sort.PASS, weight, relation)


def _add_failing_passes(span: Span, clues: Clues) -> None:
    tree = span.repository.run("ls-tree", "-r", "-z", "--name-only", span.failing).split("\0") if clues.files else []
    for file in clues.files[:3]:
        header = f"{file.path.rpartition('.')[0]}.h"
        same_name = (path for path in tree if path.endswith(f"/{basename(header)}"))
        for path in [path for path in same_name if path_fit(header, path) >= SAME_FILE][:1]:
            _add_pass(clues, span, path, file.weight, "the error arises in that pass")


def follow(span: Span, clues: Clues) -> None:
    """Add to the clues the files and names that the source connects with them."""
    located = clues.failure.kind == "crash" and clues.failure.place
    phrases = [] if located else [needle.text for needle in clues.needles if needle.sort is Sort.PHRASE]
    texts = [*phrases, *clues.quotations, *map(_spelling, clues.switches)]
    holders = _holders(span, texts, _PROGRAM if clues.at_run_time else _NO_TESTS)
    _add_printers(clues, phrases, holders)
    if clues.at_run_time:
        _add_failing_passes(span, clues)
    for switch in clues.switches:
        found = holders[_spelling(switch)]
        if not switch.is_pass:
            _add_readers(clues, switch, found)
            continue
        for path in [path for path in found if path.endswith(".h")][:2] or list(found)[:2]:
            relation = f"the source of the pass {switch.name}; {switch.relation}"
            clues.readers += [
                NamedFile(f"{path.rpartition('.')[0]}.{end}", None, switch.weight / 2, relation) for end in ("cc", "h")
            ]
            _add_pass(clues, span, path, switch.weight, switch.relation)
