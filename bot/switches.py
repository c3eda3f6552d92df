"""What the surveys of two releases suggest: switches to try, and clues for the ranking. None of it decides anything."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bot.record.triage import Programs, Switch, Triage, Variables
from bot.suspects import RunClues
from workers.diagnosis import Failure
from workers.trial import Survey

_BACKENDS = ("cpu", "gpu", "tpu")
# Of each kind, so that a backend with hundreds of flags still takes minutes.
_MOST_OF_A_KIND = 40
# Flags that change only what is written down about a compile.
_ONLY_REPORTS = re.compile(
    r"_(?:dumps?|dumping|log|logging|debug|profile|profiling|annotate|crash|verify|verification)(?:_|$)"
)
_SHORTEST_WORD = 3
_CLOCK = re.compile(
    r"\b(?:time(?:it|r|s|d|out)?|perf_counter\w*|monotonic\w*|process_time\w*|datetime|date|clock\w*|benchmark\w*"
    r"|\w*seconds?|secs?|\d\s?[mnuµ]?s|elapsed|slow\w*|took|latency|throughput)\b",
    re.IGNORECASE,
)


def candidates(good: Survey | None, bad: Survey, words: Sequence[str]) -> list[Switch]:
    """Changed defaults, then passes, then features. What is new, or is named by one of `words`, comes first in each."""
    wanted = {word for text in words for word in _words(text)}
    chosen: dict[Variables, Switch] = {}
    for kind in (_changed_defaults(good, bad), _passes(good, bad), _features(good, bad)):
        ranked = sorted(kind, key=lambda switch: (not wanted & _words(switch.name), not switch.new))
        for switch in ranked[:_MOST_OF_A_KIND]:
            chosen.setdefault(switch.variables, switch)
    return list(chosen.values())


def _words(text: str) -> set[str]:
    found = {word for word in re.findall(r"[a-z0-9]+", text.lower()) if len(word) >= _SHORTEST_WORD}
    return found - {"xla", "jax", "use", "enable", *_BACKENDS}


def _flag(name: str, value: str) -> Variables:
    return (("XLA_FLAGS", f"--{name}={value.rstrip(',')}"),)


def _own_flags(survey: Survey) -> Mapping[str, str]:
    """Those that can bear on the backend that ran. If that is unknown, any can."""
    flags = {name: value for name, value in survey.flags.items() if name not in survey.idle_flags}
    others = tuple(f"xla_{name}_" for name in _BACKENDS if survey.backend and name != survey.backend)
    return {name: v for name, v in flags.items() if not (name.startswith(others) or _ONLY_REPORTS.search(name))}


def _changed_defaults(good: Survey | None, bad: Survey) -> Iterator[Switch]:
    if good is None:
        return
    for name, value in _own_flags(bad).items():
        if (old := good.flags.get(name, value)) != value:
            yield Switch(kind="default", name=name, variables=_flag(name, old), forward=_flag(name, value))
    for name, value in bad.settings.items():
        if (old := good.settings.get(name, value)) != value and not _ONLY_REPORTS.search(name):
            back, forward = (((name.upper(), each),) for each in (old, value))
            yield Switch(
                kind="default", name=name, variables=back, forward=forward, needs_code=name in bad.unread_settings
            )


def _passes(good: Survey | None, bad: Survey) -> Iterator[Switch]:
    for name in bad.passes:
        new = good is not None and name not in good.passes
        yield Switch(kind="pass", name=name, variables=_flag("xla_disable_hlo_passes", name), new=new)


def _features(good: Survey | None, bad: Survey) -> Iterator[Switch]:
    """The flags that every backend shares come first, as they are few."""
    for name, value in sorted(_own_flags(bad).items(), key=lambda flag: flag[0].startswith(f"xla_{bad.backend}_")):
        new = good is not None and name not in good.flags
        if value == "true" or value.endswith(","):
            yield Switch(kind="feature", name=name, variables=_flag(name, "false" * (value == "true")), new=new)
        elif name.endswith("_level") and value.isdigit() and int(value):
            yield Switch(kind="level", name=name, variables=_flag(name, "0"))
    for name, value in bad.settings.items():
        if good and good.settings and name not in good.settings and value == "1" and not _ONLY_REPORTS.search(name):
            yield Switch(
                kind="feature",
                name=name,
                variables=((name.upper(), "0"),),
                new=True,
                needs_code=name in bad.unread_settings,
            )


def breadth(switch: Switch) -> tuple[int, bool]:
    """Lowest for the cure that changes least.

    An old default restores just what the good release did. A pass or feature that is new was not needed until now. One
    that both releases use is likelier to be needed, and a pass more so than a feature, which has a flag for a reason.
    """
    if switch.kind == "default":
        return 0, not switch.reproduces
    if switch.kind == "level":
        return 3, False
    return (1, switch.kind != "pass") if switch.new else (2, switch.kind == "pass")


def compare_programs(good: Survey | None, bad: Survey) -> Programs | None:
    """The bad release may stop early, so it is enough that the good one was given all that it was."""
    if good is None or not good.modules:
        return None
    if not bad.modules:
        return "none"
    return "same" if set(bad.modules) <= set(good.modules) else "different"


def run_clues(triage: Triage, good: Survey | None, bad: Survey, hints: tuple[str, ...]) -> RunClues:
    return RunClues(
        backend=triage.backend,
        cures=tuple(map(_as_clue, triage.switches)),
        flips=tuple(switch.name for switch in candidates(good, bad, ()) if switch.kind == "default"),
        opcodes=tuple(map(_as_hlo, triage.reproducer.opcodes)) if triage.reproducer else bad.opcodes,
        hints=hints,
    )


def _as_hlo(opcode: str) -> str:
    return opcode.removesuffix("_general").removesuffix("_in_dim").replace("_", "-")


def _as_clue(switch: Switch) -> str:
    variable, value = switch.variables[0]
    if switch.kind == "pass":
        return f"pass:{switch.name}"
    return value if variable == "XLA_FLAGS" else f"jax:{switch.name}"


def speaks_of_time(failure: Failure, test: str, files: Iterable[bytes]) -> bool:
    """Whether a test may be about speed, by its error, its command or its files."""
    texts = (failure.error, test, *(content.decode(errors="replace") for content in files))
    return any(map(_CLOCK.search, texts))
