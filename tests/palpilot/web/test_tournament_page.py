"""A tournament's page, opened as a file in a real browser."""

import pytest
from playwright.sync_api import expect

from palpilot import api


@pytest.mark.slow
def test_the_page_replays_its_games_with_no_other_file(browser, tmp_path):
    api.tournament(
        "idle", "sel", "robot", trials=4, trial_seconds=20, threads=1, out=tmp_path / "t"
    )
    alone = (tmp_path / "t/index.html").rename(tmp_path / "alone.html")
    faults = []
    with browser.new_context() as context:
        context.on("weberror", lambda it: faults.append(it.error))
        page = context.new_page()
        page.goto(alone.as_uri())
        expect(page.locator("#standings tr")).to_have_count(4)
        expect(page.locator("#result")).to_contain_text("sel comes first")
        page.locator("#replay").scroll_into_view_if_needed()
        page.select_option("#game", index=2)
        expect(page.locator(".scoreline")).to_contain_text("idle")
        page.click("#play")
        expect(page.locator("#time")).not_to_have_text("0:00 / 0:20")
        page.locator("#seek").fill("320")
        expect(page.locator("#time")).to_have_text("0:20 / 0:20")
    assert not faults
