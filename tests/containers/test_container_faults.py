"""Faults in mid-round. Each run must end just as an unbroken one does."""

import pytest

from tests.containers.stack import eventually, run
from tests.fleet.world import course

pytestmark = pytest.mark.containers

SHORT_RUN = {"log_format": "json", "generations": 1, "interval": 1, "population": 16}
SHORT_RUN |= {"closing_trials": 2, "trial_seconds": 10, "play_seconds": 0, "arenas": 2, "speed": 3}

# Unlike `docker kill`, this leaves the restart policy in force.
CRASH = """
import os, pathlib
for stat in pathlib.Path("/proc").glob("[0-9]*/stat"):
    pid, name, _, parent = stat.read_text().split()[:4]
    if (name, parent) == ("(palpilot)", "1"):
        os.kill(int(pid), 9)
"""


def start(stack):
    """Returns when both agents have trials of the first round."""
    stack.configure(**SHORT_RUN)
    stack.compose("up", "--detach", "learner", "agent")
    eventually(lambda: sum(bool(it["playing"]) for it in stack.status().get("agents", ())) == 2)


def finish(stack, directory):
    eventually(lambda: stack.events("learner", "run_done"))
    eventually(lambda: stack.containers("learner")[0]["State"]["Status"] == "exited")
    return course(stack.copy_out("/runs", directory / "run"))


def address(stack):
    (learner,) = stack.containers("learner")
    return learner["NetworkSettings"]["Networks"][stack.network]["IPAddress"]


@pytest.fixture(scope="module")
def unbroken(built, tmp_path_factory):
    built.forget_run()
    built.configure(**SHORT_RUN | {"speed": 100})
    built.compose("up", "--detach", "learner", "agent")
    return finish(built, tmp_path_factory.mktemp("unbroken"))


def test_an_agent_is_killed(unbroken, stack, tmp_path):
    start(stack)
    run("docker", "kill", stack.containers("agent")[0]["Id"])
    assert finish(stack, tmp_path) == unbroken
    assert "silent" in stack.events("learner", "agent_lost")[0]["reason"]


def test_the_learner_is_killed_and_restarts_by_itself(unbroken, stack, tmp_path):
    start(stack)
    stack.compose("exec", "-T", "learner", "python", "-c", CRASH, check=False)
    assert finish(stack, tmp_path) == unbroken
    assert [event["rounds"] for event in stack.events("learner", "run_resumed")] == [0]


def test_the_network_is_cut_and_restored(unbroken, stack, tmp_path):
    start(stack)
    learner = stack.containers("learner")[0]["Id"]
    run("docker", "network", "disconnect", stack.network, learner)
    stack.wait_for("learner", "agent_lost", 2)
    assert not stack.events("learner", "round_done")
    run("docker", "network", "connect", "--alias", "learner", stack.network, learner)
    assert finish(stack, tmp_path) == unbroken


def test_failure_7_agents_find_a_learner_that_comes_late_and_then_moves(unbroken, stack, tmp_path):
    stack.configure(**SHORT_RUN)
    stack.compose("up", "--detach", "agent")
    stack.wait_for("agent", "agent_started", 2)
    start(stack)
    old = address(stack)
    stack.compose("rm", "--stop", "--force", "learner")
    stack.compose("up", "--detach", "watch")  # which takes the address
    stack.compose("up", "--detach", "learner")
    assert address(stack) != old
    assert finish(stack, tmp_path) == unbroken
    assert len(stack.events("learner", "agent_joined")) == 2
    assert len(stack.events("agent", "agent_started")) == 2
