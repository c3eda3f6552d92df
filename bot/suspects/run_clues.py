"""What experiments with a failing build, or its reporter, add to the log."""

import re
from dataclasses import replace

from bot.suspects.backends import backend_in
from bot.suspects.clues import Clues, Sort, Switch, flags_in
from workers.config.model import Value

# A reporter may be wrong, where a cure was seen to work.
_HINTED = 0.7


class RunClues(Value):
    """Like the log, these only steer."""

    backend: str | None = None
    cures: tuple[str, ...] = ()
    """What makes the failure go away: `--FLAG=VALUE`, `pass:NAME` for a disabled pass, or `jax:SETTING`."""
    flips: tuple[str, ...] = ()
    """The names of the flags and settings whose default differs between the two ends."""
    opcodes: tuple[str, ...] = ()
    """Those of the input HLO."""
    hints: tuple[str, ...] = ()
    """What the reporter knows: each a backend, a flag or some words."""


def _switches_in(text: str) -> list[Switch]:
    """The flags, settings and passes that a cure or a hint names."""
    if text.startswith("pass:"):
        return [Switch(name, is_pass=True) for name in re.findall(r"[\w.-]+", text.removeprefix("pass:"))]
    if text.startswith("jax:"):
        return [Switch(_setting(text))]
    found = []
    for name, value in flags_in(text).items():
        # A flag that lists passes is about those passes, not about the code that reads the list.
        found += _switches_in(f"pass:{value}") if "_passes" in name and value else [Switch(name)]
    return found


def _setting(text: str) -> str:
    """The name as the source spells it, from `--name=value`, `jax:name` or `NAME=value`."""
    return text.removeprefix("jax:").lstrip("-").partition("=")[0].strip().lower()


def _add_words(clues: Clues, hint: str) -> None:
    """A hint that is no flag may be a pass, a name in the code, or just words."""
    if re.fullmatch(r"[a-z\d]+(?:-[a-z\d]+)+", hint):
        clues.add_switch(Switch(hint, is_pass=True, weight=_HINTED, relation="a hint names it"))
    elif re.fullmatch(r"\w+", hint) and re.search(r"_|[a-z][A-Z]", hint):
        clues.add_needle(hint, Sort.NAME, _HINTED, "a hint names it")
    if hint and hint.lower() != backend_in(hint):
        clues.hints.append(hint)


def add_run_clues(clues: Clues, run: RunClues) -> None:
    """Put `run` among the log's clues."""
    cures = [switch for cure in run.cures for switch in _switches_in(cure)]
    for switch in cures:
        # Many cures say no more than one: a failure that needs five passes is the fault of one at most.
        action = "disabling that pass" if switch.is_pass else "setting that flag"
        clues.add_switch(replace(switch, weight=len(cures) ** -0.5, relation=f"{action} cures the failure"))
    for hint in run.hints:
        switches = _switches_in(hint)
        for switch in switches:
            clues.add_switch(replace(switch, weight=_HINTED, relation="a hint names it"))
        if not switches:
            _add_words(clues, hint.strip())
    clues.flips += map(_setting, run.flips)
    clues.opcodes |= dict.fromkeys(run.opcodes, "an operation of the failing program")
    if backend := backend_in(run.backend or "") or backend_in(" ".join([*run.hints, *run.cures])):
        clues.backend = backend
    clues.at_run_time |= bool(run.cures or run.opcodes)
