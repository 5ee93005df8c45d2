"""`adaptive` with agents that report their flight: a real learner and store, and a toy game.

An agent's conditions are one number, `aim`, and fitness peaks where a pilot's genes are that.
"""

import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from structlog.testing import capture_logs

from agent.agent import Agent
from learner import adapting
from learner.adapting import AdaptiveRun
from learner.beliefs import Belief, Stretch
from learner.optimisers.es import EvolutionStrategy
from learner.plan import Plan
from learner.simulator import Knob, Simulator
from learner.store.reader import History
from palpilot.bench.soak import DummyArenas
from palpilot.logs import sentence
from palpilot.runs.status import read_status
from protocol.champions import read_champion
from protocol.genes import GeneTable, gene
from protocol.genomes import RealGenome
from protocol.messages import map_id
from tests.fleet.world import JOB, World

GENES = GeneTable({"x": gene(0, 1, count=2)})
GENOME = RealGenome(GENES)
TRIAL_SECONDS = 4


def fitness(values, aim):
    return 100 * (1 - np.abs(values - aim).mean(axis=-1))


class Aiming(Simulator):
    knobs = {"aim": Knob.among(0.5, ())}

    def score(self, values, seeds, model):
        return {"fitness": fitness(values, model.get("aim", 0.5)) * (0.97 + seeds % 7 / 100)}


class ReadsAim:
    watches = True

    def revise(self, belief, evidence, company, rng):
        aim = float(evidence[-1].record)
        model = {} if aim == 0.5 else {"aim": aim}
        changes = belief.changes + (bool(belief.grounds) and model != belief.model)
        phrases = [f"aim about {aim}"] * bool(model)
        return Belief(model, {"aim": (aim, aim)}, phrases, "read", changes=changes)

    def worth(self, stretch):
        return stretch.flight.kills, stretch.flight.seconds / TRIAL_SECONDS


class AimingArenas(DummyArenas):
    """It reports `aim`, but its kills follow `truth` if there is one."""

    flies_champion = True

    def __init__(self, count, aims, truth):
        super().__init__(GENES, count, TRIAL_SECONDS)
        self.aims, self.truth, self.champion, self.stage, self._kills = aims, truth, None, 0, 0.0

    def fly(self, champion, round_):
        self.champion, self.stage = champion, round_

    @property
    def aim(self):
        return self.aims[max(start for start in self.aims if start <= self.stage)]

    def poll(self, now):
        before, ended = self.totals.game_seconds, super().poll(now)
        if self.champion is not None:
            trials = self._count * (self.totals.game_seconds - before) / TRIAL_SECONDS
            self._kills += trials * fitness(self.champion, self.truth or self.aim)
            self.totals.kills = int(self._kills)
        return ended

    def observe(self):
        return str(self.aim).encode(), ""


class AdaptiveWorld(World):
    def new_run(self):
        def optimiser(start):
            return EvolutionStrategy(start, self.plan.population)

        first, self.simulator = optimiser(np.full(2, 0.5, np.float32)), Aiming()
        parts = self.job.biasing, self.simulator, ReadsAim(), optimiser
        return AdaptiveRun(self.plan, GENOME, first, *parts, [np.full(2, 0.1, np.float32)])

    def join(self, name, aim=0.5, arenas=1, truth=None, later=None):
        player, later = self.add(name, arenas), later or {}
        player.agent = Agent(name, arenas, times=sorted(later))
        player.arenas = AimingArenas(arenas, {0: aim} | later, truth)
        player.agent.equip = lambda its, equip=player.agent.equip: equip(with_genes(its))
        return player

    def agents(self):
        self.learner.save(self.now)
        return {agent["agent"]: agent for agent in read_status(self.directory)["agents"]}


def with_genes(arenas):
    arenas.genes = GENES
    return arenas


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "_SOONEST_RACE", 32)
    job = JOB.model_copy(update={"watches": True, "bits": 2, "highest_fitness": 200.0})
    plan = {"method": "adaptive", "optimiser": "es", "anytime": True, "generations": 0}
    with capture_logs() as logs:
        world = AdaptiveWorld(tmp_path / "run", logs, job, **plan, interval=20, champion="contest")
        yield world
    world.kill_learner()
    assert all(map(sentence, logs))


def test_each_kind_of_agent_flies_a_pilot_that_suits_it(world):
    aims = {"plain": 0.5, "high": 0.8, "also high": 0.8, "low": 0.15}
    players = {name: world.join(name, aim) for name, aim in aims.items()}
    world.run_for(60)
    agents = world.agents()
    for name, aim in aims.items():
        assert players[name].arenas.champion == pytest.approx([aim] * 2, abs=0.06)
        champion = read_champion(world.directory / agents[name]["champion_file"])
        assert champion.genes["x"] == pytest.approx([aim] * 2, abs=0.06)
    assert [agents[name]["beliefs"] for name in ("plain", "low")] == [[], ["aim about 0.15"]]
    assert agents["high"]["champion_file"] == agents["also high"]["champion_file"]
    most = read_champion(world.directory / "champion.json")
    assert most.id == read_champion(world.directory / agents["high"]["champion_file"]).id
    assert not world.events("live_conditions_changed") + world.events("champion_withdrawn")
    assert not world.kept()  # one arena is never spent on trials


