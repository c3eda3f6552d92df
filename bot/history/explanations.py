"""What a culprit did to the things that the consumer and the error name."""

from contextlib import suppress

from bot.check.examination import Examination
from bot.check.explain import changes_named_by, is_named
from bot.check.forecast import timeline_of
from bot.check.model import Finding
from bot.check.timeline import Timeline
from bot.history.foresight import adapting_patch
from bot.history.sources import Sources
from bot.record.history import ApiChange, Ends, Subject
from workers.config.errors import OutageError
from workers.diagnosis import Failure
from workers.git.errors import skipping_unreadable

_MOST_CHANGES = 10


def api_changes(sources: Sources, ends: Ends, failing: Subject, failure: Failure) -> tuple[ApiChange, ...]:
    """The moves and changed declarations of the commit that `failing` builds, those that the error names first."""
    xla, commit = sources.xla, failing.xla
    parent = xla.find(f"{commit}^") or commit
    changes: dict[str, ApiChange] = {}
    # This only explains, so a tree that cannot be read costs no more than the explanation.
    with suppress(OutageError), skipping_unreadable(), timeline_of(xla, parent, commit) as step:
        findings = _in_consumer(sources, ends, failing.tree, step) if failing.tree else []
        named = [it for it in findings if is_named(it.name, failure)]
        for it in named + [it for it in findings if it.certain]:
            change = ApiChange(name=it.name, detail=it.detail, before=it.before, after=it.after, in_consumer=True)
            changes.setdefault(it.name.rpartition("::")[2], change)
        files = (file.partition(":")[0].removeprefix("./") for file in failure.files[:1])
        in_consumer = any(failing.tree and sources.consumer.read(failing.tree, file) for file in files)
        for change in changes_named_by(failure, step):
            changes.setdefault(change.name.rpartition("::")[2], change.but(in_consumer=in_consumer))
    return tuple(changes.values())[:_MOST_CHANGES]


def _in_consumer(sources: Sources, ends: Ends, tree: str, step: Timeline) -> list[Finding]:
    """Replacements are followed up to the bad pin. Symbols are compared across the commit alone, which is quicker."""
    xla, parent, commit = sources.xla, step.commits[0], step.commits[-1]
    last = ends.bad if ends.bad and xla.is_ancestor(commit, ends.bad) else commit
    with sources.examining([tree], parent, last) as [whole]:
        found = [it for it in whole.findings(whole.timeline.last) if it.commit == commit]
        return found + [it for it in Examination(whole.consumer, step).symbols() if it.kind == "symbol"]


def keep_adaptation(sources: Sources, ends: Ends, bad: Subject, culprit: str) -> str:
    """The key of the patch that adapts a tree to the bad pin. Empty if it would not deal with the culprit."""
    xla = sources.xla
    old = ends.good if ends.good and xla.is_ancestor(ends.good, f"{culprit}^") else xla.resolve(f"{culprit}^")
    with sources.examining([str(bad.tree)], old, bad.xla) as [examination]:
        end = examination.timeline.last
        return sources.history.keep(adapting_patch(examination.patch(end))) if examination.patch(end, [culprit]) else ""
