"""`live_trials` on small robots whose right answers are known, with no sockets or processes."""

from types import SimpleNamespace

import numpy as np
import pytest

from learner.beliefs import Tried
from learner.groups import BeliefNews, Presence
from learner.methods.fitting import NO_KNOB, TrialFitter
from learner.optimisers.cma import CmaEs
from learner.rounds import Failure, LiveTrial, RoundOutcome
from learner.run import Step
from learner.simulator import Simulator
from learner.sparing import SparingRun
from palpilot.settings import Settings
from palpilot.task import choice, gene, knob
from protocol.bias import Biasing
from protocol.genes import GeneTable, bits
from protocol.genomes import RealGenome
from protocol.plumbing.errors import InputError

FAILED, VETOED = Failure("", "it fell"), Failure("", "too far", vetoed=True)


class Toy(Simulator):
    def __init__(self, trial, genes, **knobs):
        self.trial, self.genes, self.knobs = trial, GeneTable(genes), knobs

    def score(self, values, seeds, model):
        starts = {name: knob.start for name, knob in self.knobs.items()}
        rows = [
            self.trial(x, seed, **starts | model) for x, seed in zip(values, seeds, strict=True)
        ]
        return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def adapt(toy, budget, *robots, seed=0, settings=(), **limits):
    """Each robot is a function of the genes, a seed and the count of tries so far."""
    given = {"task": "toy.py", "live_trials": budget, "generations": 15, "seed": seed}
    plan, genome = Settings(**given | dict(settings)).with_presets(), RealGenome(toy.genes)
    plan = plan.model_copy(update={"fit_trials": 900})

    def optimiser(start):
        return CmaEs(start, plan.population)

    first, fitter = genome.encode(toy.genes.defaults), TrialFitter(toy, toy.genes, plan.fit_trials)
    parts = plan, genome, optimiser(first), Biasing.DIFFERENCE, toy, fitter, optimiser
    run, tried, endings = SparingRun(*parts, safe_start=toy.genes.defaults, **limits), [], []
    run.attend({str(number): Presence() for number in range(len(robots))})
    while (step := run.next_step) is not Step.DONE:
        if step is Step.EVOLVE:
            run.evolve()
            continue
        round_, (name,) = run.open_round(), run.players()
        tried.append(genome.decode(round_.chromosomes[0]))
        seen = robots[int(name)](tried[-1], round_.seeds[0], run.tries)
        is_failure = isinstance(seen, Failure)
        endings.append(
            Failure(name, seen.cause, seen.vetoed)
            if is_failure
            else LiveTrial(name, seen.pop("fitness"), 0.0, seen)
        )
        run.tries += seen is not VETOED
        run.conclude(RoundOutcome(round_, endings[-1:]))
    groups = [run.group_of(str(number)) for number in range(len(robots))]
    return SimpleNamespace(
        champions=[genome.decode(group.champion) for group in groups],
        standing=groups[0].standing,
        groups=len({group.number for group in groups}),
        changes=sum(isinstance(news, BeliefNews) and news.changed for news in run.news),
        tried=np.array(tried),
        failures=[ending for ending in endings if isinstance(ending, Failure)],
    )


def push(x, seed, friction):
    slide = x[0] * (1 - friction) + np.random.default_rng(seed).normal(0, 0.1)
    return {"fitness": -abs(slide - 3), "slide": slide}


def block(friction):
    return lambda x, seed, tries: push(x, seed, friction)


def bowl(x, seed, centre=0.3):
    return {"fitness": -((x - centre) ** 2).sum(), "centre": centre}


def holds(fitted, truth):
    return fitted["low"] <= truth <= fitted["high"]


PUSH = Toy(push, {"push": gene(0, 7)}, friction=knob(0.2, 0, 1))
BOWL = Toy(bowl, {"x": gene(0, 1, count=3, default=0.3)}, centre=knob(0.3, 0, 1))


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_the_push_and_says_how_sure_it_is(seed):
    found = adapt(PUSH, 6, block(0.5), seed=seed)
    (champion,), (_, low, high) = found.champions, found.standing.expected
    assert champion == pytest.approx(6, abs=0.4)
    assert len(found.tried) == 6
    assert champion in found.tried
    assert low < np.mean([push(champion, draw, 0.5)["fitness"] for draw in range(400)]) < high
    assert holds(found.standing.knobs["friction"], 0.5)


def test_a_knob_that_leaves_no_trace_cannot_be_pinned_down():
    toy = Toy(lambda x, seed, friction, paint: push(x, seed, friction), {"push": gene(0, 7)})
    toy.knobs = PUSH.knobs | {"paint": knob(0.5, 0, 1)}
    standing = adapt(toy, 4, block(0.5)).standing
    assert standing.knobs["paint"] is None
    assert standing.words[1] == "paint cannot be pinned down"


def test_across_a_gap_no_knob_is_given_a_value():
    def arm(x, seed, tilt):
        return {
            "fitness": -abs(x.sum() + tilt - 1) - x @ x,
            "elbow": x[0] + tilt,
            "tip": x.sum() + tilt,
        }

    toy = Toy(arm, {"x": gene(-1, 1, count=2)}, tilt=knob(0, -0.3, 0.3))
    found = adapt(toy, 7, lambda x, seed, tries: arm(x - [0, 0.5], seed, -0.07))
    assert found.standing.knobs == {"tilt": None}
    assert found.standing.words[0] == NO_KNOB


