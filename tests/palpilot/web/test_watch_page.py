"""The watch page, in a browser, against real runs."""

import json
import re
import sqlite3
from contextlib import ExitStack, closing
from shutil import copytree

import pytest
from playwright.sync_api import expect

from palpilot.reports import write_report
from protocol.transport.keys import make_keys
from tests.palpilot.web.pages import Serving, moves, picture
from tests.processes import QUICK, Running, free_port, wait_until

MARKUP = "<b>x</b><img src=y>"
NEXT_DRAWING = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
SIMULATED, LIVE = 0, 2  # among the curves


def curve_ends_at(page, trace=SIMULATED):
    return page.evaluate("trace => curves.data?.[trace].x.at(-1) ?? 0", trace)


@pytest.mark.slow
def test_the_page_follows_a_run_through_a_lost_agent_and_a_restart(page, tmp_path):
    run, keys, address = tmp_path / "run", tmp_path / "keys", f"tcp://127.0.0.1:{free_port()}"
    run.mkdir()
    make_keys(keys)
    learning = ["learner", "--bind", address, "--dir", run, "--keys", keys, *QUICK]
    learning += ["--generations", 0]
    playing = ["agent", "--connect", address, "--keys", keys, "--arenas", 8, "--speed", 8]
    canvas, state = page.locator("#arena canvas"), page.locator("#state")
    with ExitStack() as stack:
        watch = stack.enter_context(Serving("watch", run, "--keys", keys))
        page.goto(watch.url)
        expect(state).to_have_text("waiting for a run")

        learner = stack.enter_context(Running(*learning))
        stack.enter_context(Running(*playing, "--name", MARKUP))
        doomed = stack.enter_context(Running(*playing, "--name", "doomed"))
        page.locator("#agent").select_option("doomed")
        expect(page.locator("#arena .scoreline")).to_contain_text("sel:")
        moves(canvas)
        wait_until(lambda: curve_ends_at(page, LIVE))
        generation = curve_ends_at(page)
        wait_until(lambda: curve_ends_at(page) > generation)
        expect(page.locator("#genes")).to_contain_text("wall_span1")

        for place in ("#agents", "#agent", "#scatter"):
            expect(page.locator(place)).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0

        doomed.kill()
        expect(page.locator(".agent", has_text="doomed")).to_contain_text("lost")
        expect(page.locator("#agent")).to_have_value(MARKUP)

        learner.terminate()
        expect(state).to_have_text("learner stopped")
        expect(page.locator("#arena-title")).to_contain_text("replayed")
        generation = curve_ends_at(page)
        stack.enter_context(Running(*learning))
        expect(page.locator("#arena-title")).to_have_text("Live arena")
        expect(page.locator("#arena .overlay")).to_be_hidden()
        moves(canvas)
        wait_until(lambda: curve_ends_at(page) > generation + 2)


@pytest.mark.slow
def test_an_agent_that_changed_stands_out_of_a_thousand(page, finished_run, tmp_path):
    run, odd = copytree(finished_run, tmp_path / "run"), f"{MARKUP} & co"
    with closing(sqlite3.connect(run / "run.sqlite")) as database, database:
        belief = json.dumps({"grounds": "measured", "ranges": {}})
        rows = [(f"a-{number}", 0, "[]", belief) for number in range(999)]
        rows.append((odd, 1, '["lag 3"]', belief))
        database.executemany("INSERT INTO beliefs VALUES (?, ?, 1, ?, ?)", rows)
        # It scores 9,000 a trial for two minutes, is away for a day, and then scores 4,000.
        flight = [(2 * step, odd, 900) for step in range(61)]
        flight += [(86_400 + 2 * step, odd, 400) for step in range(60)]
        database.executemany("INSERT INTO stretches VALUES (?, ?, '', 2, 0, 0, ?, 0.1)", flight)
        database.execute("""INSERT INTO revisions VALUES (86400, ?, 1, 1, '["lag 3"]')""", (odd,))
        database.execute("UPDATE champions SET file = json_set(file, '$.generation', 809)")

    def shows_it():
        row = page.locator(".agent", has_text=odd)
        expect(row).to_contain_text("4,000 fitness lately")
        expect(row).to_contain_text("over 4 min · at 2 min: lag 3")
        expect(row.locator(".mark")).to_have_attribute("d", re.compile(r"^M2\.33"))
        assert page.locator("#agents img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(write_report(run).read_text())
    shows_it()
    with Serving("watch", run) as watch:
        page.goto(watch.url)
        shows_it()
        expect(page.locator(".agent")).to_have_count(6)
        page.locator("#find").fill("A-998")
        expect(page.locator(".agent")).to_contain_text(["a-998"])
        for place in ("#champion", "#arena-title", ".pane option >> nth=-1"):
            expect(page.locator(place)).to_contain_text("generation 809")


def test_a_finished_run_is_replayed_with_pause_and_seek(page, finished_run, tmp_path):
    run = copytree(finished_run, tmp_path / "run")
    with closing(sqlite3.connect(run / "run.sqlite")) as database, database:
        model = json.dumps({"lag": 2, "opponent": MARKUP})
        database.execute("UPDATE checkpoint SET model = ?, standing = '{}'", (model,))
        failure = "INSERT INTO failures VALUES (1, 99, 'agent-1', 'abc', '{}', ?, 0)"
        database.execute(failure, (MARKUP,))
    early, late = page.locator(".pane canvas").first, page.locator(".pane canvas").last
    with Serving("watch", run) as watch:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(watch.url)
        expect(page.locator("#state")).to_have_text("done")
        expect(page.locator("#record-note")).to_contain_text("in 4 trials")
        expect(page.locator("#beliefs li")).to_contain_text(["lag about 2", MARKUP])
        expect(page.locator("#failures li")).to_have_text([f"Round 1, abc on agent-1: {MARKUP}"])
        expect(page.locator("#genes .about").first).to_contain_text("It ")
        expect(page.locator("#genes")).to_be_hidden()
        expect(page.locator("#progress")).to_contain_text("in the simulator")
        expect(page.locator("#changes-card")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

        page.locator("#opponent").select_option("idle")
        page.locator("#speed").select_option("0.25")
        page.locator("#play").click()
        expect(page.locator(".pane .scoreline")).to_contain_text(["idle:", "idle:"])
        moves(late)
        page.locator("#opponent").select_option("round 1")
        expect(page.locator(".pane .scoreline .theirs")).to_contain_text(["expert:", "expert:"])
        page.evaluate("play.textContent === 'Pause' && play.click()")

        def seek(frame):
            page.locator("#seek").fill(str(frame))
            expect(page.locator("#time")).to_have_text(re.compile(f"^0:0{frame // 16} "))
            page.evaluate(NEXT_DRAWING)  # the clock may have shown that second already
            return picture(early)

        start, later = seek(0), seek(16)
        assert start != later
        assert seek(0) == start
        page.locator("#replay-senses").check()
        wait_until(lambda: picture(early) != start)

        assert watch.stop() == 0
        expect(page.locator("#state")).to_contain_text("does not answer")
    with Serving("watch", run, port=watch.origin.rpartition(":")[2]):
        expect(page.locator("#state")).to_have_text("done")
