"""The parts of `preset=strong`, in the real arena."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from arena.maps.reader import BUILT_IN, load_map, parse_map
from learner.simulator import MAP_TEXT, in_league
from palpilot import api
from palpilot.settings import Scope, load_settings
from palpilot.tasks.base import load_task, new_run
from protocol.plumbing.errors import InputError
from tests.processes import QUICK, Running, palpilot

EXAMPLES = Path(__file__).parents[2] / "examples"
CHAMPION = Path(__file__).parents[1] / "formats/format-1/paper/champion.json"
SEEDS = np.random.default_rng(0).integers(2**63, size=24)


def prepared(*assignments):
    settings = load_settings(None, assignments, {}, Scope.RUN.keys).with_presets()
    task = load_task(settings)
    return settings, task, task.simulator(1)


def scores(task, simulator, model=None):
    values = np.tile(task.genes.defaults, (len(SEEDS), 1))
    return simulator.score(values, SEEDS, model or {})["fitness"]


def test_each_trial_of_a_list_of_opponents_meets_one_of_them():
    mixed, sel, idle = (
        scores(*prepared(f"sim.opponent={it}")[1:]) for it in ("sel,idle", "sel", "idle")
    )
    met = Counter(zip(mixed == sel, mixed == idle, strict=True))
    assert met.keys() == {(True, False), (False, True)}


def test_a_past_champion_flies_as_its_file_does():
    _, task, simulator = prepared()
    rival = task.parse(json.loads(CHAMPION.read_text())["genes"])
    league = scores(task, in_league(simulator, rival[None]))
    usual, by_file = scores(task, simulator), scores(*prepared(f"sim.opponent={CHAMPION}")[1:])
    assert (league == np.where(SEEDS % 2, usual, by_file)).all()


@pytest.mark.parametrize(
    "path", [*BUILT_IN.values(), *EXAMPLES.glob("maps/*.xp")], ids=lambda it: it.stem
)
def test_a_reported_map_plays_as_its_file_does(path):
    game_map = load_map(str(path))
    assert parse_map(game_map.text).plays_like(game_map)
    _, task, simulator = prepared("trial_seconds=20")
    told = scores(*prepared("trial_seconds=20", f"sim.map={path}")[1:])
    assert (scores(task, simulator, {MAP_TEXT: game_map.text}) == told).all()


@pytest.mark.parametrize("optimiser", ["ga", "es", "cma", EXAMPLES / "own_optimiser.py"])
def test_a_run_starts_from_a_champion(optimiser):
    settings, task, simulator = prepared(
        f"start={CHAMPION}", f"optimiser={optimiser}", "sim_trials=1", "population=8"
    )
    run = new_run(settings, task, simulator)
    generation = run.evolve()
    centre = generation.chromosomes[0] if optimiser == "ga" else run.champion
    genes = json.loads(CHAMPION.read_text())["genes"]
    assert task.describe(run.genome.decode(centre)) == pytest.approx(genes, abs=1e-3)


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["pilot=rules", f"start={CHAMPION}"], "champion of expert, and this run evolves rules"),
        (["optimiser=annealing"], "give one of ga, cma, es, pg, or a .py file"),
        (["optimiser=es", "mutation=0.1"], "mutation: it is for the optimiser ga"),
        (["step_size=0.1"], "step_size: it is for the optimiser cma or es"),
        (["sim.opponent=sel,nobody"], "no pilot 'nobody'"),
        (["sim.lag=[0, 99]"], "sim.lag"),
        (["sim.lag=[]"], "sim.lag: the list is empty"),
    ],
)
def test_a_bad_part_names_the_cause(assignments, cause):
    with pytest.raises(InputError, match=cause):
        new_run(*prepared(*assignments))


@pytest.mark.slow
def test_the_preset_learns_what_it_is_not_told_and_beats_sel(tmp_path):
    events, live = [], {"map": "pinwheel", "lag": 2}
    settings = {"preset": "strong", "generations": 250, "interval": 10, "speed": 500, "agents": 1}
    api.run(tmp_path / "run", log=events.append, live=live, play_seconds=3000, **settings)
    believes = [event["believes"] for event in events if event["event"] == "model_changed"][-1]
    assert believes == ["lag about 2 frames", "another map"]
    score = api.duel(tmp_path / "run/champion.json", "sel", trials=200, live=live)
    assert score.winner == "a"
    assert score.kills > score.b.kills


@pytest.mark.slow
def test_a_users_optimiser_is_kept_with_the_run_and_resumes_exactly(tmp_path):
    mine = shutil.copy(EXAMPLES / "own_optimiser.py", tmp_path)
    small = {"population": 8, "interval": 2, "closing_trials": 2, "trial_seconds": 5}
    small |= {"play_seconds": 0, "speed": 500, "agents": 1, "optimiser": str(mine), "league": 2}
    whole = api.run(tmp_path / "whole", generations=6, **small)
    api.run(tmp_path / "parts", generations=3, **small)
    Path(mine).unlink()
    parts = api.run(tmp_path / "parts", generations=6, speed=500, agents=1)
    assert (parts.mean_fitness, parts.champion.id) == (whole.mean_fitness, whole.champion.id)


@pytest.mark.slow
def test_pause_and_resume_hold_a_real_run(tmp_path):
    arguments = [
        *QUICK,
        "--generations",
        0,
        "--speed",
        100,
        "--agents",
        1,
        "--dir",
        tmp_path / "run",
    ]
    with Running("run", *arguments) as run:
        run.wait_for("round_done")
        assert "Live play is paused" in palpilot("pause", tmp_path / "run").stdout
        assert "paused" in palpilot("status", tmp_path / "run").stdout
        rounds = len(run.events("round_done"))
        assert "goes on" in palpilot("resume", tmp_path / "run").stdout
        run.wait_for("round_done", rounds + 2)
