"""Read the config file, and say in one line what is wrong with it."""

import difflib
import json
import math
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import charset_normalizer
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from workers.config.errors import UserError, reading_file
from workers.config.settings import Repo, Section, Settings, is_image_file, is_remote

Location = Sequence[int | str]

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_QUOTED = re.compile(r"'([^']+)'")
_TABLES = (("repos", "OWNER/NAME"), ("limits",), ("worker",), ("service",))
_ALIKE = 0.85
_EXPECTED = {
    "bool": "true or false",
    "dict": "a table",
    "float": "a number",
    "int": "a whole number",
    "list": "a list in brackets",
    "model": "a table",
    "tuple": "a list in brackets",
    "string": "text in quotes",
}


def config_path(path: Path | None) -> Path | None:
    """The config file in use: `path`, or else the one that XLA_BISECT_CONFIG names."""
    chosen = path or os.environ.get("XLA_BISECT_CONFIG")
    return _absolute(str(chosen), Path.cwd()) if chosen else None


def load_settings(path: Path | None) -> Settings:
    path = config_path(path)
    if path is None:
        return Settings()
    try:
        settings = Settings.model_validate(_read_table(path))
    except ValidationError as error:
        # A misspelt key is often the cause of the other complaints.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise UserError(f"In {path}, {_describe(first)}.") from None
    _refuse_repeated_repos(settings, path)
    try:
        repos = {name: _anchored(repo, path.parent) for name, repo in settings.repos.items()}
    except ValueError as error:
        raise UserError(f"In {path}, a path is not usable ({error}); correct it.") from None
    return settings.but(repos=repos)


def _read_table(path: Path) -> dict[str, Any]:
    text = read_text(path, f"the config {path}", "correct the path, or write one with `xla-bisect init`")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"The config {path} is not valid TOML: {error}; correct {_the_spot(text, error)}.") from None


def _the_spot(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Name the character that the parser stopped at if it cannot be seen, like a web page's no-break space."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "it there" if found.isprintable() else f"the invisible character {found!a} there"


def _refuse_repeated_repos(settings: Settings, path: Path) -> None:
    spellings: dict[str, str] = {}
    for name in settings.repos:
        if (first := spellings.setdefault(name.lower(), name)) != name:
            raise UserError(f"In {path}, `{first}` and `{name}` are the same repository; merge their tables.")


def _describe(error: ErrorDetails) -> str:
    location, kind, given = error["loc"], error["type"], error["input"]
    key = f"`{_dotted(location)}`"
    if kind == "extra_forbidden":
        return f"{key} is not a setting; {_key_advice(location)}"
    if kind == "missing":
        return f"{key} is missing; add it"
    if kind == "value_error":
        return f"{key} {error['ctx']['error']}"
    if kind == "literal_error":
        return f"{key} cannot be {given!r}; {_suggest(str(given), _QUOTED.findall(error['msg']))}"
    if kind == "string_pattern_mismatch":
        is_repo = len(location) == 3 and location[-1] == "[key]"
        form = 'it as [repos."OWNER/NAME"]' if is_repo else "only letters, digits, dots, dashes and underscores"
        return f"{key} is not a valid name; write {form}"
    expected = _EXPECTED.get(kind.partition("_")[0]) or error["msg"].removeprefix("Input should be ")
    return f"{key} is not {expected}; correct its value"


def _dotted(location: Location) -> str:
    def step(part: int | str) -> str:
        if isinstance(part, int):
            return f"[{part}]"
        return "." + (part if _BARE_KEY.fullmatch(part) else json.dumps(part))

    return "".join(step(part) for part in location if part != "[key]").removeprefix(".")


def _key_advice(location: Location) -> str:
    *table, key = location
    valid = _keys_at(table)
    homes = [home for home in _TABLES if key in _keys_at(home)]
    if homes and not difflib.get_close_matches(str(key), valid, cutoff=_ALIKE):
        return f"move it under [{_dotted(homes[0])}]"
    return _suggest(str(key), valid)


def _suggest(given: str, valid: Iterable[str]) -> str:
    [nearest] = difflib.get_close_matches(given.lower(), list(valid), n=1, cutoff=0)
    return f"the nearest valid one is `{nearest}`"


def _keys_at(location: Location) -> list[str]:
    kind: Any = Settings
    for part in location:
        if get_origin(kind) in (dict, list):
            kind = get_args(kind)[-1]
        else:
            kind = _section(kind).model_fields[str(part)].annotation
    return list(_section(kind).model_fields)


def _section(kind: Any) -> type[Section]:
    """`Metric` for both `Metric` and `Metric | None`."""
    section: type[Section] = next(iter(get_args(kind)), kind)
    return section


def _anchored(repo: Repo, folder: Path) -> Repo:
    """Local paths made absolute, so that they mean the same from any working folder."""

    def address(value: str) -> str:
        return value if is_remote(value) else str(_absolute(value, folder))

    def image(name: str | None) -> str | None:
        is_path = name and repo.executor == "slurm" and (is_image_file(name) or (folder / name).is_dir())
        return _joined(name, folder) if name and is_path else name

    anchored = repo.but(
        image=image(repo.image),
        environments={name: each.but(image=image(each.image)) for name, each in repo.environments.items()},
        url=repo.url and address(repo.url),
        upstream=address(repo.upstream),
        via={project: address(place) for project, place in repo.via.items()},
        forks=[address(fork) for fork in repo.forks],
        fixups=[fixup.but(patch=str(_absolute(fixup.patch, folder))) for fixup in repo.fixups],
        mounts=[absolute_mount(mount, folder) for mount in repo.mounts],
        dependencies={name: recipe.but(url=address(recipe.url)) for name, recipe in repo.dependencies.items()},
    )
    # Defaults stay unset, so that callers can still tell what the file said.
    return repo.but(**{key: getattr(anchored, key) for key in repo.model_fields_set})


def absolute_mount(mount: str, folder: Path) -> str:
    source, colon, rest = mount.partition(":")
    return _joined(source, folder) + colon + rest if source else mount


def _joined(path: str, folder: Path) -> str:
    """Links are not followed, as the path may be meant for another machine, or the link may move."""
    return os.path.normpath(folder / os.path.expanduser(path))  # noqa: PTH111 - Path raises on an unknown ~user


def _absolute(path: str, folder: Path) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(path)))  # noqa: PTH111 - Path raises on an unknown ~user


def read_text(path: Path, what: str, remedy: str = "correct the path") -> str:
    """A file that a user wrote or saved. `what` names it in an error."""
    with reading_file(what, remedy):
        return decoded(path.read_bytes(), what)


def decoded(content: bytes, what: str) -> str:
    # A wrong guess would change a command, so only encodings that cannot be mistaken count, however odd the text.
    found = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16"], threshold=math.inf).best()
    if found is None:
        raise UserError(f"{what[0].upper()}{what[1:]} is not UTF-8 or UTF-16 text; save it as UTF-8.")
    return str(found)
