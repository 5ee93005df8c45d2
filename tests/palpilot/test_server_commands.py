"""The commands that play the real game, as users run them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from agent.xpilot.server import HOST, PrivateServer, find_xpilots
from arena.maps.reader import map_path
from palpilot.matches.fidelity import agreement, compare, rank_estimate
from tests.processes import QUICK, Running, free_port, palpilot, refused, wait_until

needs_server = pytest.mark.skipif(
    not find_xpilots(), reason="needs the Xpilot 4.5.5 server, xpilots, on PATH"
)
FAST = {"framesPerSecond": 100}


def test_there_is_no_default_server():
    assert "--xpilot HOST:PORT" in refused("fly", "sel")


@needs_server
def test_an_agent_learns_on_a_server_against_a_pilot_that_flies_there(tmp_path):
    learner_address = f"tcp://{HOST}:{free_port()}"
    plan = ["--set", "population=2", "--set", "closing_trials=2", "--set", "trial_seconds=3"]
    with PrivateServer(map_path("box"), options=FAST) as server:
        at = "--xpilot", f"{HOST}:{server.port}"
        with (
            Running("fly", "sel", *at) as sel,
            Running("agent", "--connect", learner_address, "--name", "real one", *at) as agent,
            Running(
                "learner", "--bind", learner_address, "--dir", tmp_path, "--generations", 2,
                *QUICK, *plan,
            ) as learner,
        ):  # fmt: skip
            assert learner.wait_for("round_done")["trials_by_agent"] == {"real one": 2}
            assert learner.wait_for("run_done")["champion_fitness"] > 0
            nicks = [each.wait_for("server_joined")["nick"] for each in (sel, agent)]
            assert nicks == ["Sel", "Real-one"]
            for process in (sel, agent):
                process.terminate()
                assert process.finish() == 0
    assert sel.events("flight_done")[0]["frames"] > 48


@needs_server
def test_a_run_starts_its_own_servers_and_leaves_none(tmp_path):
    program, pids = tmp_path / "xpilots", tmp_path / "pids"
    program.write_text(f'#!/bin/sh\necho $$ >> "{pids}"\nexec "{find_xpilots()}" "$@"\n')
    program.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    real = "--set", "live_arena=xpilot", "--agents", 1, "--arenas", 2, "--speed", 100
    with Running(
        "run", "--dir", tmp_path / "run", "--generations", 2, *QUICK, *real, env=env
    ) as run:
        assert run.wait_for("round_done")["trials"] == 8
        assert run.finish() == 0
    servers = pids.read_text().split()
    assert len(servers) >= 8  # one for each trial
    wait_until(lambda: not any(Path("/proc", pid, "exe").exists() for pid in servers))


@needs_server
def test_fidelity_compares_each_chromosome_and_measure():
    small = "--chromosomes", 8, "--trials", 2, "--set", "trial_seconds=10", "--set", "population=4"
    report = json.loads(palpilot("fidelity", *small, "--json").stdout)
    assert [len(report["fitness"][side]) for side in ("arena", "real")] == [8, 8]
    assert report["measures"]["real"]["fitness"] == pytest.approx(
        np.mean(report["fitness"]["real"])
    )
    assert report["measures"]["real"]["frames"] <= 160


@pytest.mark.parametrize(("power", "correlation"), [(3, 1), (-1, -1), (0, 0)])
def test_fidelity_is_about_order_alone(power, correlation):
    arena = [{"fitness": np.full(4, float(level))} for level in range(1, 9)]
    real = [{"fitness": each["fitness"] ** power} for each in arena]
    found = compare(arena, real)
    assert found.rank_correlation.mean == pytest.approx(correlation)


@pytest.mark.parametrize(("count", "pearsons"), [(8, 0.6), (20, 0.9), (50, 0.98)])
def test_the_interval_of_a_rank_correlation_holds_the_truth(count, pearsons):
    truth, spread = 6 / np.pi * np.arcsin(pearsons / 2), [[1, pearsons], [pearsons, 1]]
    samples = np.random.default_rng(0).multivariate_normal([0, 0], spread, (400, count))
    found = [rank_estimate(*sample.T) for sample in samples]
    assert 0.935 < np.mean([low <= truth <= high for _, low, high in found]) < 0.99


@pytest.mark.parametrize(("rate", "trials"), [(0.02, 100), (1, 10)])
def test_counts_that_agree_are_seldom_said_to_differ(rate, trials):
    games = np.random.default_rng(0).poisson(rate, (1000, 11 * trials)).astype(float)
    found = [agreement(row[trials:], row[:trials], step=1).difference for row in games]
    assert np.mean([low <= 0 <= high for _, low, high in found]) > 0.94
