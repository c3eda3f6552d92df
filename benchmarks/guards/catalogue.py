"""The guards against faults and untrusted input, each with the edits that remove it and the test that must notice."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Guard:
    name: str
    test: str
    """A node of pytest, below `tests/`."""
    remove: list[list[str]]
    """Each edit is a file, a text that occurs in it once, and what takes that text's place."""

    def files_without_it(self, root: Path) -> dict[str, str]:
        texts: dict[str, str] = {}
        for file, old, new in self.remove:
            text = texts.get(file) or (root / file).read_text()
            if text.count(old) != 1:
                raise LookupError(f"{file} holds {old!r} {text.count(old)} times; update the guard {self.name!r}.")
            texts[file] = text.replace(old, new)
        return texts


def read_guards() -> list[Guard]:
    tables = (tomllib.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.toml")))
    return [Guard(name, **fields) for table in tables for name, fields in table.items()]
