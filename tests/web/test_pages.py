import re

import pytest

from bot.record.bisection import Wait
from bot.record.history import Subject
from bot.web.placement import place
from bot.web.range_picture import range_panels
from tests.triage.shelf import FAIL, PASS, triage
from tests.web.records import proven, searching, sha, trial
from tests.web.site import WITH_TOKEN
from workers.queue.connection import key
from workers.trial import Nodes, Survey


def numbered(count):
    return "".join(f"output {number}\n" for number in range(1, count + 1))


def lines_shown(html):
    numbers = re.findall(r'data-line="(\d+)"', html)
    return int(numbers[0]), int(numbers[-1])


@pytest.mark.parametrize("size", [1, 2, 47, 48, 281, 3000, 17_000])
@pytest.mark.parametrize("share", [0, 0.6, 1])
def test_the_closest_view_tells_the_answer_from_its_parent(size, share):
    culprit = max(1, int(size * share))
    panels = range_panels(place(proven(size=size, culprit=culprit)))
    [passed], [failed] = panels[-1].rows["passed"], panels[-1].rows["failed"]
    assert len(panels[0].window) == size + 1 and len(panels) <= 3
    assert passed.x > 0 and failed.x - passed.x > 2 and failed.x == panels[-1].answer < 100


def test_the_bars_of_a_huge_range_are_few_and_hold_the_whole_belief(site):
    bisection = searching(size=17_000)
    [panel] = range_panels(place(bisection))
    assert sum(bar.chance for bar in panel.bars) == pytest.approx(1)
    site.store.save(bisection)
    assert len(site.get("/bisections/b1").content) < 100_000


def test_a_fix_is_drawn_on_the_commit_that_passes():
    [searched] = range_panels(place(searching(size=10, candidates=[4], newest_first=True)))
    [finished] = range_panels(place(proven(size=10, culprit=4, newest_first=True)))
    [bar], [passed] = searched.bars, finished.rows["passed"]
    assert bar.first.sha == passed.commit.sha == sha(3) and finished.answer == passed.x


def test_after_the_verdict_the_first_guess_replaces_the_belief():
    [panel] = range_panels(place(proven(size=10, culprit=4)))
    assert [bar.chance for bar in panel.bars] == [0.1] * 10


def test_side_experiments_are_listed_but_not_drawn(site):
    subjects = [Subject(xla=sha(9), environment="clang-19"), Subject(xla=sha(9), patches=("revert",)), Subject(xla="f")]
    asides = [trial(9, "passed").model_copy(update={"subject": subject}) for subject in subjects]
    bisection = searching(trials=[trial(9, "failed"), *asides])
    [panel] = range_panels(place(bisection))
    assert (len(panel.rows["failed"]), panel.rows["passed"]) == (1, [])
    site.store.save(bisection)
    assert site.get("/bisections/b1").text.count(">Log</a>") == 4


def test_a_bisection_with_no_history_yet_has_a_page(site):
    bisection = searching()
    bisection.history.lines.clear()
    site.store.save(bisection)
    assert "queued" in site.get("/bisections/b1").text


def test_a_long_log_is_paged_from_its_error(site):
    site.store.save(searching(trials=[trial(1, "failed", error_line=5000), trial(2, "running")]))
    for name in ("t1", "t2"):
        site.put_log(name, numbered(9000))
    page = site.get("/bisections/b1/trials/t1").text
    assert 'id="error">output 5000<' in page and lines_shown(page) == (4500, 5499)
    assert lines_shown(site.get("/bisections/b1/trials/t1?from=5500").text) == (5500, 6499)
    assert lines_shown(site.get("/bisections/b1/trials/t1?from=99999").text) == (9000, 9000)
    assert lines_shown(site.get("/bisections/b1/trials/t2").text) == (8001, 9000)
    assert site.get("/bisections/b1/trials/t1/log").text == numbered(9000)


def test_a_reused_result_shows_the_log_of_the_trial_that_made_it(site):
    site.store.save(searching(trials=[trial(1, "failed", error_line=2, reused_from="elsewhere")]))
    assert "No log is stored" in site.get("/bisections/b1/trials/t1").text
    site.put_log("elsewhere", "a\rb\x0cc\nthe error\n")
    assert 'id="error">the error<' in site.get("/bisections/b1/trials/t1").text


@pytest.mark.parametrize(("asked", "shown"), [("2", 2), ("0", 1), ("-1", 1), ("x", 1), ("99", 3), ("9" * 5000, 1)])
def test_any_page_number_gives_a_page(site, asked, shown):
    for number in range(60):
        site.store.save(proven(f"b{number}", size=2))
    assert f"Page {shown} of 3" in site.get(f"/?page={asked}").text


def test_an_unchanged_page_is_not_sent_again(site):
    site.store.save(searching())
    known = WITH_TOKEN | {"If-None-Match": site.get("/bisections/b1").headers["ETag"]}
    assert site.get("/bisections/b1", known).status_code == 304
    site.store.save(proven())
    assert site.get("/bisections/b1", known).status_code == 200


def test_a_record_of_a_newer_format_spoils_only_its_own_page(site, redis):
    site.store.save(searching())
    redis.set(key("bisection", "b1"), '{"format": 4}')
    assert "upgrade xla-bisect" in site.get("/bisections/b1").text
    assert site.get("/").status_code == 200


def test_a_triage_shows_its_findings_and_its_trials_by_rung(site):
    def test(number, call):
        return FAIL if number >= 2 and not call.spec.recipe.test_variables else PASS

    bisection = triage(test, size=2, good="1.0", surveys={2: Survey(passes=("hoisting",))}).bisection
    site.store.save(bisection)
    page = site.get(f"/bisections/{bisection.id}").text
    assert re.findall(r"<h2>(\w[\w ]*?) <small>", page) == ["Without a build", "Releases", "Switches"]
    assert "XLA_FLAGS=--xla_disable_hlo_passes=hoisting" in page
    assert "toy 1.2" in site.get(f"/bisections/{bisection.id}/trials/{bisection.trials[0].id}").text


def test_the_pages_give_waits_as_text_and_gpu_time_and_nodes(site):
    done = trial(0, "passed", gpu_seconds=20, nodes=Nodes(build=("cpu1",), test=("gpu1", "gpu2")))
    bisection = searching(trials=[done, trial(3, "running")])
    bisection.progress.waits = {"t3": Wait(words="in Slurm's queue (<b>)", since=0, shown=True)}
    site.store.save(bisection)
    for path in ("/", "/bisections/b1", "/bisections/b1/trials/t3"):
        assert "aiting in Slurm&#39;s queue (&lt;b&gt;)." in site.get(path).text
    whole, one = (site.get(f"/bisections/b1{path}").text for path in ("", "/trials/t0"))
    assert all("build time 7 min, GPU time 20 s" in text for text in (whole, one))
    assert "Built on<dd>cpu1" in one and "Tested on<dd>gpu1, gpu2" in one
