import pytest
import requests

from bot.report.links import link_key
from tests.web.records import proven
from tests.web.site import SECRET, TOKEN, WITH_TOKEN, serving

OF_ONE = ["/bisections/b1", "/bisections/b1/trials/t1", "/bisections/b1/trials/t1/log"]
PAGES = ["/", *OF_ONE]


def fill(site):
    site.store.save(proven("b1"))
    site.store.save(proven("b2", culprit=5))
    site.put_log("t1", "the first log")
    site.put_log("t5", "the second log")


def statuses(site, paths, query="", headers=None):
    return {site.get(path + query, headers).status_code for path in paths}


def test_pages_need_the_token(site):
    fill(site)
    assert statuses(site, PAGES, headers=WITH_TOKEN) == {200}
    assert statuses(site, [*PAGES, "/bisections/missing"]) == {401}
    for wrong in ({"Authorization": "Bearer é"}, {"Authorization": "Bearer"}, {"Cookie": f"xla-bisect={TOKEN}"}):
        assert statuses(site, PAGES, headers=wrong) == {401}


def test_a_signed_link_opens_one_bisection_and_nothing_else(site):
    fill(site)
    query = f"?key={link_key(SECRET, 'b1')}"
    assert statuses(site, OF_ONE, query) == {200}
    assert statuses(site, ["/", "/bisections/b2", "/bisections/b2/trials/t5"], query) == {401}
    assert statuses(site, ["/bisections/b1/trials/t5", "/bisections/b1/trials/t5/log"], query) == {404}
    assert statuses(site, OF_ONE, "?key=é") == {401}


def test_public_pages_need_nothing(redis_server):
    with serving(redis_server.url, {}, public_pages=True) as site:
        fill(site)
        assert statuses(site, PAGES) == {200}


def test_with_no_secret_set_nothing_opens_and_no_delivery_is_taken(redis_server):
    with serving(redis_server.url, {}) as site:
        fill(site)
        empty = {"Authorization": "Bearer ", "Cookie": "xla-bisect="}
        assert statuses(site, PAGES, f"?key={link_key('', 'b1')}", empty) == {403}
        assert "XLA_BISECT_PAGE_TOKEN" in site.get("/").text
        assert requests.post(site.url, {"token": ""}).status_code == 403
        assert requests.post(f"{site.url}/webhook", json={}).status_code == 503


def test_the_login_cookie_is_guarded_and_is_not_the_token(redis_server):
    with serving(redis_server.url, url="https://bisect.example.com") as site:
        cookie = requests.post(site.url, {"token": TOKEN}, allow_redirects=False).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "Secure" in cookie and TOKEN not in cookie


@pytest.mark.parametrize(("token", "status"), [("wrong", 401), ("x" * 5000, 413)], ids=["wrong", "oversized"])
def test_a_bad_login_sets_no_cookie(site, token, status):
    reply = requests.post(site.url, {"token": token})
    assert (reply.status_code, reply.headers.get("Set-Cookie")) == (status, None)


def test_every_page_forbids_outside_content_and_keeps_its_address_private(site):
    fill(site)
    for headers in (site.get(path).headers for path in [*PAGES, "/missing"]):
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert (headers["Referrer-Policy"], headers["X-Content-Type-Options"]) == ("no-referrer", "nosniff")


def test_secrets_in_titles_and_logs_are_hidden(site, monkeypatch):
    monkeypatch.setenv("XLA_BISECT_WEBHOOK_SECRET", SECRET)
    leak = f"{SECRET} ghp_{'a' * 36} https://user:hunter2@example.com"
    site.store.save(proven(text=leak))
    site.put_log("t1", leak)
    for text in (site.get(path).text for path in PAGES):
        assert "***" in text and not [secret for secret in (SECRET, "ghp_", "hunter2") if secret in text]
