"""Tasks small enough to reason about."""

import numpy as np

from learner.adapting import AdaptiveRun
from learner.methods.fitting import TrialFitter
from learner.optimisers.ga import GeneticAlgorithm
from learner.plan import Plan
from learner.rounds import LiveTrial, RoundOutcome
from learner.run import Run, Step
from learner.simulator import Knob, Simulator
from protocol.bias import Biasing
from protocol.genes import GeneTable, bits
from protocol.genomes import BitGenome

GENOME = BitGenome(GeneTable({"x": bits(4, count=8)}))


def ones(values):
    return GENOME.encode(values)


class Target(Simulator):
    """Fitness peaks where the share of ones is `aim`. Only `aim` and `wind` leave a trace."""

    knobs = {
        "aim": Knob.among(0.3, [tenths / 10 for tenths in range(11)]),
        "wind": Knob.among("calm", ["gusty"]),
        "paint": Knob.among(1, range(5)),
    }

    def __init__(self, **truth):
        self.truth = {"aim": 0.3, "wind": "calm", "hidden": 0.0, "offset": 0.0} | truth
        self.trials = 0

    def score(self, values, seeds, model):
        chromosomes = ones(values)
        now = self.truth | model
        self.trials += len(seeds)
        noise = np.sin(np.outer(seeds % 100_003, [1.1, 2.3, 3.7]))
        miss = np.abs(chromosomes.mean(axis=1) - now["aim"])
        bonus = float(now["hidden"]) * chromosomes[:, 0]
        return {
            "fitness": 100 * (1.1 - miss) ** 3 * (1 + 0.3 * noise[:, 0]) + bonus + now["offset"],
            "trace": 10 * now["aim"] + 0.3 * noise[:, 1],
            "sway": 3 * (now["wind"] == "gusty") + noise[:, 2],
        }


def new_run(simulator, biasing=Biasing.RATIO, estimator=None, repertoire=(), **plan):
    plan = Plan(**plan)

    def optimiser(start):
        return GeneticAlgorithm(GENOME, plan, start)

    if plan.method == "paper":
        return Run(plan, GENOME, optimiser(None), biasing, simulator)
    estimator = estimator or TrialFitter(simulator, GENOME.genes, plan.fit_trials)
    first = optimiser(None)
    return AdaptiveRun(plan, GENOME, first, biasing, simulator, estimator, optimiser, repertoire)


def play_round(run, *agents, biasing=Biasing.RATIO):
    """The agents take turns."""
    round_, trials = run.open_round(), []
    scores = [
        live.score(run.genome.decode(round_.chromosomes), round_.seeds, {}) for live in agents
    ]
    for index, simulated in enumerate(round_.sim_fitness):
        agent = index % len(agents)
        row = {name: column[index] for name, column in scores[agent].items()}
        bias = biasing.between(row["fitness"], simulated)
        trials.append(LiveTrial(f"toy-{agent}", row["fitness"], bias, row))
    return run.conclude(RoundOutcome(round_, trials))


def play_run(simulator, live_in_round, biasing=Biasing.RATIO, **plan):
    """The run, and the update of each round."""
    run, updates = new_run(simulator, biasing, **plan), []
    while run.next_step in (Step.EVOLVE, Step.ROUND):
        if run.next_step is Step.EVOLVE:
            run.evolve()
        else:
            updates.append(play_round(run, live_in_round(run.rounds_done + 1), biasing=biasing))
    return run, updates
