import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import PATIENCE, QUICK, palpilot


@pytest.fixture(scope="module")  # while it lasts, no other event loop can run
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("there is no chromium on the PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, or if anything is fetched from another site."""
    faults = []
    with browser.new_context(viewport={"width": 1000, "height": 700}) as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.on("weberror", lambda it: faults.append(it.error))
        context.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
        context.on("request", lambda it: "//127.0.0.1:" in it.url or faults.append(it.url))
        yield context.new_page()
    assert not faults


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("web") / "finished"
    options = ["--agents", 1, "--speed", 1000, "--generations", 4, "--dir", directory]
    done = palpilot("run", *QUICK, *options)
    assert done.returncode == 0, done.stderr
    return directory
