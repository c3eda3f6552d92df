"""Where released modules and names live now. Importing one by its released name gives the same object."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

MODULES = {
    "bot.history.aftermath": "bot.history.later_commits",
    "bot.inquiry.breaks": "bot.inquiry.questions.breaks",
    "bot.inquiry.crew": "bot.inquiry.slot_planner",
    "bot.inquiry.culprit": "bot.inquiry.questions.culprit",
    "bot.inquiry.dependencies": "bot.inquiry.questions.dependencies",
    "bot.inquiry.fix": "bot.inquiry.questions.fix",
    "bot.inquiry.patience": "bot.inquiry.retries",
    "bot.inquiry.slowdown": "bot.inquiry.questions.slowdown",
    "bot.inquiry.toolchains": "bot.inquiry.questions.toolchains",
    "bot.inquiry.verify": "bot.inquiry.questions.verify",
    "bot.inquiry.way_out": "bot.inquiry.questions.workarounds",
    "bot.service.desk": "bot.queue.requests",
    "bot.service.redis_fleet": "bot.queue.redis_fleet",
    "bot.service.turns": "bot.queue.fair_share",
    "bot.web.links": "bot.report.links",
    "workers.bazel": "workers.run.bazel",
    "workers.cache": "workers.host.cache",
    "workers.channel": "workers.queue.channel",
    "workers.checking_out": "workers.run.checking_out",
    "workers.connection": "workers.queue.connection",
    "workers.disk_watch": "workers.host.disk_watch",
    "workers.executors.engine": "workers.system.docker_engine",
    "workers.folders": "workers.system.folders",
    "workers.git.checkout": "workers.host.checkout",
    "workers.gpus": "workers.host.gpus",
    "workers.jobs": "workers.queue.jobs",
    "workers.locks": "workers.system.locks",
    "workers.metric": "workers.run.metric",
    "workers.outbox": "workers.queue.outbox",
    "workers.pins.patch_flags": "workers.patches.patch_flags",
    "workers.pins.snapshot": "workers.git.snapshot",
    "workers.processes": "workers.system.processes",
    "workers.room": "workers.host.disk_space",
    "workers.runner": "workers.run.runner",
    "workers.slot": "workers.host.slot",
    "workers.steps": "workers.run.steps",
    "workers.trial_log": "workers.run.trial_log",
    "workers.workspace": "workers.host.workspace",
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
    "bot.inquiry.slot_planner": {"Crew": "SlotPlanner"},
    "bot.queue.requests": {"Desk": "RequestQueue"},
    "bot.search": {"Slot": "SearchSlot"},
    "bot.search.belief": {"Evidence": "Likelihoods"},
    "bot.search.model": {"Slot": "SearchSlot"},
    "bot.suspects.evidence": {"Evidence": "Scoreboard"},
    "workers.diagnosis.finding": {"Finding": "LogFinding"},
    "workers.diagnosis.lines": {"Line": "LogLine", "Page": "LogPage"},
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
