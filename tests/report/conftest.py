import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def vocoder():
    return Path(__file__).parents[2] / "examples/vocoder.pte"


@pytest.fixture
def report(modelwhy, tmp_path):
    """Runs a command with --report, and gives the file."""

    def write(*arguments, kind="html"):
        path = tmp_path / f"report.{kind}"
        modelwhy(*arguments, "--report", path, errors="replace")
        return path

    return write


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is missing")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Opens a file in Chromium. Any console message, error, dialog or request fails the test."""
    faults = []
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(15_000)

    def open_page(path):
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, faults.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked))
        page.goto(path.as_uri())
        page.frames[-1].wait_for_selector("canvas[width]")  # painted
        return page

    yield open_page
    context.close()
    assert faults == []
