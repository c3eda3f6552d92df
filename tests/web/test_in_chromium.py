import pytest

from bot.record.request import Origin
from tests.web.records import ERROR, proven, searching, sha, trial
from tests.web.site import TOKEN, WITH_TOKEN
from workers.host.gpus import Gpu
from workers.host.slot import SlotStatus

MARKUP = '</title></svg><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{ 7*7 }}'
EVERY_OUTCOME = {0: "passed", 9: "skipped", 14: "flaky", 17: "error", 20: "running", 40: "failed"}


def busy(**options):
    return searching(trials=[trial(*entry) for entry in EVERY_OUTCOME.items()], **options)


@pytest.mark.slow
def test_signing_in_leads_to_the_page_that_was_asked_for(site, page):
    site.store.save(proven())
    page.goto(f"{site.url}/bisections/b1")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    assert sha(1)[:10] in page.inner_text("#answer")
    page.click(".brand")
    assert "Change 1" in page.inner_text("#recent")


@pytest.mark.slow
def test_a_signed_link_leads_from_the_picture_to_the_error_and_back(site, page):
    site.store.save(proven(trials=[trial(0, "passed"), trial(1, "failed", error_line=700)]))
    site.put_log("t1", "compiling\n" * 699 + f"\x1b[31m{ERROR}\x1b[0m\n" + "linking\n" * 700)
    page.goto(site.links.bisection("b1"))
    page.click("#range .row.failed a")
    page.wait_for_url("**#error")
    assert page.inner_text("#error") == ERROR
    assert 50 < page.locator("#error").bounding_box()["y"] < 650
    page.click("header a")
    assert page.inner_text("#answer .badge") == "culprit"
    assert page.locator("#suspects .badge").all_inner_texts() == ["proven", "unproven"]


@pytest.mark.slow
def test_a_page_follows_the_search_without_a_reload_and_says_when_it_cannot(site, page, redis_server):
    site.store.save(searching(trials=[trial(1, "running")]))
    page.goto(site.links.bisection("b1"))
    page.evaluate("window.sameDocument = true")
    redis_server.stop()
    page.wait_for_selector("#stale")
    redis_server.start()
    site.store.save(proven())
    page.wait_for_selector("#answer.culprit")
    assert page.evaluate("window.sameDocument") and page.is_hidden("#stale")
    assert page.locator("#range .row.running").count() == 0


@pytest.mark.slow
def test_the_front_page_shows_the_queue_and_gains_a_worker(site, page):
    waiting = searching("waiting")
    waiting.progress.place = 2
    site.store.save(waiting)
    page.set_extra_http_headers(WITH_TOKEN)
    page.goto(site.url)
    assert "place 2" in page.inner_text("#queue") and "No worker" in page.inner_text("#workers")
    gpus = tuple(Gpu(uuid=f"GPU-{minor}", model="NVIDIA H100", minor=minor) for minor in range(2))
    site.worker.announce(SlotStatus(name="builder-1", gpus=gpus))
    assert "2 \N{MULTIPLICATION SIGN} NVIDIA H100" in page.inner_text("#workers table")


def test_each_outcome_has_a_word_and_a_shape_of_its_own(site, page):
    site.store.save(busy())
    page.goto(site.links.bisection("b1"))
    rows = page.locator("#range .row")
    assert sorted(rows.locator("text").all_text_contents()) == sorted(EVERY_OUTCOME.values())
    assert len({shape.inner_html() for shape in rows.locator(".shape").all()}) == len(EVERY_OUTCOME)


def test_a_slowdown_is_plotted_higher_after_its_commit(site, page):
    trials = [trial(4, "passed", [10, 11, 12]), trial(5, "failed", [20, 21, 22])]
    site.store.save(proven(size=10, culprit=5, trials=trials))
    page.goto(site.links.bisection("b1"))
    before, after = (column.bounding_box() for column in page.locator("#samples .column").all())
    assert before["x"] < after["x"] and after["y"] + after["height"] < before["y"]
    assert page.locator("#samples .sample").count() == 6


@pytest.mark.slow
def test_titles_names_and_logs_stay_text(site, page):
    bisection = proven(text=MARKUP)
    origin = Origin(kind="nightly", job=MARKUP, job_url="javascript:window.ran=1")
    bisection.request = bisection.request.model_copy(update={"origin": origin})
    site.store.save(bisection)
    site.put_log("t1", MARKUP)
    page.set_extra_http_headers(WITH_TOKEN)
    for path in ("/", "/bisections/b1", "/bisections/b1/trials/t1"):
        page.goto(site.url + path)
        assert MARKUP in page.inner_text("main")
        assert page.locator("body img, body script, [href^='javascript']").count() == 0


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
@pytest.mark.slow
def test_a_phone_shows_the_page_in_its_scheme_with_nothing_from_outside(site, page, scheme, dark):
    site.store.save(busy(size=17_000, candidates=range(1, 41), text="long" * 100))
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.set_viewport_size({"width": 380, "height": 700})
    page.emulate_media(color_scheme=scheme)
    page.goto(site.links.bisection("b1"))
    red = page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")
    assert (red < 128) == dark
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert all(url.startswith(site.url) for url in fetched)
