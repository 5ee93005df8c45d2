import csv
import json
import signal
import socket
import subprocess

import pytest

from arena.maps.reader import map_path
from arena.pilots.loading import load_flyer
from palpilot.studies import load_study, read_results, run_study
from protocol.plumbing.errors import InputError, RunError
from tests.processes import COMMAND, PATIENCE, palpilot, refused, wait_until

STUDY = """
seeds = 2
methods = ["paper", "sim-only", "live-only", "oracle"]
generations = 5
interval = 2
population = 8
trial_seconds = 20
champion_games = 10

[live]
lag = [0, 3]
"""
SLOW_TASK = """
import time
from palpilot.task import gene

class Genes:
    x = gene(0, 1)

def simulate(genes, conditions, seed):
    return {"fitness": genes.x}

def live_trial(genes, conditions, seed):
    until = time.process_time() + 0.25
    while time.process_time() < until:
        pass
    return {"fitness": genes.x}
"""
TINY = {"seeds": 1, "threads": 1, "methods": ["oracle"], "generations": 1, "population": 2}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "lags.toml"
    path.write_text(STUDY)
    return path


@pytest.fixture(scope="module")
def finished(file):
    done = palpilot("study", file, "--out", file.parent, "--threads", 2)
    assert done.returncode == 0, done.stderr
    return done


def test_a_study_writes_its_tables_and_champions(file, finished):
    with (file.parent / "results.csv").open() as text:
        rows = list(csv.DictReader(text))
    assert ",".join(rows[0]) == (
        "live.lag,method,seed,generation,live_trials,population_fitness,champion_fitness"
    )
    assert len(rows) == 2 * 4 * 2 * 3
    assert all(float(row["champion_fitness"]) > 0 for row in rows)
    assert "over sim-only" in finished.stdout
    assert "done=16 total=16" in finished.stderr
    rounds = [json.loads(line) for line in (file.parent / "rounds.jsonl").read_text().splitlines()]
    assert [(it["method"], it["round"]) for it in rounds] == [("paper", 1), ("paper", 2)] * 4
    with (file.parent / "champions" / "index.csv").open() as text:
        champion = next(csv.DictReader(text))["file"]
    assert load_flyer(str(file.parent / "champions" / champion)).pilot.name == "expert"


def test_the_same_seeds_give_the_same_file_on_one_core_and_in_stages(file, finished, tmp_path):
    run_study(load_study(file, {"threads": 1, "seeds": 1, "methods": ["oracle"]}), tmp_path)
    steps = []
    run_study(load_study(file, {"threads": 1}), tmp_path, progress=lambda *it: steps.append(it))
    assert (steps[0], steps[-1]) == ((2, 16), (16, 16))
    assert (tmp_path / "results.csv").read_bytes() == (file.parent / "results.csv").read_bytes()


def test_an_interrupted_study_stops_cleanly_and_keeps_its_runs(file, finished, tmp_path):
    command = [*COMMAND, "study", file, "--out", tmp_path, "--set", "seeds=2000", "--threads", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: any(tmp_path.glob("runs/*.json")))
            with pytest.raises(InputError, match="another study is running"):
                run_study(load_study(file), tmp_path)
        finally:
            process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=PATIENCE)  # workers hold the pipe while they live
    assert process.returncode == 130
    assert errors.splitlines()[-1] == "Stopped. The same command resumes the study."
    assert "Traceback" not in errors
    with pytest.raises(InputError, match="resumes"):
        read_results(tmp_path)
    steps = []
    seeds = 2 + max(int(path.stem.split("-")[-2]) for path in tmp_path.glob("runs/*.json"))
    study = load_study(file, {"threads": 1, "seeds": seeds})
    resumed = run_study(study, tmp_path, progress=lambda done, _: steps.append(done))
    assert steps[0] > 0
    whole = [run.record.points for run in read_results(file.parent).runs]
    assert [run.record.points for run in resumed.runs if run.place.seed < 2] == whole


def test_another_study_cannot_take_a_directory_over(file, finished):
    before = (file.parent / "results.csv").read_bytes()
    line = refused("study", file, "--out", file.parent, "--set", "population=6")
    assert "not part of this study" in line
    assert (file.parent / "results.csv").read_bytes() == before


def test_a_users_own_results_file_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="not a study's"):
        run_study(load_study(TINY), tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_map_may_move_but_an_edited_one_is_another_study(tmp_path):
    wall_map = tmp_path / "mine.xp"
    wall_map.write_text(map_path("box").read_text())
    run_study(load_study(TINY, {"live.map": str(wall_map)}), tmp_path)
    wall_map = wall_map.rename(tmp_path / "moved.xp")
    run_study(load_study(TINY, {"live.map": str(wall_map)}), tmp_path)
    wall_map.write_text(map_path("bar").read_text())
    with pytest.raises(InputError, match=r"not part of this study .* with another live\.map"):
        run_study(load_study(TINY, {"live.map": str(wall_map), "seeds": 2}), tmp_path)


def test_a_damaged_run_is_named(tmp_path):
    run_study(load_study(TINY), tmp_path)
    (path,) = tmp_path.glob("runs/*.json")
    path.write_text("{")
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        read_results(tmp_path)


def test_a_wrong_ray_address_is_reported_at_once(tmp_path):
    study = load_study(TINY | {"threads": None})
    with pytest.raises(InputError, match="HOST:PORT"):
        run_study(study, tmp_path, ray="local")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="nothing answers"):
            run_study(study, tmp_path, ray=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_results_are_read_from_a_path_given_as_text(file, finished):
    assert len(read_results(str(file.parent)).runs) == 16


def test_the_cpu_total_counts_a_tasks_worker_processes(tmp_path):
    (task := tmp_path / "slow.py").write_text(SLOW_TASK)
    few = {"task": str(task), "champion_games": 2, "population_games": 1}
    assert run_study(load_study(TINY, few), tmp_path / "out").cpu_seconds > 4 * 0.25
