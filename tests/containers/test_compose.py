"""docker-compose.yml and its image, on a real engine."""

import json
import shutil
import signal
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from zipfile import ZipFile

import pytest

from tests.containers.stack import compose_command, eventually, run
from tests.processes import Running, free_port

pytestmark = pytest.mark.containers


def playing(stack):
    return [agent for agent in stack.status().get("agents", ()) if agent["playing"]]


def health(container):
    """What its own health check says now."""
    _, *check = container["Config"]["Healthcheck"]["Test"]
    return run("docker", "exec", container["Id"], *check, check=False).returncode


def test_up_scale_stop_and_resume_with_no_settings(stack, tmp_path):
    stack.compose("up", "--detach")
    eventually(lambda: "round started" in stack.compose("logs", "learner"))
    eventually(lambda: len(playing(stack)) == 2)
    first = stack.status()
    assert (first["generations"], first["round"]["number"]) == (0, 1)
    running = stack.containers("learner", "agent", "watch")
    assert len({container["Image"] for container in running}) == 1
    assert [health(container) for container in running] == [0] * 4

    stack.compose("up", "--detach", "--scale", "agent=5")
    eventually(lambda: len(playing(stack)) > 2 and len(stack.status()["agents"]) == 5)
    assert stack.status()["round"]["number"] == 1

    assert [it["agent"] for it in stack.status()["agents"]] == [f"agent-{n}" for n in range(1, 6)]
    assert "compiling" not in stack.compose("logs", "learner", "agent")  # the build did it

    stack.compose("stop")  # which kills whatever takes over 3 s
    assert {it["State"]["ExitCode"] for it in stack.containers()} == {0}
    stack.compose("down")
    stack.compose("up", "--detach", PALPILOT_LOG_FORMAT="json")
    assert stack.wait_for("learner", "run_resumed")["generation"] == 15
    eventually(lambda: playing(stack))
    assert stack.status()["run"] == first["run"]
    assert not stack.events("learner", "compiling") + stack.events("agent", "compiling")
    champion = stack.copy_out("/runs/champion.json", tmp_path / "champion.json")
    assert json.loads(champion.read_text())["id"] == first["champion"]["id"]

    stack.compose("stop", "learner")
    eventually(lambda: health(stack.containers("agent")[0]) == 1)


def test_only_the_web_page_is_published_and_agents_have_nothing_of_the_learners(stack):
    stack.compose("up", "--detach", WATCH_TOKEN="a-token-for-this-test")
    (learner,), (watch,) = stack.containers("learner"), stack.containers("watch")
    agents = stack.containers("agent")
    for container in (learner, watch, *agents):
        user = run(
            "docker", "exec", container["Id"], "python", "-c", "import os;print(os.getuid())"
        )
        assert user.stdout == "1000\n"
    assert not any(it["HostConfig"]["PortBindings"] for it in (learner, *agents))
    ((published,),) = watch["HostConfig"]["PortBindings"].values()
    assert published["HostIp"] == "127.0.0.1"

    def volumes(container):
        return {it["Name"] for it in container["Mounts"] if it["Type"] == "volume"}

    assert not volumes(learner) & volumes(agents[0])
    assert volumes(learner) & volumes(watch) == {f"{stack.name}_run"}
    listing = "import os; print(*sorted(name for *_, names in os.walk('/keys') for name in names))"
    held = run("docker", "exec", agents[0]["Id"], "python", "-c", listing).stdout.split()
    assert held == ["learner.key", "own.key", "own.key_secret"]

    eventually(lambda: health(watch) == 0)
    assert f":{stack.watch_port}/?token=a-token-for-this-test" in stack.compose("logs", "watch")
    with closing(HTTPConnection("127.0.0.1", stack.watch_port)) as connection:
        connection.request("GET", "/health")
        assert connection.getresponse().status == 200


def test_an_agent_from_outside_is_admitted_and_revoked(stack, tmp_path):
    port = free_port()
    stack.configure(publish=port, log_format="json")
    stack.compose("up", "--detach", "learner")
    stack.compose("run", "--rm", "keys", "keys", "/keys", "--add", "lab")
    keys = stack.copy_out("/keys/lab", tmp_path / "lab")
    with Running("agent", "--connect", f"tcp://127.0.0.1:{port}", "--keys", keys) as agent:
        agent.wait_for("run_joined")
        stack.compose("run", "--rm", "keys", "keys", "/keys", "--revoke", "lab")
        assert "revoked" in agent.wait_for("failed")["reason"]