def test_effects_that_cancel_in_the_mean_are_fitted():
    def steer(x, seed, gain):
        return {"fitness": 0.0, "turned": gain * x[0]}

    past = [("", Tried([x], steer([x], 0, 0.6))) for x in np.linspace(-1, 1, 8)]
    toy = Toy(steer, {"steer": gene(-1, 1)}, gain=knob(1.0, 0.2, 1.8))
    found = adapt(toy, 1, lambda x, seed, tries: steer(x, seed, 0.6), past=past)
    assert found.standing.knobs["gain"]["value"] == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("measures", [{"fitness", "slide"}, {"fitness"}])
def test_past_trials_count_whichever_measures_they_have(measures):
    rows = [(x, push([x], seed, 0.5)) for seed, x in enumerate(np.linspace(0, 7, 200))]
    past = [("", Tried([x], {name: row[name] for name in measures})) for x, row in rows]
    found = adapt(PUSH, 1, block(0.5), past=[*past, ("", Tried([0.0], {}))])
    assert found.tried[0] == pytest.approx(6, abs=0.4)
    assert holds(found.standing.knobs["friction"], 0.5)


def test_a_trajectory_pins_down_two_knobs_on_their_own_scales():
    def response(x, seed, gain, lag, length=200):
        path = x[0] * gain * (1 - np.exp(-np.linspace(0, 1, 200) / lag))
        places = {f"path[{at}]": value for at, value in enumerate(path[:length])}
        return {"fitness": -abs(path[-1] - 1)} | places

    toy = Toy(response, {"x": gene(0, 4)}, gain=knob(1, 0.2, 2), lag=knob(0.1, 0.01, 1, log=True))
    found = adapt(toy, 4, lambda x, seed, tries: response(x, seed, 0.6, 0.3, 200 - tries))
    assert holds(found.standing.knobs["gain"], 0.6)
    assert holds(found.standing.knobs["lag"], 0.3)


def test_whole_genes_and_choices():
    def gearbox(x, seed, load):
        wanted = {"light": 1, "heavy": 6}[load]
        return {"fitness": -abs(x[0] - wanted) - (x[1] - 0.5) ** 2, "current": wanted * x[1]}

    toy = Toy(gearbox, {"gear": bits(3), "x": gene(0, 1)}, load=choice("light", "heavy"))
    found = adapt(toy, 4, lambda x, seed, tries: gearbox(x, seed, "heavy"))
    assert found.champions[0][0] == 6
    assert found.standing.words == ["load about heavy"]


def test_each_trial_is_within_a_step_of_one_that_was_safe():
    tried = adapt(BOWL, 6, lambda x, seed, tries: bowl(x, seed, 0.8), step=0.05).tried
    assert tried[0] == pytest.approx([0.3] * 3)
    assert max(abs(tried[:at] - tried[at]).max(1).min() for at in range(1, 6)) <= 0.05
    assert tried[-1].min() > 0.5


@pytest.mark.parametrize("ending", [FAILED, VETOED])
def test_it_stays_clear_of_what_fails_and_only_a_veto_is_free(ending):
    found = adapt(BOWL, 8, lambda x, seed, tries: ending if x[0] > 0.7 else bowl(x, seed, 0.8))
    assert len(found.tried) == 8 + len(found.failures) * ending.vetoed
    assert 0 < len(found.failures) <= (8 if ending.vetoed else 3)
    assert 0.5 < found.champions[0][0] <= 0.7


def test_it_finds_a_way_round_a_veto_of_the_simulators_best():
    found = adapt(BOWL, 3, lambda x, seed, tries: VETOED if x[0] < 0.5 else bowl(x, seed))
    assert found.champions[0][0] >= 0.5


def test_it_gives_up_when_nothing_is_left_to_try():
    with pytest.raises(InputError, match="all genes within reach"):
        adapt(Toy(bowl, {"x": bits(1)}), 5, lambda x, seed, tries: VETOED)


def test_unlike_robots_get_a_champion_each_and_alike_ones_share():
    found = adapt(PUSH, 12, block(0.5), block(0.0), block(0.5))
    assert np.ravel(found.champions) == pytest.approx([6, 3, 6], abs=0.4)
    assert (len(found.tried), found.groups) == (12, 2)


def test_a_robot_that_breaks_is_noticed_and_adapted_to():
    found = adapt(PUSH, 13, lambda x, seed, tries: push(x, seed, 0.2 if tries < 7 else 0.5))
    assert found.changes == 1
    assert found.champions[0] == pytest.approx(6, abs=0.4)
    assert holds(found.standing.knobs["friction"], 0.5)


def test_many_repeats_of_one_trial_do_not_bias_the_fit():
    past = [("", Tried([3.5], push([3.5], seed, 0.5))) for seed in range(20)]
    found = adapt(PUSH, 1, block(0.5), past=past)
    assert found.standing.knobs["friction"]["value"] == pytest.approx(0.5, abs=0.03)
