"""A study on a real Ray cluster of two nodes, all on the loopback interface."""

import os
import shutil
from pathlib import Path

import pytest

from arena.maps.reader import BUILT_IN
from palpilot import api
from palpilot.studies import load_study, run_study
from tests.processes import wait_until

pytestmark = pytest.mark.cluster

STUDY = {"seeds": 6, "generations": 30, "population": 32, "champion_games": 50, "live.lag": 2}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")))
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray writes a token there
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: loopback only
    from ray.cluster_utils import Cluster

    # With statistics and the dashboard off, this process of the head node still calls Ray's
    # statistics server and the cloud providers' metadata services. Tasks do not need it.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    cluster = Cluster()
    try:
        # With no TPUs declared, a node that has some asks a metadata service about them.
        node = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "resources": {"TPU": 0}}
        cluster.add_node(**node)
        cluster.add_node(**node)
        yield cluster
    finally:
        cluster.shutdown()


def test_a_cluster_that_loses_a_node_gives_the_same_results(cluster, tmp_path):
    import ray

    (doomed,) = cluster.worker_nodes

    def kill_a_busy_node(done, total):
        if done == 2:
            wait_until(lambda: not ray.available_resources().get("CPU"))
            cluster.remove_node(doomed, allow_graceful=False)
        if done == total:
            wait_until(lambda: sorted(node["Alive"] for node in ray.nodes()) == [False, True])

    run_study(load_study(STUDY), tmp_path / "here")
    run_study(load_study(STUDY), tmp_path / "ray", ray=cluster.address, progress=kill_a_busy_node)
    here, there = ((tmp_path / name / "results.csv").read_bytes() for name in ("here", "ray"))
    assert here == there


def test_a_learner_on_a_cluster_takes_the_same_course(cluster, tmp_path):
    own_map = shutil.copy(BUILT_IN["pinwheel"], tmp_path / "mine.xp")
    settings = {"generations": 4, "interval": 2, "population": 32, "closing_trials": 4}
    settings |= {"trial_seconds": 20, "play_seconds": 0, "speed": 500}
    settings |= {
        "league": 2,
        "sim": {"map": str(own_map), "opponent": ["sel", "robot"]},
        "agents": 1,
    }
    here = api.run(tmp_path / "here", **settings)
    there = api.run(tmp_path / "ray", ray=cluster.address, **settings)
    assert (there.mean_fitness, there.champion) == (here.mean_fitness, here.champion)
