"""Where packages come from: the indexes that uv or pip is set up with on this machine."""

import configparser
import os
import re
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote


@dataclass(frozen=True)
class Indexes:
    main: str | None
    """None for the tools' own default."""
    further: tuple[str, ...]
    links: tuple[str, ...]
    """Folders or pages of wheels."""
    links_only: bool
    named: tuple[str, ...] = ()
    """Those of uv's indexes that have a name, as NAME=URL. The name says which variables hold their login."""
    certificates: str | None = None
    trusted_hosts: tuple[str, ...] = ()

    def with_login(self, url: str) -> str:
        name = next((each.partition("=")[0] for each in self.named if each.endswith(f"={url}")), "")
        prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}_"
        user, password = (quote(os.environ.get(prefix + part, ""), safe="") for part in ("USERNAME", "PASSWORD"))
        return url.replace("://", f"://{user}:{password}@", 1) if name and (user or password) else url

    def for_uv(self, *, remote_only: bool) -> dict[str, str]:
        """The same, as uv's environment variables. A container sees no folder of this machine."""
        links = [link for link in self.links if link.startswith("http") or not remote_only]
        variables = {
            "UV_DEFAULT_INDEX": self.with_login(self.main or ""),
            "UV_INDEX": " ".join(map(self.with_login, self.further)),
            "UV_INSECURE_HOST": " ".join(self.trusted_hosts),
            "SSL_CERT_FILE": "" if remote_only else self.certificates or "",
            "UV_FIND_LINKS": ",".join(links),
            "XLA_BISECT_NO_INDEX": "1" * self.links_only,
        }
        return {name: value for name, value in variables.items() if value}


def configured_indexes() -> Indexes:
    """Variables count before files, and uv's settings before pip's."""
    layers = [_variables("UV_"), _variables("PIP_"), _uv_files(), _pip_files()]

    def setting(*names: str) -> list[str]:
        found = next((layer[name] for layer in layers for name in names if layer.get(name)), "")
        return found.replace(",", " ").split()

    # One of uv's indexes may be written as NAME=URL.
    def addresses(*names: str) -> list[str]:
        return [each.partition("=")[2] if "=" in each.partition("/")[0] else each for each in setting(*names)]

    return Indexes(
        main=next(iter(addresses("default-index", "index-url")), None),
        further=tuple(addresses("index", "extra-index-url")),
        links=tuple(
            link if "://" in link else str(Path(link).resolve())
            for link in setting("find-links")
            if "://" in link or Path(link).exists()
        ),
        links_only="".join(setting("no-index")).lower() in ("1", "true", "yes", "on"),
        named=(*setting("default-index"), *setting("index")),
        certificates=next(iter(setting("cert")), None),
        trusted_hosts=tuple(setting("insecure-host", "allow-insecure-host", "trusted-host")),
    )


def _variables(prefix: str) -> dict[str, str]:
    own = ((name.removeprefix(prefix), value) for name, value in os.environ.items() if name.startswith(prefix))
    return {name.lower().replace("_", "-"): value for name, value in own}


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()


def _named(index: dict[str, str]) -> str:
    return f"{index['name']}={index['url']}" if "name" in index else index["url"]


def _uv_files() -> dict[str, str]:
    settings: dict[str, str] = {}
    for path in ("/etc/uv/uv.toml", _config_home() / "uv/uv.toml", os.environ.get("UV_CONFIG_FILE", "")):
        with suppress(OSError, tomllib.TOMLDecodeError):
            table = tomllib.loads(Path(path).read_text())
            indexes = table.pop("index", [])
            table |= table.pop("pip", {})
            table["default-index"] = [_named(index) for index in indexes if index.get("default")]
            table["index"] = [_named(index) for index in indexes if not (index.get("default") or index.get("explicit"))]
            settings |= {
                name: " ".join(map(str, value)) if isinstance(value, list) else str(value)
                for name, value in table.items()
                if value
            }
    return settings


def _pip_files() -> dict[str, str]:
    named, parser = os.environ.get("PIP_CONFIG_FILE", ""), configparser.RawConfigParser()
    usual = ["/etc/pip.conf", Path("~/.pip/pip.conf").expanduser(), _config_home() / "pip/pip.conf"]
    with suppress(configparser.Error):
        parser.read([] if named == os.devnull else [*map(str, usual), f"{sys.prefix}/pip.conf", named])
    sections = (parser[name] for name in ("global", "install") if name in parser)
    return {name.replace("_", "-"): value for section in sections for name, value in section.items()}
