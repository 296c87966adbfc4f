import pytest

from tests.conftest import unavailable

from .browser import Analyst, chromium, chromium_path


@pytest.fixture(scope="package")
def browser():
    """For this package only: Playwright holds the event loop, which notebook tests need."""
    if chromium_path() is None:
        unavailable("needs chromium on the PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """An offline tab, in which a script error or a request for anything fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 700})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def explore(tab, tmp_path):
    def open_page(explorer):
        tab.goto("about:blank")
        tab.goto(explorer.save(tmp_path / "page.html").as_uri())
        return Analyst(tab)

    return open_page
