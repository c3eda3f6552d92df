"""Where released modules and names live now. Importing one by its released name gives the same object."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


def _moved(old: str, new: str, *names: str) -> dict[str, str]:
    return {f"{old}.{name}": f"{new}.{name}" for name in names}


MODULES = {
    **_moved("bot.inquiry", "bot.inquiry.questions", "breaks", "culprit", "dependencies", "fix"),
    **_moved("bot.inquiry", "bot.inquiry.questions", "slowdown", "toolchains", "verify"),
    **_moved("workers", "workers.host", "cache", "disk_watch", "gpus", "slot", "workspace"),
    **_moved("workers", "workers.queue", "channel", "connection", "jobs", "outbox"),
    **_moved("workers", "workers.run", "bazel", "checking_out", "metric", "runner", "steps", "trial_log"),
    **_moved("workers", "workers.system", "folders", "locks", "processes"),
    "bot.history.aftermath": "bot.history.later_commits",
    "bot.inquiry.crew": "bot.inquiry.slot_planner",
    "bot.inquiry.patience": "bot.inquiry.retries",
    "bot.inquiry.way_out": "bot.inquiry.questions.workarounds",
    "bot.service.desk": "bot.queue.requests",
    "bot.service.redis_fleet": "bot.queue.redis_fleet",
    "bot.service.turns": "bot.queue.fair_share",
    "bot.web.links": "bot.report.links",
    "workers.executors.engine": "workers.system.docker_engine",
    "workers.git.checkout": "workers.host.checkout",
    "workers.pins.patch_flags": "workers.patches.patch_flags",
    "workers.pins.snapshot": "workers.git.snapshot",
    "workers.room": "workers.host.disk_space",
}


def _now_in(module: str, *names: str) -> dict[str, str]:
    return {name: f"{module}:{name}" for name in names}


# For each module as it is called now, the names that it lost: a new name in it, or "module:name".
NAMES = {
    "bot.cli.init": {"Findings": "Project"},
    "bot.cli.question": {"Question": "RunOptions"},
    "bot.history.ends": _now_in("bot.history.storing", "read_ends"),
    "bot.history.later_commits": _now_in("bot.history.storing", "read_aftermath", "read_undo", "read_transplant"),
    "bot.history.lines": _now_in(
        "bot.history.storing", "read_xla_line", "read_verify_line", "read_consumer_line", "read_dependency_line"
    ),
    "bot.history.pin_updates": _now_in("bot.history.storing", "read_earlier_states"),
    "bot.inquiry.proof": _now_in("bot.inquiry.conditions", "differences_between"),
    "bot.inquiry.slot_planner": {"Crew": "SlotPlanner"},
    "bot.queue.requests": {"Desk": "RequestQueue"},
    "bot.search": {"Slot": "SearchSlot"},
    "bot.search.belief": {"Evidence": "Likelihoods"},
    "bot.search.model": {"Slot": "SearchSlot"},
    "bot.suspects.evidence": {"Evidence": "Scoreboard"},
    "bot.suspects.places": {"trace_message": "bot.suspects.sources:follow"},
    "workers.diagnosis.finding": {"Finding": "LogFinding"},
    "workers.diagnosis.lines": {"Line": "LogLine", "Page": "LogPage"},
    "workers.host.cache": _now_in("workers.host.disk_space", "trim_caches"),
    "workers.patches.unified": {"Section": "FileDiff"},
    "workers.pins.archives": {"Origin": "ArchiveOrigin"},
    "workers.queue.outbox": {"Parcel": "PendingResult", "settle_estate": "flush_outbox"},
}


class _MovedModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MODULES[module.__name__])


class _ModuleWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def old_name(name: str) -> object:
            if (new := NAMES[self.name].get(name)) is None:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            home, _, name = new.rpartition(":")
            return getattr(import_module(home or self.name), name)

        vars(module)["__getattr__"] = old_name
        super().exec_module(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _MovedModule(name, ""))
        if name in NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ModuleWithOldNames(name, spec.origin)
            return spec
        return None


def install() -> None:
    """Make `import` look in the two tables."""
    sys.meta_path.insert(0, _Finder())
