"""The kernels are plain Python too, and give the same results when they are run as such."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play_lineup
from arena.pilots.loading import load_pilot
from tests.arena.scenes import open_map
from tests.processes import PATIENCE


def results(conditions, frames):
    pilot = load_pilot("expert")
    lineup = Setup(pilot, Conditions(**conditions), Rules(frames=frames)).lineup(
        pilot.genes.defaults
    )
    with np.errstate(over="ignore"):  # the generator's words wrap, as they should
        measures = play_lineup(lineup, [2])
    return {name: np.nan_to_num(column).tolist() for name, column in measures.items()}


def check(conditions, frames):
    command = [sys.executable, "-m", __name__, json.dumps([conditions, frames])]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    output = subprocess.check_output(command, env=environment, timeout=PATIENCE)
    compiled = results(conditions, frames)
    assert np.sum(compiled["deaths"]) > 0
    assert json.loads(output.splitlines()[-1]) == compiled


def test_a_duel():
    check({"map": "pinwheel", "senses": "client", "lag": 1, "jitter": 1}, 300)


@pytest.mark.slow
@pytest.mark.parametrize("senses", ["exact", "client"])
def test_teams_on_a_map_with_wrap_and_gravity(tmp_path, senses):
    game_map = open_map(tmp_path, 24, edgeWrap=True, gravity=-0.1)
    check({"map": game_map, "ships": 2, "enemies": 2, "senses": senses}, 150)


if __name__ == "__main__":
    print(json.dumps(results(*json.loads(sys.argv[1]))))
