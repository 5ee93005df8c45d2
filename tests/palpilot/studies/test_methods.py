"""Methods on a task so plain that every right answer is known."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from learner.rounds import FailureLog
from learner.run import Run
from learner.simulator import Randomised, Simulator
from palpilot.settings.trees import split_choices
from palpilot.studies import load_study, methods, run_study, running, summarise
from protocol.genes import GeneTable, gene

GENES = GeneTable({"x": gene(0, 10, bits=8)})
SMALL = {"seeds": 1, "threads": 1, "generations": 9, "interval": 4, "population": 12}
SMALL |= {"sim_trials": 1, "measure_every": 1, "champion_games": 5}
ALL = ["paper", "sim-only", "live-only", "oracle"]


@dataclass
class Hill(Simulator):
    """Fitness is `height` at `peak`, and falls off by `slope`."""

    played: list
    peak: float = 0
    height: float = 0
    slope: float = 1
    knobs: dict = field(default_factory=dict)
    failures: FailureLog = field(default_factory=FailureLog)

    def score(self, values, seeds, model):
        self.played.append((not self.failures.is_measuring, set(seeds.tolist())))
        fitness = self.height - self.slope * abs(values[:, 0] - model.get("peak", self.peak))
        extras = {"known": np.ones(len(seeds)), "unknown": np.full(len(seeds), np.nan)}
        return {"fitness": fitness} | ({} if self.failures.is_measuring else extras)


@dataclass
class HillTask:
    settings: object
    played: dict
    name, source, genes, fitness_range = "hill", None, GENES, (-100, 100)

    def describe(self, values):
        return GENES.named(values)

    def start(self, rng):
        return None

    def check_live(self):
        pass

    def simulator(self, threads):
        usual, choices = split_choices(self.settings.sim)
        hill = Hill(self.played["sim"], **usual)
        return Randomised(hill, choices) if choices else hill

    def oracle(self, threads, round_):
        return self._hill("sim", round_)

    def unpaced_live(self, threads, round_, failures):
        return replace(self._hill("live", round_), failures=failures)

    def _hill(self, side, round_):
        due = [it for start, it in sorted(self.settings.schedule.items()) if start <= round_]
        conditions = {k: v for table in (self.settings.live, *due) for k, v in table.items()}
        return Hill(self.played[side], **conditions)


@pytest.fixture
def played(monkeypatch):
    played = {"sim": [], "live": []}
    for module in (running, methods):
        monkeypatch.setattr(module, "load_task", lambda settings: HillTask(settings, played))
    return played


@pytest.fixture
def study(played, tmp_path_factory):
    return lambda **tree: run_study(load_study(SMALL, tree), tmp_path_factory.mktemp("study"))


@pytest.fixture
def evidence(monkeypatch):
    seen, conclude = [], Run.conclude
    monkeypatch.setattr(Run, "conclude", lambda run, it: seen.append(it) or conclude(run, it))
    return seen


def column(run, name):
    return [getattr(point, name) for point in run.record.points]


def test_live_methods_spend_the_same_live_trials(study, played):
    spent = {run.place.method: column(run, "live_trials") for run in study(methods=ALL).runs}
    assert spent["paper"] == spent["live-only"] == [0] * 3 + [12] * 4 + [24] * 2
    assert spent["sim-only"] == spent["oracle"] == [0] * 9
    assert sum(len(seeds) for in_a_round, seeds in played["live"] if in_a_round) == 2 * 24


def test_measuring_games_select_nothing_and_methods_share_them(study, played):
    study(methods=ALL)
    measuring = [seeds for in_a_round, seeds in played["live"] if not in_a_round]
    selecting = [seeds for in_a_round, seeds in played["live"] if in_a_round]
    selecting += [seeds for _, seeds in played["sim"]]
    assert not set().union(*measuring) & set().union(*selecting)
    assert len(set().union(*measuring)) == 9 * (12 * 2 + 5)


def test_each_method_climbs_the_hill_that_it_sees(study):
    results = study(methods=ALL, seeds=4, population=60, sim={"peak": 2}, live={"peak": 8})
    for run in results.runs:
        x = run.record.champion.genes["x"]
        assert run.record.compared.generation == run.record.champion.generation == 8
        assert run.record.compared.champion_fitness == pytest.approx(-abs(x - 8))
        if run.place.method != "paper":
            assert x == pytest.approx(2 if run.place.method == "sim-only" else 8, abs=0.5)
    rows = {it.place.method: it for it in summarise(results) if it.figure == "champion_fitness"}
    assert rows["oracle"].gain.mean == pytest.approx(6, abs=0.3)
    assert rows["live-only"].gap_closed.mean == pytest.approx(1, abs=0.1)
    assert rows["paper"].gain.mean > 0


def test_fitness_that_can_be_negative_gets_biases_by_difference(study, evidence):
    (run,) = study(methods=["paper"], live={"height": -3}).runs
    assert [it.bias_quartiles for it in run.record.rounds] == [pytest.approx((-3, -3, -3))] * 2
    assert [trial.measures for trial in evidence[0].endings] == [{"known": 1}] * 12


def test_a_schedule_holds_from_the_generation_after_the_round_before(study):
    changes = {"2": {"height": 5}, "3": {"height": 7}}
    paper, oracle = study(methods=["paper", "oracle"], live={"slope": 0}, schedule=changes).runs
    heights = [0] * 4 + [5] * 4 + [7]
    for figure in ("champion_fitness", "population_fitness"):
        assert column(paper, figure) == pytest.approx(heights)
    assert [it.live_mean for it in paper.record.rounds] == [0, 5]
    assert [it["sim_fitness"] for it in column(oracle, "measures")] == heights


def test_a_fleet_shares_the_trials_and_is_measured_as_its_average(study, evidence):
    fleet = [{"name": "low"}, {"name": "high", "height": 10}]
    paper, oracle = study(methods=["paper", "oracle"], live={"slope": 0}, fleet=fleet).runs
    assert column(paper, "champion_fitness") == pytest.approx([5] * 9)  # of 5 games, an odd number
    first, second = ([(it.agent, it.fitness) for it in round_.endings] for round_ in evidence)
    assert sorted(first) == sorted(second) == [("high", 10)] * 6 + [("low", 0)] * 6
    assert first != second
    assert 3 < np.mean([it["sim_fitness"] for it in column(oracle, "measures")]) < 7


def test_arms_share_one_sim_only_evolution_with_no_change_to_their_results(study, played):
    together = study(methods=["sim-only"], live={"peak": [3, 6]}).runs
    assert len(played["sim"]) == 9
    for run, peak in zip(together, [3, 6], strict=True):
        (alone,) = study(methods=["sim-only"], live={"peak": peak}).runs
        assert run.record.points == alone.record.points


def test_the_first_the_compared_and_the_last_generation_are_always_measured(study):
    (run,) = study(methods=["oracle"], measure_every=5, live={"slope": 0, "height": 8}).runs
    assert column(run, "generation") == [1, 5, 8, 9]


def test_fitness_can_be_rescaled(study):
    (run,) = study(methods=["oracle"], fitness_scale=0.25, live={"slope": 0, "height": 8}).runs
    assert list(run.record.compared.figures.values()) == pytest.approx([2] * 4)


def test_randomised_finds_what_is_best_over_all_that_it_draws(study):
    results = study(
        methods=["randomised", "sim-only"],
        randomise={"peak": [1, 6, 9]},
        optimiser="cma",
        sim_trials=30,
        generations=24,
        sim={"peak": 1},
    )
    randomised, plain = (run.record for run in results.runs)
    assert randomised.champion.genes["x"] == pytest.approx(6, abs=1)
    assert plain.champion.genes["x"] == pytest.approx(1, abs=0.2)
    assert randomised.compared.live_trials == 0


def test_under_a_contest_every_method_has_its_rounds_but_only_some_play_them_live(study, evidence):
    methods = ["sim-only", "oracle", "paper", "live-only"]
    results = study(methods=methods, champion="contest", round_size=8)
    assert [it.round.generation for it in evidence] == [4, 8, 9] * 3
    assert [run.record.compared_at for run in results.runs] == [9] * 4
    assert [run.record.compared.live_trials for run in results.runs] == [0, 0, 24, 24]


def test_a_round_may_come_back_while_the_learner_goes_on(study):
    (run,) = study(methods=["paper"], generations=12, anytime=True, round_delay=2).runs
    assert [it.generation for it in run.record.rounds] == [6, 10, 12]
    assert column(run, "live_trials") == [0] * 5 + [12] * 4 + [24] * 2 + [36]


def test_a_budget_of_cpu_time_gives_fewer_generations_to_a_method_that_fits(
    study, played, monkeypatch
):
    """On this clock, each batch of simulated trials takes a second, and so does each round."""
    conclude = Run.conclude
    monkeypatch.setattr(time, "process_time", lambda: float(len(played["sim"])))
    monkeypatch.setattr(Run, "conclude", lambda *it: played["sim"].append(0) or conclude(*it))
    plain, paper = study(methods=["sim-only", "paper"], generations=12, minutes=1).runs
    figures = [run.record.compared.measures for run in (plain, paper)]
    assert [it["learning_seconds"] for it in figures] == [60, 60]
    assert [it["generations_evolved"] for it in figures] == [60, 57]
    assert paper.record.compared.live_trials == 36


def test_arms_are_compared_with_the_baseline_seed_by_seed(study):
    arms = [{"name": "Low"}, {"name": "high", "live.height": 7}]
    results = study(methods=["sim-only"], seeds=3, baseline="low", arms=arms, live={"peak": 5})
    low, high, *_ = summarise(results)
    assert low.over_baseline is None
    assert high.over_baseline == pytest.approx((7, 7, 7))
    assert high.fitness.high > high.fitness.low