def test_a_change_is_one_agents_and_its_old_champion_returns_with_its_conditions(world):
    world.join("steady")
    player = world.join("changing", 0.8, later={30: 0.1, 50: 0.8})
    world.run_until(lambda: player.arenas.stage == 30)
    group = world.run.group_of("changing")
    world.run_for(4)
    assert player.arenas.champion == pytest.approx([0.1] * 2, abs=0.03)  # from the repertoire
    world.run_until(lambda: player.arenas.stage == 50)
    asleep = GENOME.decode(group.champion)
    assert world.run_until(lambda: (player.arenas.champion == asleep).all()) <= 4
    assert [event["agent"] for event in world.events("live_conditions_changed")] == ["changing"] * 2
    assert len(world.run.groups) == 3


def test_an_agent_that_comes_back_with_other_conditions_has_changed(world):
    first = world.join("robot", 0.8)
    world.run_for(10)
    world.kill(first)
    world.join("robot", 0.2)
    world.run_for(20)
    assert [event["agent"] for event in world.events("live_conditions_changed")] == ["robot"]
    assert world.agents()["robot"]["beliefs"] == ["aim about 0.2"]


def test_a_killed_learner_resumes_with_every_belief_and_champion(world):
    world.join("high", 0.8), world.join("low", 0.2)
    world.run_for(30)
    world.learner.save(world.now)
    before = {name: world.run.group_of(name) for name in ("high", "low")}
    files = {path: path.read_text() for path in world.directory.glob("champion-*.json")}
    for path in files:
        path.unlink()
    world.start_learner()
    assert {path: path.read_text() for path in files} == files
    for name, group in before.items():
        resumed = world.run.group_of(name)
        assert (resumed.number, resumed.model) == (group.number, group.model)
        assert world.fleet.champions[name].id == world.run.id_of(group.champion)
    world.run_for(10)
    assert not world.events("live_conditions_changed")
    assert len(world.events("model_changed")) == 2


def test_lost_and_repeated_observations_do_no_harm(world):
    rng = np.random.default_rng(0)
    world.delays = lambda message: rng.choice([0, 1, 3], size=rng.integers(3)).tolist()
    player = world.join("far", 0.8)
    world.run_for(60)
    assert player.arenas.champion == pytest.approx([0.8] * 2, abs=0.06)
    with closing(History.of(world.directory)) as history:
        flown = history._db.value("SELECT total(seconds) FROM stretches")
    assert 10 < flown <= player.arenas.totals.game_seconds


def test_a_pilot_that_flies_clearly_worse_is_withdrawn(world):
    """The agent reports an aim of 0.9, and yet does best where it began."""
    player = world.join("liar", 0.9, truth=0.5)
    world.run_until(lambda: world.events("champion_withdrawn"), within=60)
    (withdrawal,) = world.events("champion_withdrawn")
    assert withdrawal["fitness"] < withdrawal["predicted"]
    world.run_for(1.5)
    assert fitness(player.arenas.champion, 0.5) > withdrawal["fitness"]


def test_rounds_decide_where_the_simulator_does_not_explain_and_arenas_are_spare(world):
    world.join("odd", 0.5, arenas=8, truth=1.3)
    world.run_until(lambda: world.events("model_changed")[1:], within=100)
    assert "cannot explain" in world.events("model_changed")[-1]["believes"][0]
    told = len(world.events("champion_changed"))
    world.run_until(lambda: len(world.events("round_done")) > 5, within=200)
    assert {event.get("reason") for event in world.events("champion_changed")[told:]} <= {
        "round",
        None,  # an agent's own
    }


def test_a_change_that_shows_late_in_one_agent_casts_no_doubt_on_the_others(world):
    world.join("steady", 0.8)
    player = world.join("many", 0.8, arenas=8)
    world.run.plan = world.plan.model_copy(update={"interval": 10**6})
    world.run_for(40)
    player.arenas.truth = 0.1  # its fitness falls some seconds before the cause can be told
    world.run_for(12)
    player.arenas.aims = {0: 0.1}
    world.run_for(30)
    assert not world.events("champion_withdrawn")
    believed = {phrase for event in world.events("model_changed") for phrase in event["believes"]}
    assert believed == {"aim about 0.8", "aim about 0.1"}


def test_beyond_the_limit_on_kinds_the_nearest_share(world, monkeypatch):
    monkeypatch.setattr(adapting, "MAX_KINDS", 2)
    for name, aim in {"low": 0.2, "high": 0.8, "higher": 0.85}.items():
        world.join(name, aim)
        world.run_for(5)
    groups = {name: agent["group"] for name, agent in world.agents().items()}
    assert groups["low"] != groups["high"] == groups["higher"]


def test_a_malformed_observation_is_refused_by_name(world):
    world.join("babbler", "nonsense", truth=0.5)
    world.run_for(5)
    assert world.events("observation_refused")[0]["agent"] == "babbler"
    assert json.dumps(world.agents()["babbler"]["beliefs"]) == "[]"


def test_the_learner_asks_for_a_map_that_an_observation_names(world):
    world.join("far").arenas.observe = lambda: (b"0.5", "mapData: x")
    world.run_until(lambda: world.store.has_map(map_id("mapData: x")))


def test_it_keeps_nothing_of_agents_that_it_has_forgotten(monkeypatch):
    monkeypatch.setattr("learner.adapting.MAX_PLACINGS", 3)
    plan, start = Plan(method="adaptive", population=4), np.full(2, 0.5, np.float32)
    parts = EvolutionStrategy(start, 4), JOB.biasing, Aiming(), ReadsAim(), None
    run = AdaptiveRun(plan, GENOME, *parts)
    run.evolve()
    flight = SimpleNamespace(kills=0, seconds=0)
    run.observe([Stretch(f"agent-{number}", b"0.5", "", flight) for number in range(10)], 0)
    assert [*map(len, (run.placings, run._told, run._records, run._waiting))] == [3] * 4
