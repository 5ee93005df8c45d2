"""What live rounds against a bot gain on training in the simulator alone, and on `ace`.

    python examples/learn_against_bots.py FOLDER BOT.py BOT.py ...

Each bot gets a study of one short run. The studies are kept in the folder, so the script goes on
from where it was stopped.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import ttest_rel

from palpilot import api

RUN = {"preset": "strong", "generations": 240, "interval": 120, "round_size": 24, "seeds": 1}
# A study measures as it goes. Games against bots are slow, so it does that as little as it can.
RUN |= {"measure_every": RUN["generations"], "population_games": 1, "champion_games": 2}
GAMES = 16


def champion(method, opponent, folder):
    api.study(RUN | {"methods": [method], "live": {"opponent": opponent}}, folder)
    return next((folder / "champions").glob("*.json"))


def main(folder, *bots):
    untried = champion("sim-only", "sel", Path(folder, "sim-only"))
    means = {"adaptive": [], "sim-only": [], "ace": []}
    for bot in bots:
        adapted = champion("adaptive", bot, Path(folder, "against", Path(bot).stem))
        for method, pilot in zip(means, (adapted, untried, "ace"), strict=True):
            fitness = api.duel(pilot, bot, GAMES, live={}).fitness  # in games that chose nothing
            print(method, bot, fitness)
            means[method].append(fitness.mean)
    for method in ("sim-only", "ace"):
        gain = np.mean(means["adaptive"]) - np.mean(means[method])
        low, high = ttest_rel(means["adaptive"], means[method]).confidence_interval()
        print(f"adaptive's gain on {method}: {gain:.0f} ({low:.0f} to {high:.0f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
