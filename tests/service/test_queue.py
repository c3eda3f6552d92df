"""Who gets a slot. The slots here are only announced, and the test takes the coordinator's steps itself."""

import pytest

from bot.coordinator.advance import advance
from bot.coordinator.prepare import prepare
from bot.queue.fair_share import Claim, Ticket, allot
from bot.record.request import Origin
from bot.report.comment import render_comment
from workers.host.gpus import Gpu
from workers.host.slot import SlotStatus
from workers.queue.channel import WorkerEnd
from workers.trial import Need, TrialResult, Trouble

H100, T4 = (Gpu(uuid=f"GPU-{model}", model=f"NVIDIA {model}", minor=0) for model in ("H100", "T4"))


def queue(service, **options):
    name = service.submit(**options)
    prepare(service.store, name, service.state, lambda: None)
    step(service, name)
    return name


def step(service, name):
    return advance(service.store, service.fleet, name).bisection


def announce(service, name, **status):
    WorkerEnd(service.redis, service.settings.service).announce(SlotStatus(name=name, **status))


def slots_of(bisection):
    return [trial.slot for trial in bisection.running]


@pytest.mark.parametrize(
    ("need", "unable", "able", "said"),
    [
        ({"gpus": 1}, {}, {"gpus": (T4,)}, "No worker has 1 GPU"),
        ({"gpus": 1, "gpu_model": "H100"}, {"gpus": (T4,)}, {"gpus": (H100,)}, "No worker has 1 H100 GPU"),
        ({}, {"runs_locally": False}, {}, "No worker runs trials outside containers"),
        ({"image": "builder"}, {"engine_down": True}, {}, "No worker can reach its Docker engine"),
        ({}, {"disk_full": True}, {}, "No worker has free disk space"),
        ({}, {"draining": True}, {}, "No worker takes new trials"),
    ],
)
def test_a_trial_waits_for_a_worker_that_has_what_it_needs_and_says_so(threaded, need, unable, able, said):
    name = queue(threaded, **need)
    assert "No worker is running" in render_comment(step(threaded, name))
    announce(threaded, "unable", **unable)
    waiting = step(threaded, name)
    assert waiting.trials == [] and said in render_comment(waiting)
    announce(threaded, "able", **able)
    assert slots_of(step(threaded, name)) == ["able"]


def test_a_person_goes_before_an_older_nightly(threaded):
    nightly = queue(threaded, request={"origin": Origin(kind="nightly")})
    person = queue(threaded)
    announce(threaded, "only")
    assert "in place 2 of the queue" in render_comment(step(threaded, nightly))
    assert slots_of(step(threaded, person)) == ["only"]


def test_a_repository_with_many_requests_does_not_keep_out_another(threaded):
    first, second = queue(threaded), queue(threaded)
    other = queue(threaded, request={"repo": "acme/other"})
    for slot in ("a", "b"):
        announce(threaded, slot)
    assert [len(step(threaded, name).running) for name in (first, second, other)] == [1, 0, 1]


def ticket(name, repo, created, gpus=0):
    return Ticket(bisection=name, repo=repo, nightly=False, created=created, need=Need(gpus=gpus))


def test_repositories_take_turns_on_one_slot():
    slot, tickets = [SlotStatus(name="only")], [ticket("old", "a", 1), ticket("new", "b", 2)]
    assert allot(slot, tickets, [], {}) == {"only": "old"}
    assert allot(slot, tickets, [], {"a": 10}) == {"only": "new"}
    assert allot(slot, tickets, [], {"a": 10, "b": 11}) == {"only": "old"}
    assert allot(slot, tickets, [Claim(bisection="old", repo="a")], {"a": 10, "b": 11}) == {"only": "new"}


def test_a_gpu_is_left_for_the_trial_that_needs_one():
    slots = [SlotStatus(name="gpu", gpus=(T4,)), SlotStatus(name="cpu")]
    tickets = [ticket("plain", "a", 1), ticket("cuda", "b", 2, gpus=1)]
    assert allot(slots, tickets, [], {}) == {"cpu": "plain", "gpu": "cuda"}


def test_a_turn_is_not_spent_on_a_slot_that_the_bisection_found_unfit(threaded):
    first = queue(threaded)
    announce(threaded, "a")
    bisection = step(threaded, first)
    bisection.trials[0].result = TrialResult(trouble=Trouble(kind="unfit", reason="It lacks the path."))
    threaded.fleet.settle(bisection, bisection.trials, Need(executor="local"))
    assert [each.shuns for each in threaded.fleet._tickets()] == [("a",)]
    tickets = [ticket("first", "x", 0).but(shuns=("a",)), ticket("second", "y", 1)]
    assert allot([SlotStatus(name="a"), SlotStatus(name="b")], tickets, [], {}) == {"a": "second", "b": "first"}
