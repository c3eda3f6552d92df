"""Runs at the start of each Python of a trial's test. Needs only Python 3.8.

It notes where the package under trial was loaded from, and changes jax in the ways that no variable can.
"""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

_SOURCE = Path(os.environ.get("XLA_BISECT_OUT", ""), "source")
_MODULE, _, _VERSION = os.environ.get("XLA_BISECT_RELEASE", "").partition("==")


def _note(text: str) -> None:
    with Path(os.environ["XLA_BISECT_REPORT"], "loaded").open("a") as file:
        file.write(f"{text}\n")


def _check_origin(origin: str) -> None:
    path = Path(origin).parent.parent if Path(origin).stem == "__init__" else Path(origin).parent
    if path == _SOURCE or str(path).startswith(os.environ.get("PROJECT_DIR") or "\0"):
        return
    if not str(path).startswith(sys.prefix):
        _note(f"from {origin}")
    elif not any(each.name.lower() == f"{_MODULE}-{_VERSION}.dist-info" for each in path.iterdir()):
        _note("in another version, which it installed itself")


def _accept_any_jaxlib(version: Any) -> None:
    """jax refuses a jaxlib of another release, though most neighbours work together."""
    from importlib import metadata

    version.__version__ = version._minimum_jaxlib_version = metadata.version("jaxlib")


def _apply_setting(jax: Any) -> None:
    """Some of jax's settings read no variable."""
    variable = os.environ["XLA_BISECT_SETTING"]
    name, text = variable.lower(), os.environ[variable]
    usual = jax.config.values.get(name)
    if isinstance(usual, (bool, int, float)):
        jax.config.update(name, bool(int(text)) if isinstance(usual, bool) else type(usual)(text))
    elif isinstance(usual, str):
        jax.config.update(name, text)


def _capture(jax: Any) -> None:
    importlib.import_module("xla_bisect_replay.capture").start(jax)


class _Finder:
    """Finds no module of its own, but acts once the usual finders' module has run."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Any]] = {}
        self._asking = False

    def after(self, module: str, action: Any) -> None:
        self.actions.setdefault(module, []).append(action)

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if self._asking or (name != _MODULE and name not in self.actions):
            return None
        self._asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._asking = False
        if spec and spec.origin and name == _MODULE:
            _check_origin(spec.origin)
        if spec and spec.origin and name in self.actions:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                for action in self.actions[name]:
                    action(module)

            spec.loader.exec_module = exec_module
        return spec


finder = _Finder()
if "XLA_BISECT_REPORT" in os.environ:
    _note("started")
    if _SOURCE.is_dir():
        sys.path.insert(0, str(_SOURCE))
    if os.environ.get("XLA_BISECT_MIXED"):
        finder.after("jax.version", _accept_any_jaxlib)
    if os.environ.get("XLA_BISECT_SETTING"):
        finder.after("jax", _apply_setting)
    if os.environ.get("XLA_BISECT_CAPTURE"):
        finder.after("jax", _capture)
    sys.meta_path.insert(0, finder)
