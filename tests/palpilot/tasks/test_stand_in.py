import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.pilots.loading import load_pilot
from learner.methods.adaptive.fitting import MisfitScorer, Sample, fit_stand_in
from palpilot.tasks.xpilot.task import ArenaSimulator

SPRAYER = """
import libpyAI as ai
def loop():
    ai.turnRight(1)
    ai.fireShot()
ai.start(loop)
"""


@pytest.mark.slow
def test_a_stand_in_takes_on_the_habits_of_a_bot(tmp_path):
    (tmp_path / "bot.py").write_text(SPRAYER)
    pilot, rng = load_pilot("sel"), np.random.default_rng(0)
    simulator = ArenaSimulator(Setup(pilot, Conditions(), Rules(frames=500)), threads=1)
    values = np.tile(pilot.genes.defaults, (8, 1))
    live = simulator.score(values, np.arange(8), {"opponent": str(tmp_path / "bot.py")}, True)
    nameless = np.full(8, "")
    sample = Sample(values, nameless, nameless, tuple(live), np.column_stack([*live.values()]))
    scorer = MisfitScorer(sample, simulator, {}, {}, rng)
    model = fit_stand_in({}, simulator.stand_in, scorer, rng)
    assert scorer.misfit(model) < 0.3 * scorer.misfit({})
    assert model["style.spin"] < -0.7
    assert model["style.spray"] > 0.7
