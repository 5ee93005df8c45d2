"""What `status`, `health` and the metrics say of a run."""

import os
import socket
import sqlite3
import time
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from learner.service.metrics import serve_metrics
from learner.store.writer import Store
from palpilot.runs.status import AgentLedger, health_problem, print_status, read_status
from protocol.plumbing.errors import InputError
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import Gate
from tests.fleet.world import JOB
from tests.processes import free_port


def status_of(world):
    world.learner.save(world.now)
    return read_status(world.directory)


def test_status_shows_the_round_and_each_agents_results_apart(world):
    world.add("fast", 1, trial_seconds=1), world.add("slow", 1, trial_seconds=100)
    world.run_until(lambda: len(world.kept()) == 3)
    status = status_of(world)
    assert status["round"].pop("seconds_left") > 0
    assert (status["state"], status["round"]) == ("round", {"number": 1, "total": 8, "done": 3})
    assert status["agents"][1]["activity"] == "playing 1 trial"
    fast, slow = status["agents"]
    assert (fast["trials"], slow["trials"], slow["playing"], slow["live_mean"]) == (3, 0, 1, None)
    assert fast["live_mean"] == pytest.approx(np.mean(list(world.kept().values())))


def test_a_finished_run_shows_its_closing_trials_and_everyone_who_played(world, capsys):
    early = world.add("early")
    world.run_until(lambda: world.events("round_done"))
    world.kill(early)
    world.start_learner()
    world.add("[bold]late[/]")
    world.finish()
    status = read_status(world.directory)
    agents = {it["agent"]: (it["state"], it["trials"]) for it in status["agents"]}
    assert agents == {"early": ("gone", 8), "[bold]late[/]": ("finished", 12)}
    fresh = [fitness for (round_, _), fitness in world.kept().items() if round_ == 3]
    assert status["champion"]["fitness"] == pytest.approx(np.mean(fresh))
    print_status(status, world.directory)
    assert "[bold]late[/]  finished" in capsys.readouterr().out


def test_a_reader_that_keeps_asking_gets_what_a_fresh_one_does(world):
    def results(status):
        names = "trials", "live_mean", "sim_mean"
        return [agent[name] for agent in status["agents"] for name in names]

    ledger = AgentLedger()
    world.add("one", 1), world.add("other", 1)
    for trials in (3, 8, 11, 19, 23):  # within rounds, at the end of one, and after a change
        world.run_until(lambda trials=trials: len(world.kept()) >= trials)
        fresh = results(status_of(world))
        assert results(read_status(world.directory, ledger)) == pytest.approx(fresh)
        if trials == 11:
            world.start_learner(change="the task was mended")


def test_an_endless_run_shows_the_champions_record_in_free_flight_alone(new_world, capsys):
    job = JOB.model_copy(update={"play_seconds": 30.0, "bits": 600})  # so no champion repeats
    world = new_world(job=job, generations=0, population=30)
    player = world.add("steady", arenas=2)

    def score(kills):
        player.arenas.totals.kills += kills
        world.run_for(3)

    for round_ in (1, 2):
        world.run_until(lambda: player.arenas.trials)
        before = status_of(world)["champion"]["id"]
        score(100)  # in a trial
        world.run_until(lambda round_=round_: world.fleet.rounds_done == round_)
        world.run_for(3)
        score(round_)
        champion = status_of(world)["champion"]
        assert champion["id"] != before
        assert champion["flown"]["kills"] == round_
        assert 2 * 3 <= champion["flown"]["seconds"] <= 2 * 6
    world.kill(player)
    world.start_learner()
    world.run_for(3)
    print_status(status_of(world), world.directory)
    assert "since it was chosen: 2 kills to 0 deaths" in capsys.readouterr().out


@pytest.mark.parametrize("clock_moves", [11, -3600])
def test_a_learner_that_died_reads_as_stopped_and_unhealthy(world, monkeypatch, clock_moves):
    world.add("steady")
    world.run_for(3)
    assert status_of(world)["state"] == "round"
    assert health_problem(world.directory) is None
    world.kill_learner()
    later = time.time() + clock_moves
    monkeypatch.setattr(time, "time", lambda: later)
    status = read_status(world.directory)
    assert (status["state"], status["agents"][0]["state"]) == ("stopped", "detached")
    assert "stopped" in health_problem(world.directory)


def test_a_health_file_must_be_fresh(tmp_path):
    file = tmp_path / "well"
    assert "nothing has written" in health_problem(file)
    file.touch()
    os.utime(file, (time.time() + 3600,) * 2)  # before the clock was set back
    assert "stopped" in health_problem(file)
    file.touch()
    assert health_problem(file) is None
    os.utime(file, (0, time.time() - 11))
    assert "hears no learner" in health_problem(file)


def test_a_run_of_another_format_or_a_damaged_one_is_refused(world):
    world.run_for(3)
    world.kill_learner()
    database = world.directory / "run.sqlite"
    whole = database.read_bytes()
    for damaged in (b"not a database" * 99, whole[:4096] + bytes(len(whole) - 4096)):
        database.write_bytes(damaged)
        with pytest.raises(InputError, match=r"run\.sqlite"):
            read_status(world.directory)
    database.write_bytes(whole)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        read_status(world.directory)


def test_a_directory_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="holds other files"):
        Store(tmp_path, None)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_an_agent_that_is_killed_and_restarted_gets_its_name_back(world):
    first = world.add("agent-1", trial_seconds=20)
    world.run_for(3)
    world.kill(first)
    world.add("agent-1", trial_seconds=20)
    world.run_until(lambda: world.kept())
    assert [(it["agent"], it["state"]) for it in status_of(world)["agents"]] == [
        ("agent-1", "present")
    ]


@pytest.fixture
def link():
    with closing(Gate(None)) as gate:
        yield LearnerLink(gate, "tcp://127.0.0.1:*")


def test_metrics_follow_the_run(world, link):
    port, name = free_port(), 'odd"} 1 \\'
    world.add(name, arenas=1)
    world.run_until(lambda: len(world.kept()) == 3)
    link.warnings.warn(0, "message_refused")
    with (
        serve_metrics(str(port), world.learner, link),
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        with socket.socket() as neighbour:
            neighbour.bind(("127.0.0.2", port))  # so it listens on 127.0.0.1 alone
    found = {
        (sample.name.removeprefix("palpilot_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {("generation",): 2, ("round_trials",): 8, ("round_trials_done",): 3, ("agents",): 1}
    expected |= {("agent_trials_total", name): 3, ("warnings_total", "message_refused"): 1}
    assert found.items() >= expected.items()


def test_an_unusable_metrics_address_is_refused(world, link):
    for address in ("web", "70000", "127.0.0.1:", link.address.removeprefix("tcp://")):
        with (
            pytest.raises(InputError, match="metrics"),
            serve_metrics(address, world.learner, link),
        ):
            pass
