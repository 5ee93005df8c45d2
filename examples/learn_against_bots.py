"""What live rounds against a bot gain on training in the simulator alone, and on `ace`.

    python examples/learn_against_bots.py scores.json BOT.py BOT.py ...

Each bot gets one short run. A study would also measure whole populations, which costs too much
against bots. The scores are kept in the file, so the script goes on from where it was stopped.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np

from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_flyer
from learner.plan import Purpose, draw_seeds
from palpilot.studies import load_study
from palpilot.studies.live import LiveSide
from palpilot.studies.methods import begin
from palpilot.tasks.base import load_task
from protocol.plumbing.intervals import estimate

RUN = {"preset": "strong", "generations": 240, "interval": 120, "round_size": 24}
METHODS = "adaptive", "sim-only", "ace"
GAMES = 16


def case_against(opponent):
    return load_study(RUN | {"live": {"opponent": opponent}}).cases[0]


@cache
def champion(method, opponent):
    if method == "ace":
        return load_flyer("ace")
    case = case_against(opponent)
    task = load_task(case.settings)
    runner = begin(method, case, task, LiveSide(case, threads=1), threads=1)
    for generation in range(1, RUN["generations"] + 1):
        runner.advance(generation)
    for played in runner.rounds:
        print(f"round {played.round}: misfit {played.notes['misfit']:.0f} with {played.model}")
    return task.pilot, runner.genome.decode(runner.champion)


def fresh_scores(method, bot):
    """The fitness of the method's champion in games that chose nothing."""
    pilot, values = champion(method, bot if method == "adaptive" else "sel")
    settings = case_against(bot).settings
    live = load_task(settings).live_schedule().at(0)
    seeds = draw_seeds(settings.rng(Purpose.MEASURING, 0), GAMES)
    setup = Setup(pilot, live.conditions, live.rules)
    return play(setup, np.tile(values, (GAMES, 1)), seeds)["fitness"].tolist()


def main(file, *bots):
    kept = Path(file)
    scores = json.loads(kept.read_text()) if kept.exists() else {}
    for method in METHODS:
        for bot in bots:
            if bot not in scores.setdefault(method, {}):
                scores[method][bot] = fresh_scores(method, bot)
                kept.write_text(json.dumps(scores))
            print(method, bot, estimate(scores[method][bot]))
    means = {method: np.mean([scores[method][bot] for bot in bots], axis=1) for method in METHODS}
    for method in METHODS[1:]:
        print(f"adaptive's gain on {method}:", estimate(means["adaptive"] - means[method]))


if __name__ == "__main__":
    main(*sys.argv[1:])
