"""Where trials run, what they may cost, and when one serves again."""

import pytest

from bot.report.comment import render_comment
from bot.service.embedded_redis import EmbeddedRedis
from tests.support.threaded import threaded_service
from tests.support.trials import CHECK
from workers.queue.connection import connect

FORK = {"trust": "fork:stranger/plugin"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with EmbeddedRedis(folder) as server, connect(server.url) as redis, threaded_service(folder, redis) as service:
        service.control()
        service.worker()
        yield service


def last_two(service, **request):
    """A range that takes one build of each end, and then the repeats of the proof."""
    good, bad = service.upstream.commits[2:4]
    return {"good": good, "bad": bad} | request


def searched(bisection):
    """How many builds the search itself needed. A proof is always made afresh."""
    assert not any(trial.result.reused_from for trial in bisection.trials if trial.repeat)
    return sum(trial.built and not trial.repeat for trial in bisection.trials)


def test_trials_in_containers_serve_later_bisections_until_a_retry(service, shell_image):
    question = {"request": last_two(service), "image": shell_image}
    assert searched(service.solved(service.submit(**question))) == 2
    second = service.solved(service.submit(**question))
    assert searched(second) == 0
    service.requests.retry(second.id)
    assert searched(service.solved(second.id)) == 2


def test_a_forks_trials_serve_only_that_fork(service, shell_image):
    question = {"image": shell_image, "build": f"true; {CHECK}"}
    requests = (last_two(service, **FORK), last_two(service), last_two(service, **FORK))
    assert [searched(service.solved(service.submit(request, **question))) for request in requests] == [2, 2, 0]


@pytest.mark.slow
def test_trials_outside_containers_serve_nobody(service):
    assert [searched(service.solved(service.submit(last_two(service)))) for _ in range(2)] == [2, 2]


def test_a_skip_is_tried_again_by_a_later_bisection(service, shell_image):
    question = {"request": last_two(service), "image": shell_image, "build": "exit 125"}
    first, second = (service.finished(service.submit(**question)) for _ in range(2))
    assert first.builds == second.builds > 0


@pytest.mark.parametrize(("limit", "value"), [("daily_builds", 1), ("daily_hours", 1e-9)])
@pytest.mark.slow
def test_a_repository_that_has_spent_its_day_waits_while_others_go_on(service, limit, value):
    spender = service.submit({"repo": f"acme/{limit}"}, limits={limit: value})
    waiting = service.when(spender, lambda bisection: bisection.progress.waiting_for)
    assert f"limits.{limit}" in render_comment(waiting)
    service.solved(service.submit())
    assert service.store.load(spender).builds == 1


@pytest.mark.slow
def test_a_test_is_run_again_on_the_slot_that_holds_its_build(threaded):
    threaded.control()
    for _ in range(2):
        threaded.worker()
    two_in_three = 'echo >> "$XLA_BISECT_OUT/runs"; [ $(($(wc -l < "$XLA_BISECT_OUT/runs") % 3)) = 0 ] || '
    bisection = threaded.solved(threaded.submit(build="true", test=two_in_three + CHECK))
    held = {}
    for trial in bisection.trials:
        if trial.rerun:
            assert held[trial.slot] == trial.subject and not trial.built
        held[trial.slot] = trial.subject
    assert any(trial.rerun for trial in bisection.trials)
