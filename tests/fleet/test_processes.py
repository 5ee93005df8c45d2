"""Real learner and agent processes: signals, kills, full disks and keys."""

import json
import random
import resource
import signal
import socket
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from palpilot.bench.soak import DummyAgents
from palpilot.runs.status import read_status
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import free_address
from protocol.transport.sockets import SPARE_FILES
from tests.fleet.world import course
from tests.processes import QUICK, Running, palpilot, refused, wait_until


def learner(directory, address, *more):
    quick = *QUICK, "--set", "play_seconds=0"
    return Running("learner", "--dir", directory, "--bind", address, *quick, *more)


def finish(directory, address, dummies):
    with learner(directory, address, "--generations", 40) as running:
        dummies.play_until(lambda: running.poll() is not None)
        assert running.finish() == 0, running.lines
    return course(directory)


@pytest.fixture
def address():
    return free_address()


@pytest.fixture
def dummies(address):
    with closing(DummyAgents(3, address, trial_seconds=0.01)) as dummies:
        yield dummies


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    address = free_address()
    with closing(DummyAgents(3, address)) as dummies:
        return finish(tmp_path_factory.mktemp("unbroken"), address, dummies)


def play_on(dummies, trials):
    enough = len(dummies.acknowledged) + trials
    dummies.play_until(lambda: len(dummies.acknowledged) >= enough)


def assert_all_kept(dummies, directory):
    _, _, trials, *_ = course(directory)
    kept = {(round_, trial): fitness for round_, trial, fitness, *_ in trials}
    assert {
        (k.round, k.trial): it for k, it in dummies.acknowledged.items()
    }.items() <= kept.items()


def test_failure_3_kill_9_loses_nothing_and_resuming_is_exact(unbroken, tmp_path, address, dummies):
    rng = random.Random(0)
    for _ in range(3):
        with learner(tmp_path, address, "--generations", 40):
            play_on(dummies, rng.randint(4, 20))
            time.sleep(rng.uniform(0, 0.01))
        assert_all_kept(dummies, tmp_path)
    assert finish(tmp_path, address, dummies) == unbroken


def test_a_full_disk_stops_the_run_and_leaves_it_resumable(unbroken, tmp_path, address, dummies):
    with learner(tmp_path, address, "--generations", 40) as running:
        play_on(dummies, 10)
        room = (tmp_path / "run.sqlite-wal").stat().st_size + 30_000
        resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (room, room))
        dummies.play_until(lambda: running.poll() is not None)
        assert running.finish() == 1
        assert "start again to resume" in running.wait_for("failed")["reason"]
    assert_all_kept(dummies, tmp_path)
    assert finish(tmp_path, address, dummies) == unbroken


def test_a_learner_raises_its_limit_on_open_files_and_refuses_agents_beyond_it(tmp_path, address):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (50, SPARE_FILES + 40))

    with Running("learner", "--dir", tmp_path, "--bind", address, *QUICK, preexec_fn=limit) as it:
        it.wait_for("learner_started")
        with (
            closing(DummyAgents(41, address)) as dummies,
            pytest.raises(InputError, match="40 agents"),
        ):
            dummies.play_until(lambda: it.count("agent_joined") > 40)


def test_a_burst_of_connections_past_the_limit_does_not_stop_the_learner(tmp_path, address):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (SPARE_FILES + 40,) * 2)

    options = "--dir", tmp_path, "--bind", address, *QUICK, "--set", "play_seconds=0"
    with (
        Running("learner", *options, "--generations", 12, preexec_fn=limit) as running,
        closing(DummyAgents(3, address)) as dummies,
        ExitStack() as held,
    ):
        dummies.play_until(
            lambda: running.count("agent_joined") == 3 and running.count("round_done")
        )
        for _ in range(300):
            held.enter_context(socket.create_connection(("127.0.0.1", urlsplit(address).port)))
        dummies.play_until(lambda: running.poll() is not None)
        assert running.finish() == 0, running.lines
    assert any("ulimit" in event["reason"] for event in running.events("agent_refused"))
    assert json.loads((tmp_path / "champion.json").read_text())["generation"] == 12


def test_a_second_learner_on_the_directory_is_refused(tmp_path, address):
    with learner(tmp_path, address) as first:
        first.wait_for("waiting_for_agents")
        before = course(tmp_path)
        assert "another learner" in refused("learner", "--dir", tmp_path, "--bind", free_address())
        assert course(tmp_path) == before
        assert palpilot("health", tmp_path).returncode == 0
        first.terminate()
        assert first.finish() == 130
    assert palpilot("health", tmp_path).returncode == 1


def test_failure_15_a_stop_in_mid_generation_exits_with_130_and_can_resume(tmp_path, address):
    hours_of_work = "--set", "population=5000", "--set", "sim_trials=100"
    hours_of_work += "--set", "trial_seconds=36000", "--set", "threads=1"
    with learner(tmp_path, address, *hours_of_work) as running:
        running.wait_for("learner_started")
        with closing(DummyAgents(1, address)) as dummies:
            dummies.play_until(lambda: running.events("agent_joined"))  # it answers while at work
        running.send_signal(signal.SIGINT)
        assert running.finish() == 130
    status = read_status(tmp_path)
    assert (status["state"], status["generation"]) == ("stopped", 0)


def test_failures_8_and_12_a_real_agent_with_keys_joins_and_exits_with_its_learner_gone(
    tmp_path, address
):
    keys, well = tmp_path / "keys", tmp_path / "well"
    assert palpilot("keys", keys, "--add", "lab").returncode == 0
    as_agent = "agent", "--connect", address, "--speed", 50, "--keys"
    with (
        learner(tmp_path / "run", address, "--keys", keys, "--generations", 0) as running,
        Running(*as_agent, keys, "--name", "kept", "--set", f"health_file={well}") as kept,
        Running(*as_agent, keys / "lab") as revoked,
    ):
        revoked.wait_for("run_joined")
        assert palpilot("keys", keys, "--revoke", "lab").returncode == 0
        assert revoked.finish() == 2
        assert "revoked" in revoked.wait_for("failed")["reason"]
        assert "revoked" in running.wait_for("agent_refused")["reason"]
        wait_until(well.exists)
        shown = json.loads(palpilot("status", tmp_path / "run", "--json").stdout)
        assert {it["agent"]: it["state"] for it in shown["agents"]}["kept"] == "present"
        running.send_signal(signal.SIGSTOP)  # so that what the agent sends is never taken
        kept.terminate()
        assert kept.finish() == 0


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--bind", "tcp://0.0.0.0:5555"], "needs --keys"),
        (["--keys", "nowhere"], "is missing"),
        (["--set", "population=10001"], "population"),
    ],
)
def test_failures_11_and_12_a_learner_that_cannot_start_leaves_nothing(tmp_path, arguments, reason):
    assert reason in refused("learner", *arguments, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_soak_measures_and_reports():
    done = palpilot("soak", "kills", "--kills", 1)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("kills: 1 kills of the learner lost 0 of ")
