"""Whole bisections on the scripted fleet, in a few milliseconds each."""

from benchmarks.histories import pointing_at
from benchmarks.scripted import Reply, number_of, run_scripted, scripted_history, sha
from bot.inquiry.case import Case, Offer
from bot.inquiry.inquire import inquire
from bot.inquiry.signals import Unfinished
from bot.record.request import Request
from tests.support.bisecting import OTHER, TARGET, Answer
from workers.config.settings import Limits, Repo
from workers.diagnosis import diagnose_text

PASS, SKIP = Reply(), Reply(125)
FAIL, ELSE = Reply(1, TARGET), Reply(1, OTHER)


def along(replies):
    """A step that gives, from each commit on, the reply listed for it. A reply may be a function of the call."""

    def step(call):
        reply = replies.get(max((start for start in replies if start <= call.at), default=None), PASS)
        return reply(call) if callable(reply) else reply

    return step


def bisect(
    size,
    *,
    build=None,
    test=None,
    log=None,
    suspect=None,
    reverts=None,
    rollbacks=None,
    slots=1,
    scheduler=None,
    repo=None,
    limits=None,
    **asked,
):
    """`build` and `test` are tables for `along`, or functions of the call. `asked` are fields of the request."""
    steps = {"build": build or {}, "test": test or {}}
    steps = {name: step if callable(step) else along(step) for name, step in steps.items()}
    commands = {} if repo and "preset" in repo else {"build": "make"}
    settings = Repo(executor="local", **commands | ({"test": "check"} if test is not None else {}) | (repo or {}))
    if "revision" in asked:
        asked |= {"mode": "verify", "revision": sha(asked["revision"])}
    limits = Limits(backoff_seconds=0, **limits or {})
    request = Request(settings=settings, limits=limits, target=log and diagnose_text(log), **asked)
    history = scripted_history(request, size, pointing_at(size, suspect) if suspect else (), reverts, rollbacks)
    bisection = run_scripted(request, history, lambda call: steps[call.step](call), slots=slots, scheduler=scheduler)
    check_replay(bisection)
    return ScriptedAnswer(bisection)


def check_replay(bisection):
    """Replayed on the finished record, the inquiry changes nothing, and gives the verdict that it gave before."""
    before = bisection.model_dump_json()
    try:
        verdict = inquire(Case(bisection, lambda need: Offer(), 0))
    except Unfinished:
        verdict = None
    assert bisection.model_dump_json() == before
    assert verdict is None or (verdict.kind, verdict.commit) == (bisection.verdict.kind, bisection.verdict.commit)


class ScriptedAnswer(Answer):
    """With commits as their numbers."""

    @property
    def named(self):
        return self["verdict"], self["commit"] and number_of(self["commit"])

    @property
    def candidates(self):
        return list(map(number_of, self["candidates"]))

    def tried(self, *keys):
        return [(number_of(trial["commit"]), *(trial[key] for key in keys)) for trial in self["trials"]]
