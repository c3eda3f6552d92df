import shutil

import pytest

from tests.support.images import require
from tests.web.site import serving


@pytest.fixture
def site(redis_server):
    with serving(redis_server.url) as running:
        yield running


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    require(program, "Chromium is not installed; run .ci/install")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """Fails the test on any script error, or anything that the content security policy had to block."""
    problems = []
    with chromium.new_context(viewport={"width": 1100, "height": 700}) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda entry: "Content Security Policy" in entry.text and problems.append(entry.text))
        yield page
    assert problems == []
