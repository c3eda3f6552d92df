"""Is it one of the projects between the consumer and XLA? Each is searched in turn, from the outside in."""

from functools import partial

from bot.history.lines import lay_out_between, lay_out_project
from bot.inquiry.case import Case
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.questions.answering import answer
from bot.record.history import XLA, Subject
from bot.record.verdict import Verdict
from workers.config.model import digest


def further_in(case: Case, good: Subject, bad: Subject, depth: int = 0) -> Verdict | None:
    """The culprit among what two subjects pin from `depth` inward. None if the cause lies further out."""
    if not good.via or list(good.on_the_way) != list(bad.on_the_way):
        return None
    moved = [at for at in range(depth, len(bad.via)) if good.via[at].commit != bad.via[at].commit]
    if moved:
        old, new = good.via[moved[0]], bad.via[moved[0]]
        name, lay_out = (
            new.name,
            partial(lay_out_project, name=new.name, good=old.commit, bad=new.commit, sides=(bad, good)),
        )
    elif depth and good.xla != bad.xla:
        name, lay_out = XLA, partial(lay_out_between, ends=case.ends, good=good, bad=bad)
    else:
        return None
    key = f"{name} in the update {digest(good, bad)[:8]}"
    hunt = Hunt(case, case.line(key, lay_out), "Searching inside the pin update", key)
    found = hunt.run()
    if found.sides is None:
        return None
    before, after = (side.subject for side in found.sides)
    inner = further_in(case, before, after, moved[0] + 1) if moved else None
    if inner and (inner.commit or not found.step):
        return inner
    verdict = answer(hunt)
    return verdict if verdict.commit or verdict.kind == "range" else None
