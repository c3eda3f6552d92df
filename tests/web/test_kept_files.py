import re
from urllib.parse import urljoin

from tests.web.records import proven, trial
from tests.web.site import serving
from workers.trial import KeptFiles


def test_the_pages_lead_to_each_sides_files_and_only_the_token_opens_them(site):
    kept = KeptFiles(files=2, left_out=1)
    site.store.save(proven(trials=[trial(0, "passed", kept=kept), trial(1, "failed", kept=kept)]))
    for name in ("t0", "t1"):
        site.worker.put_files(name, name.encode())

    def downloads(address):
        links = re.findall(r'href="([^"]*/files[^"]*)"', site.get(address, {}).text)
        return [site.get(urljoin(address, link)) for link in links]

    good, bad = downloads(site.links.bisection("b1"))
    assert (good.content, bad.content) == (b"t0", b"t1")
    assert bad.headers["Content-Disposition"] == 'attachment; filename="t1.zip"'
    assert (bad.headers["Content-Type"], bad.headers["X-Content-Type-Options"]) == ("application/zip", "nosniff")
    assert [each.content for each in downloads(site.links.trial("b1", "t0"))] == [b"t0"]
    keys = [site.links.bisection(name).partition("?")[2] for name in ("b1", "b2")]
    assert {site.get(f"/bisections/b1/trials/t1/files?{query}", {}).status_code for query in ("", *keys)} == {401}


def test_public_pages_do_not_make_kept_files_public(redis_server):
    with serving(redis_server.url, {}, public_pages=True) as site:
        site.store.save(proven(trials=[trial(0, "passed"), trial(1, "failed", kept=KeptFiles(files=1))]))
        site.worker.put_files("t1", b"model")
        refusal = site.get("/bisections/b1/trials/t1/files", {})
    assert refusal.status_code == 403 and "XLA_BISECT_PAGE_TOKEN" in refusal.text


def test_files_that_are_gone_have_no_link(site):
    site.store.save(proven(trials=[trial(0, "passed"), trial(1, "failed", kept=KeptFiles(files=2))]))
    whole, one, files = (site.get(f"/bisections/b1{path}") for path in ("", "/trials/t1", "/trials/t1/files"))
    assert "/files" not in whole.text + one.text and "2 files, no longer stored" in one.text
    assert files.status_code == 404 and "are gone" in files.text
