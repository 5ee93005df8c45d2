import numpy as np
import pytest

from learner.simulator import Knob, Simulator, StandIn
from palpilot.tasks.beliefs import STANDING_IN, beliefs
from tests.learner.toys import play_run

MIXING = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, -1, 0]])


class Sparring(Simulator):
    """Its measures are mixtures of three habits. Two opponents are built in."""

    knobs = {"opponent": Knob.among("meek", ["fierce"]), "lag": Knob.among(0, range(4))}
    stand_in = StandIn({"opponent": "standin"}, dict.fromkeys("abc", (0, 10)), ("habit3",))

    def __init__(self, **own):
        self.own = own

    def score(self, values, seeds, model, detailed=False):
        model = self.own | dict(model)
        usual = 9 if model.get("opponent") == "fierce" else 1
        habits = MIXING @ [model.get(name, usual) for name in "abc"]
        noise = np.random.default_rng(seeds).normal(0, 0.2, (len(seeds), 4))
        measures = {f"habit{index}": habits[index] + noise[:, index] for index in range(4)}
        lag = np.full(len(seeds), 1.0 + model.get("lag", 0))
        return {"fitness": 100 + measures["habit0"], "echo": lag} | measures


def updates_against(live_in_round):
    options = {"method": "adaptive", "generations": 3, "interval": 1, "fit_trials": 2000}
    return play_run(Sparring(), live_in_round, **options)[1]


def test_an_opponent_like_none_gets_a_stand_in_until_a_known_one_returns():
    stranger, known = Sparring(a=2, b=7, c=4, lag=2), Sparring(opponent="fierce")
    first, second, third = updates_against(lambda round_: stranger if round_ < 3 else known)
    for update in (first, second):
        assert [update.model[name] for name in "abc"] == pytest.approx([2, 7, 4], abs=0.3)
        assert update.model["lag"] == 2
        assert STANDING_IN in beliefs(update.model, update.notes, xpilot=True)
    assert third.model == {"opponent": "fierce"}


def test_with_no_gap_there_is_no_stand_in():
    assert [update.model for update in updates_against(lambda _: Sparring())] == [{}] * 3
