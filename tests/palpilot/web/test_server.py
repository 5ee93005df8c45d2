"""The pages' server, as clients other than a browser meet it."""

import json
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from shutil import copytree
from statistics import fmean

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from learner.store.reader import History
from palpilot.runs.status import read_status
from palpilot.web import panels
from palpilot.web.server import PageServer
from palpilot.web.watch import watching
from protocol.plumbing.errors import InputError
from tests.processes import PATIENCE, QUICK, Running, refused, wait_until


def client(url):
    return httpx.Client(base_url=url.partition("?")[0], timeout=PATIENCE, trust_env=False)


def arena_socket(browser, **options):
    url = f"ws://{browser.base_url.netloc.decode()}/api/arena"
    return connect(url, proxy=None, open_timeout=PATIENCE, close_timeout=0, **options)


@contextmanager
def watched(directory, host="127.0.0.1"):
    site = PageServer(host, 0)
    with watching(directory, site, None, None), client(site.url) as browser:
        yield site, browser


def copy_with(finished_run, tmp_path, setting, value):
    run = copytree(finished_run, tmp_path / "run")
    with closing(sqlite3.connect(run / "run.sqlite")) as database, database:
        update = "UPDATE run SET settings = json_set(settings, ?, ?)"
        database.execute(update, (f"$.{setting}", value))
    return run


@pytest.fixture(scope="module")
def browser_of_a_finished_run(finished_run):
    with watched(finished_run) as (_, browser):
        yield browser


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9"}, 200),
        ({"host": "[::1]:9", "origin": "http://[::1]:9"}, 200),
        ({"host": "elsewhere.example"}, 403),
        ({"host": "127.0.0.1.example"}, 403),
        ({"host": "[broken"}, 403),
        ({"origin": "http://elsewhere.example"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(browser_of_a_finished_run, headers, status):
    assert browser_of_a_finished_run.get("/api/status", headers=headers).status_code == status


def test_a_websocket_is_closed_to_other_sites_and_to_nonsense(browser_of_a_finished_run):
    with pytest.raises(InvalidStatus):
        arena_socket(browser_of_a_finished_run, origin="http://elsewhere.example")
    with arena_socket(browser_of_a_finished_run) as socket:
        socket.send(b"nonsense")
        with pytest.raises(ConnectionClosed):
            socket.recv(PATIENCE)


def test_another_address_requires_the_token(tmp_path):
    with watched(tmp_path, "0.0.0.0") as (site, browser):
        for path in ("/", "/api/status", "/static/watch.js", "/?token=", "/?token=wrong%C3%A9"):
            assert browser.get(path).status_code == 403
        with pytest.raises(InvalidStatus):
            arena_socket(browser)
        assert browser.get("/health").status_code == 200
        opened = browser.get(site.url, follow_redirects=True)
        assert (opened.status_code, opened.url.query) == (200, b"")
        assert browser.get("/api/status").json()["state"] == "empty"


def test_a_replay_is_repeatable_and_names_no_file(browser_of_a_finished_run, finished_run):
    def replay(**changes):
        query = {"round": 1, "opponent": "sel", "seed": 1} | changes
        return browser_of_a_finished_run.get("/api/replay", params=query)

    assert replay().json() == replay(opponent="the run's own").json() != replay(seed=2).json()
    for opponent in (str(finished_run / "champion.json"), "round x", "round " + "9" * 30):
        assert "there is no opponent" in replay(opponent=opponent).json()["error"]


def test_a_run_that_brings_a_file_is_not_replayed_unasked(finished_run, tmp_path):
    run = copy_with(finished_run, tmp_path, "sim.opponent", "own.py")
    for directory, expected in ((finished_run, False), (run, True)):
        with watched(directory) as (_, browser):
            assert browser.get("/api/details").json()["replays"]["runs_a_file"] is expected


def test_a_task_with_no_arena_still_has_its_curves_and_agents(finished_run, tmp_path):
    with watched(copy_with(finished_run, tmp_path, "task", "own.py")) as (_, browser):
        details = browser.get("/api/details").json()
        assert (details["replays"], len(details["generations"])) == (None, 4)
        assert browser.get("/api/status").json()["agents"][0]["agent"] == "agent-1"
        assert "no arena" in browser.get("/api/replay?round=1&opponent=sel&seed=1").json()["error"]


def test_a_long_run_is_sampled_from_end_to_end_and_averaged(finished_run, monkeypatch):
    with closing(History.of(finished_run)) as history:
        whole = panels.read_curves(history)
        first, second = (history.live_trials(it).values() for it in (1, 2))
    assert [it["number"] for it in whole["generations"]] == [1, 2, 3, 4]
    assert [it["generation"] for it in whole["rounds"] + whole["closings"]] == [2, 4, 4]
    assert whole["rounds"][0]["mean"] == pytest.approx(fmean(it.fitness for it in first))
    assert [it["fitness"] for it in whole["trials"]] == [it.fitness for it in second]

    limits = {"GENERATION_ROWS": 2, "GENERATION_POINTS": 2, "ROUND_ROWS": 3, "ROUND_POINTS": 1}
    for name, limit in limits.items():
        monkeypatch.setattr(panels, name, limit)
    with closing(History.of(finished_run)) as history:
        brief = panels.read_curves(history)
    assert [it["number"] for it in brief["generations"]] == [1, 4]
    (both,) = brief["rounds"]
    assert both["mean"] == pytest.approx(fmean(it.fitness for it in [*first, *second]))
    assert (both["generation"], brief["averaged"], whole["averaged"]) == (3, True, False)


@pytest.mark.slow
def test_run_goes_on_past_twenty_stalled_browsers_and_keeps_its_page_at_the_end(tmp_path):
    options = ["--watch", "--agents", 1, "--arenas", 20, "--speed", 40, "--dir", tmp_path, *QUICK]
    with Running("run", *options, "--generations", 0) as run, ExitStack() as stack:
        browser = stack.enter_context(client(run.wait_for("page_served")["url"]))
        sockets = [stack.enter_context(arena_socket(browser, max_queue=1)) for _ in range(20)]
        for arena, socket in enumerate(sockets):
            socket.send(json.dumps({"agent": "agent-1", "arena": arena}))
        for arena, socket in enumerate(sockets):
            assert json.loads(socket.recv(PATIENCE))["view"]["arena"] == arena
        run.wait_for("round_done", len(run.events("round_done")) + 2)
        run.send_signal(signal.SIGINT)
        assert run.finish() == 0  # which waits for the page's process too: they share a log

    with Running("run", *options, "--generations", read_status(tmp_path)["generation"]) as run:
        with client(run.wait_for("page_served")["url"]) as browser:
            run.wait_for("run_done")
            wait_until(lambda: browser.get("/api/status").json()["state"] == "done")
            assert browser.get("/").status_code == 200
        run.send_signal(signal.SIGINT)
        assert run.finish() == 0


def test_a_port_that_is_asked_for_must_be_free():
    with PageServer(port=0).listener as taken, pytest.raises(InputError, match="in use"):
        PageServer(port=taken.getsockname()[1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["watch", "missing"], "no directory missing"),
        (["watch", ".", "--token", "short"], "16 to 128"),
        (["play", "nobody", "--port", 0], "no pilot 'nobody'"),
        (["play", "--dir", "run"], "no effect without --learn"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause, tmp_path):
    assert cause in refused(*arguments, cwd=tmp_path)
