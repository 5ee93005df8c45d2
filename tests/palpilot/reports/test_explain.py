"""`palpilot explain`, on pilots whose behaviour is known."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play_lineup
from arena.pilots.loading import load_flyer
from learner.store.reader import History
from palpilot.matches.explanation import explain_flyer, explain_named, observe_behaviour
from palpilot.reports.of_pilot import champion_sections
from palpilot.settings import Settings, validated
from protocol.plumbing.errors import InputError
from tests.processes import palpilot

RELEASED = Path(__file__).parents[2] / "formats" / "format-1"
RAMMER = """
from arena.pilot import Action, compiled, gene

RULES = ("sit", "ram", "never")

class Genes:
    nerve: float = gene(0, 1, default=0)
    unused: float = gene(0, 1)

@compiled
def fly(senses, genes, memory, rng):
    rams = genes.nerve > 0.5
    return Action(0, rams, False, rams)
"""


@pytest.fixture(scope="module")
def rammer(tmp_path_factory):
    path = tmp_path_factory.mktemp("explain") / "rammer.py"
    path.write_text(RAMMER)
    return path


def explained(name, style=None):
    settings = Settings(live={"opponent": "idle", "senses": "exact"}, trial_seconds=12.5, threads=1)
    return explain_flyer(load_flyer(str(name), style), settings, trials=40)


def test_the_gene_that_decides_matters_and_the_other_does_not(rammer):
    found = explained(rammer)
    nerve, unused = found.importance
    assert (nerve.name, unused.name, unused.loss) == ("nerve", "unused", (0, 0, 0))
    assert nerve.loss.low > 0
    assert [(it["rule"], it["share_of_frames"]) for it in found.rule_rows()] == [
        ("sit", 1),
        ("ram", 0),
        ("never", 0),
    ]
    bases = {(base.row, base.column) for base in found.setup.map.bases}
    assert {*map(tuple, np.argwhere(found.behaviour.visits))} <= bases
    assert found.cause_rows() == []


def test_deaths_have_their_cause_rule_and_place(rammer):
    found = explained(rammer, {"nerve": 1})
    assert found.rule_rows()[0] == {"rule": "ram", "share_of_frames": 1, "share_of_deaths": 1}
    assert found.cause_rows()[0]["cause"] == "hit a wall too fast"
    on_walls = [it for it in found.behaviour.deaths if "wall" in it.cause]
    assert all(death.y > 1050 for death in on_walls)


@pytest.mark.parametrize("ships", [1, 2])
def test_it_counts_the_frames_and_deaths_that_a_trial_does(ships):
    pilot, values = load_flyer("sel")
    setup = Setup(pilot, Conditions(ships=ships), Rules(frames=700))
    seen = observe_behaviour(setup, values, seeds := np.arange(12))
    tallies = play_lineup(setup.lineup(values), seeds)
    assert seen.visits.sum() == seen.rule_frames.total() == tallies["frames_alive"][:, 0].sum()
    assert len(seen.deaths) == tallies["deaths"][:, 0].sum() > 0


def test_a_networks_inputs_are_tested_in_place_of_its_weights():
    found = explained("net")
    assert [*found.as_json()["inputs"][0]] == ["input", "fitness_lost", "low", "high", "about"]
    assert {it.name for it in found.importance} == set(found.setup.pilot.inputs)


@pytest.mark.slow
def test_a_runs_champion_is_explained_in_the_runs_game_and_a_page_is_written(tmp_path):
    run = shutil.copytree(RELEASED / "paper", tmp_path / "run")
    options = "--trials", 4, "--opponent", "idle", "--json", "--out", tmp_path / "page"
    found = json.loads(palpilot("explain", run / "champion.json", *options).stdout)
    assert (found["pilot"], found["conditions"]["opponent"]) == ("expert", "idle")
    assert len(found["genes"]) == len(load_flyer("expert").values)
    assert sum(rule["share_of_frames"] for rule in found["rules"]) == pytest.approx(1)
    assert {"whereabouts.svg", "importance.csv", "index.html"} <= {
        path.name for path in (tmp_path / "page").iterdir()
    }


def test_a_report_runs_no_file_that_came_with_the_run(tmp_path):
    run = shutil.copytree(RELEASED / "pilot", tmp_path / "run")
    (run / "my_pilot.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with closing(History.of(run)) as history:
        (section,) = champion_sections(history, run)
    assert "palpilot explain" in section.text
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "trials", "cause"),
    [("task", None, "no arena"), (".", None, "holds no run"), ("paper", 1, "--trials takes 2")],
)
def test_what_cannot_be_explained_says_why(tmp_path, name, trials, cause):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match=cause):
        explain_named(str(tmp_path / name), validated({}), trials, print)
