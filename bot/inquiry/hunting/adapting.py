"""Search with what `check` foresees: mend the consumer's tree where another break would hide the target.

Nothing changes until some build has met a foreseen break, since the commands may never build the files in question.
A break that the target names is never mended, and an adapted tree is only ever compared with the same one.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from bot.check.explain import is_named
from bot.history.foresight import adapted_stretches, foresee
from bot.inquiry.case import Case
from bot.inquiry.hunting.hunt import Hunt
from bot.inquiry.signals import Halted
from bot.record.history import XLA, Foreseen, Line
from workers.config.model import digest
from workers.diagnosis import Diagnosis, Failure

# The share of the prior that goes to the commit which removed what the error names.
_FORESEEN_SHARE = 0.9


def foreseen_breaks(case: Case, line: Line) -> tuple[Foreseen, ...]:
    """The breaks along XLA's line, in its order. There are none until a build has met one."""
    failures = _failures_seen(case)
    with suppress(Halted):
        if case.ends.head and failures and line.size > 1 and not line.newest_first:
            read = partial(foresee, ends=case.ends, line=line)
            breaks = case.need_field("what the consumer uses", case.history, "foreseen", read)
            return tuple(sorted(breaks, key=lambda found: found.start)) if _named_by(failures, breaks) else ()
    return ()


def adapted(case: Case, line: Line, failures: Iterable[Failure] = (), spared: Iterable[Foreseen] = ()) -> Line:
    """XLA's line with every foreseen break mended or stepped over, but for those `spared` or that `failures` name."""
    breaks = foreseen_breaks(case, line)
    sought = {found.commit for found in (*spared, *_named_by(tuple(failures), breaks))}
    if not (to_mend := [found for found in breaks if found.commit not in sought]):
        return line
    met = [found for found in _named_by(_failures_seen(case), to_mend) if not found.can_be_mended]
    key, kept = digest(*to_mend, "met", *met)[:12], case.history.adapted_stretches
    read = partial(adapted_stretches, ends=case.ends, line=line, to_mend=to_mend, met=met)
    with suppress(Halted):
        line = line.but(stretches=list(case.need("how to adapt the consumer", kept, key, read)))
    return line


def xla_hunt(case: Case, line: Line) -> Hunt:
    """The search of XLA's line for the bisection's own target."""
    if (target := case.bisection.target) is None:
        return Hunt(case, line, name=XLA)
    return Hunt(case, adapted(case, line, target.failures), name=XLA, prior=prior_for(case, line, target))


def prior_for(case: Case, line: Line, diagnosis: Diagnosis) -> Sequence[float]:
    """The ranking's prior, with most of its weight moved to the first foreseen break that the failure names."""
    named = [found for found in _named_by(diagnosis.failures, foreseen_breaks(case, line)) if found.commit]
    prior = case.ranking(XLA, diagnosis).prior
    if not (lasting := [found.start for found in named if found.stop > line.size]):
        return prior
    prior = prior or (1 / line.size,) * line.size
    return [(1 - _FORESEEN_SHARE) * weight + _FORESEEN_SHARE * (at == lasting[0]) for at, weight in enumerate(prior, 1)]


def _failures_seen(case: Case) -> list[Failure]:
    logs = (case.bisection.target, *(log for trial in case.trusted for log in trial.diagnoses))
    return [failure for log in logs if log for failure in log.failures if failure.test is None]


def _named_by(failures: Sequence[Failure], breaks: Iterable[Foreseen]) -> list[Foreseen]:
    distinct = {failure.error: failure for failure in failures}.values()
    return [found for found in breaks if any(is_named(name, failure) for name in found.names for failure in distinct)]
