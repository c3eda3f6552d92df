"""The pages of a search that the real service runs."""

import re

import pytest

from tests.github.world import CULPRIT, ERROR, World
from tests.support.service import running_service, until
from tests.web.site import TOKEN

REPO, PUBLIC = "acme/plugin", "https://bisect.example.com"


@pytest.mark.slow
def test_the_comments_link_shows_the_search_end_and_leads_to_the_error(github, page, tmp_path):
    world = World(tmp_path)
    pull = github.add_repo(REPO).open_pull(world.base, world.branch())
    options = {"workers": 0, "env": {"XLA_BISECT_PAGE_TOKEN": TOKEN}}
    with running_service(
        tmp_path, github, {REPO: world.settings()}, {"service": {"url": PUBLIC}}, **options
    ) as service:
        github.send(github.events.comment(pull, "/bisect"))
        [comment] = until(lambda: pull.bot_comments)
        page.goto(service.url + re.search(rf"{PUBLIC}(/bisections/\w+\?key=\w+)", comment.body)[1])
        assert page.inner_text("#answer .badge") == "queued"
        service.spawn("worker")
        assert world.xla[CULPRIT][:10] in page.inner_text("#answer.culprit h1")
        page.locator("#answer a[href*='/trials/']").last.click()
        assert page.inner_text("#error") == ERROR