def test_a_users_own_pilot_and_method_reach_learner_and_agents(stack, tmp_path):
    shutil.copy(stack.directory / "examples/neural_pilot.py", tmp_path / "mine.py")
    tmp_path.chmod(0o755)
    quick = {"population": 8, "interval": 1, "trial_seconds": 5, "speed": 100, "fit_trials": 2000}
    stack.configure(log_format="json", pilot="mine.py", **quick)
    variables = {"FILES": str(tmp_path), "PALPILOT_METHOD": "adaptive"}
    stack.compose("up", "--detach", "learner", "agent", **variables)
    assert stack.wait_for("learner", "round_done")["trials"] == 8
    status = stack.status()
    assert (status["pilot"], status["method"]) == ("mine.py", "adaptive")


def test_bad_input_stops_the_learner_and_the_results_come_out_with_the_stack_down(stack, tmp_path):
    stack.configure(log_format="json")
    stack.compose("up", "--detach", "learner")
    champion = stack.wait_for("learner", "waiting_for_agents") and stack.status()["champion"]
    stack.compose("up", "--detach", "learner", PALPILOT_METHOD="adaptive")
    failure = stack.wait_for("learner", "failed")
    assert "its method is paper, not adaptive" in failure["reason"]
    assert "docker compose -p NAME up" in failure["remedy"]
    eventually(lambda: stack.containers("learner")[0]["State"]["Status"] == "exited")
    assert stack.containers("learner")[0]["RestartCount"] == 0

    stack.compose("down")
    with (tmp_path / "results.zip").open("wb") as file:
        command = *compose_command(), "-p", stack.name, "run", "--rm", "results"
        subprocess.run(command, cwd=stack.directory, stdout=file, check=True)
    with ZipFile(tmp_path / "results.zip") as results:
        assert json.loads(results.read("champion.json"))["id"] == champion["id"]
        assert champion["id"].encode() in results.read("report/index.html")


def test_failure_13_the_image_runs_as_any_user_on_a_read_only_root(built):
    done = run(
        *("docker", "run", "--rm", "--network", "none", "--read-only", "--user", "4321:4321"),
        *(built.image, "duel", "sel", "idle", "--trials", "2", "--json"),
    )
    assert json.loads(done.stdout)["trials"] == 2


def test_failure_14_threads_keep_within_a_cpu_quota(built):
    asking = "from joblib import cpu_count; print(cpu_count())"
    done = run(
        *("docker", "run", "--rm", "--network", "none", "--cpus", "1"),
        *("--entrypoint", "python", built.image, "-c", asking),
    )
    assert done.stdout == "1\n"


def test_failure_15_a_stop_in_mid_generation_is_clean(stack):
    stack.configure(log_format="json", population=10_000, sim_trials=1000)
    stack.compose("up", "--detach", "learner")
    stack.wait_for("learner", "learner_started")
    stack.compose("kill", "--signal", signal.SIGTERM.name, "learner")
    eventually(lambda: not stack.containers("learner")[0]["State"]["Running"])
    assert stack.containers("learner")[0]["State"]["ExitCode"] == 0
    assert not stack.events("learner", "generation_done")


def test_a_disk_that_fills_stops_the_learner_with_a_clear_error(built):
    done = run(
        *("docker", "run", "--rm", "--network", "none", "--tmpfs", "/runs:size=400k,mode=1777"),
        *(
            "--volume",
            f"{built.name}_learner-cache:/cache",
            built.image,
            "learner",
            "--dir",
            "/runs",
        ),
        *("--generations", "0", "--set", "interval=1000000", "--set", "trial_seconds=1"),
        check=False,
    )
    assert done.returncode == 1
    assert "disk is full" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_the_fleet_of_unlike_agents_gets_a_belief_for_each(stack):
    files = "-f", "docker-compose.unlike.yml", "-f", "isolated.yml"
    names = "plain", "lagging", "walled", "damaged"
    services = "".join(f"  {name}: {{dns: 127.0.0.1}}\n" for name in ("learner", "watch", *names))
    (stack.directory / "isolated.yml").write_text(f"services:\n{services}")

    def beliefs():
        agents = [agent for agent in stack.status().get("agents", ()) if agent["grounds"]]
        found = {agent["agent"]: " ".join(agent["beliefs"]) for agent in agents}
        return found if len(found) == len(names) else None

    stack.compose(*files, "up", "--detach", "--no-build")
    try:
        found = eventually(beliefs)
    finally:
        stack.compose(*files, "down")
    assert "lag" in found["lagging"]
    assert "map" in found["walled"]
    assert "lag" not in found["plain"]
