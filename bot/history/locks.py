"""Read an environment from a lock or freeze file, as uv, pip and Poetry write them."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import ValidationError

from workers.config.errors import UserError
from workers.trial import Installation

_PYTHON = re.compile(r"^#.*\bPython (3\.\d+)", re.IGNORECASE | re.MULTILINE)
_TOML_LOCK = re.compile(r"^\[\[packages?\]\]", re.MULTILINE)
_NOT_FROM_AN_INDEX = ("editable", "virtual", "directory", "path", "git", "vcs", "archive")


def read_lock(name: str, text: str) -> tuple[Installation, list[str]]:
    """The environment, and the names of the packages in it that come from no index."""
    python = found[1] if (found := _PYTHON.search(text)) else ""
    is_toml = bool(_TOML_LOCK.search(text))
    try:
        entries = list(_locked(text, python) if is_toml else _frozen(name, text, python))
    except (tomllib.TOMLDecodeError, KeyError, InvalidMarker) as error:
        raise UserError(f"{name} is no lock file that can be read ({error}); give it as its tool wrote it.") from None
    versions: dict[str, str] = {}
    for package, version in entries:
        if version and versions.setdefault(canonicalize_name(package), version) != version and not is_toml:
            raise UserError(f"{name} has two versions of {package}; keep one.")
    if not versions:
        raise UserError(f"{name} pins no package; give a lock file, or what `pip freeze` prints.")
    # A lock file also lists what only other systems and extras need, so it only says which versions to take.
    try:
        installation = Installation(python=python, packages=tuple(sorted(versions.items())), whole=not is_toml)
    except ValidationError as error:
        odd = error.errors()[0]["input"]
        raise UserError(f"In {name}, {odd!r} is no package's name or version; give it as its tool wrote it.") from None
    return installation, [package for package, version in entries if not version]


def _applies(marker: Marker | None, python: str) -> bool:
    given = {"python_version": python, "python_full_version": f"{python}.0"} if python else {}
    return marker is None or marker.evaluate({"extra": "", **given})


def _locked(text: str, python: str) -> Iterator[tuple[str, str | None]]:
    lock = tomllib.loads(text)
    for package in lock.get("package") or lock["packages"]:
        source: dict[str, Any] = package.get("source", {})
        markers = package.get("resolution-markers") or [package.get("markers") or package.get("marker")]
        markers = [each for marker in markers for each in (marker.values() if isinstance(marker, dict) else [marker])]
        if any(key in source or key in package or source.get("type") == key for key in _NOT_FROM_AN_INDEX):
            yield package["name"], None
        elif any(not each or "extra" in each or _applies(Marker(each), python) for each in markers):
            yield package["name"], package["version"]


def _frozen(name: str, text: str, python: str) -> Iterator[tuple[str, str | None]]:
    for number, raw in enumerate(text.splitlines(), 1):
        line = re.split(r"(?:^|\s)(?:#|--hash)", raw)[0].strip().removesuffix("\\").strip()
        if line.startswith(("-e", "--editable")):
            yield line.split()[-1].rpartition("egg=")[2], None
        if not line or line.startswith("-") or re.fullmatch(r"Package +Version.*|Using Python .*", line):
            continue
        try:
            # `pip list` has columns where `pip freeze` has `==`.
            requirement = Requirement(re.sub(r"^([\w.-]+)\s+(\d\S*)(?:\s+/.*)?$", r"\1==\2", line))
        except InvalidRequirement:
            requirement = None
        exact = [each.version for each in requirement.specifier if "==" in each.operator] if requirement else []
        if requirement is None or not (exact or requirement.url) or "*" in "".join(exact):
            raise UserError(
                f"Line {number} of {name} is no exact version ({line[:80]!r}); give what `pip freeze` prints."
            )
        if _applies(requirement.marker, python):
            yield requirement.name, exact[0] if exact else None
