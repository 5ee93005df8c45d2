"""The play page, in a browser."""

import json
import subprocess
from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from learner.store.reader import History
from tests.palpilot.web.pages import Serving, moves
from tests.processes import COMMAND, wait_until

HIDE = """() => {
    Object.defineProperty(document, "hidden", { value: true, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
    delete document.hidden;
}"""


def listen(page):
    """Returns a function that waits for news from the game that meets a condition."""
    news = []

    def follow(socket):
        socket.on("framereceived", lambda text: news.append(json.loads(text)))

    def until(condition):
        def found():
            page.evaluate("0")  # lets events in
            return next((it for it in news if it["scene"] and condition(it)), None)

        news.clear()
        return wait_until(found)

    page.on("websocket", follow)
    return until


def person(news):
    return news["scene"]["ships"][1]


def test_keys_turn_the_ship_and_fire(page):
    until = listen(page)
    with Serving("play", "idle") as game:
        page.goto(game.url)
        expect(page.locator("#state")).to_have_text("paused")
        facing = person(until(lambda _: True))["heading"]
        page.keyboard.down("ArrowLeft")
        until(lambda news: person(news)["heading"] != facing)
        expect(page.locator("[data-key=left]")).to_have_class("down")
        page.keyboard.down("Space")
        until(lambda news: any(shot["owner"] == 1 for shot in news["scene"]["shots"]))
        moves(page.locator("canvas"))
        page.keyboard.press("Escape")
        expect(page.locator("#state")).to_have_text("paused")

        page.context.new_page().goto(game.url)
        expect(page.locator("#state")).to_have_text("moved")
        assert game.stop() == 0


def test_a_persons_trials_count_unless_the_tab_was_hidden(page, tmp_path):
    until, run = listen(page), tmp_path / "run"
    small = ["--set", "population=2", "--set", "trial_seconds=1", "--set", "interval=1"]
    with Serving("play", "--learn", "--dir", run, *small) as game:
        page.goto(game.url)
        expect(page.locator("#round-length")).to_contain_text("A round is 2 trials")
        # Hidden from within the page, so that a slow test cannot let the trial end first.
        page.evaluate(f"""() => {{
            const hide = {HIDE};
            const watcher = new MutationObserver(() => {{
                if (now.textContent.includes("a trial,")) hide(), watcher.disconnect();
            }});
            watcher.observe(now, {{ childList: true }});
        }}""")
        page.keyboard.down("ArrowLeft")
        expect(page.locator("#counted")).to_contain_text("0 trials scored; 1 not scored")
        with closing(History.of(run)) as history:
            assert history.live_trials(1) == {}

        page.keyboard.down("ArrowRight")
        until(lambda news: news["learning"]["round"] == 2)
        with closing(History.of(run)) as history:
            assert [trial.agent for trial in history.live_trials(1).values()] == ["person"] * 2
        assert game.stop() == 0


@pytest.mark.slow
def test_a_learner_starts_from_ace_and_watches_the_person_with_no_trials(page, tmp_path):
    run, keys = tmp_path / "run", ("ArrowLeft", "ArrowUp", "ArrowRight", "Space")

    def believes():
        for key in keys:
            page.keyboard.press(key, delay=100)
        with closing(History.of(run)) as history:
            return (belief := history.beliefs().get("person")) and belief["grounds"]

    with Serving("play", "--learn", "--dir", run, "--set", "threads=1") as game:
        page.goto(game.url)
        expect(page.locator("#now")).to_contain_text("It watches how you fly")
        wait_until(believes)
        assert game.stop() == 0
    with closing(History.of(run)) as history:
        assert history.live_trials(1) == {}
        assert history.generations()[0].mean_fitness > 8000  # far above an untrained `net`
    packed = subprocess.run([*COMMAND, "pack", run], capture_output=True, check=True).stdout
    champions = {path.name for path in run.glob("champion*.json")}
    assert len(champions) > 1
    assert champions <= set(ZipFile(BytesIO(packed)).namelist())
