"""A user's pilot is compiled once, and again whenever anything in its code would differ."""

import os
import subprocess
import sys

import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_flyer
from protocol.plumbing.errors import InputError

PILOT = """
from pathlib import Path
from arena.pilot import Action, compiled
import helper

FROM_DATA = float(Path(__file__).with_name("data.txt").read_text())

@compiled
def fly(senses, genes, memory, rng):
    return Action(FROM_DATA + helper.TURN, False, False)
"""
START = """
from arena.jit.rng import Rng
from arena.pilots.loading import load_pilot
from arena.senses.queries import Senses
import numpy as np
pilot = load_pilot("mine.py")
pilot.address
action = pilot.fly(Senses.new(), *(np.zeros(1, it)[0] for it in pilot.layouts), Rng.new())
print(action.turn, bool(pilot.fly.stats.cache_hits))
"""


@pytest.mark.slow
def test_the_cache_follows_the_file_its_imports_and_the_data_that_it_reads(tmp_path):
    def start(**files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        env = os.environ | {
            "NUMBA_CACHE_DIR": str(tmp_path),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        done = subprocess.run(
            [sys.executable, "-c", START], cwd=tmp_path, env=env, capture_output=True
        )
        return done.stdout.decode().splitlines()[-1]

    assert start(mine_py=PILOT, helper_py="TURN = 1", data_txt="10") == "11.0 False"
    assert start() == "11.0 True"
    assert start(helper_py="TURN = 2") == "12.0 False"
    assert start(data_txt="20") == "22.0 False"


WIDE = """
from typing import Annotated
from arena.pilot import *
class Genes:
    switches = bits(4)
    weights = gene(0, 1, count=256 * 255, default=1)
class Memory(Struct):
    inputs: Annotated[Row[float], 255]
    outputs: Annotated[Row[float], 255]
@compiled
def fly(senses, genes, memory, rng):
    memory.inputs[genes.switches >> 1] = 2
    dense(memory.inputs, genes.weights, memory.outputs)
    return Action(0, genes.switches & 1, False)
"""


def test_bits_arrive_as_whole_numbers_beside_65_000_weights(tmp_path):
    (tmp_path / "wide.py").write_text(WIDE)
    pilot, values = load_flyer(str(tmp_path / "wide.py"), {"switches": 13})
    setup = Setup(pilot, Conditions(opponent="idle"), Rules(frames=100))
    games = Games(setup.lineup(values), 1)
    games.reset(0, 0)
    assert np.flatnonzero(games.memory(0)["inputs"]).tolist() == [6]
    assert set(games.memory(0)["outputs"][0]) == {3}
    rows = np.array([values, values])
    rows[1, 0] = 12
    assert play(setup, rows, np.zeros(2, int))["wall_deaths"].tolist() == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (("256 * 255", "7"), "wide.py:13: ValueError: dense needs inputs x outputs weights"),
        (
            ("inputs, genes", "inputs[::2], genes"),
            "wide.py:13: does not compile: .*inputs of dense",
        ),
    ],
)
def test_a_wrong_call_of_dense_is_blamed_at_its_line(tmp_path, wrong, error):
    (tmp_path / "wide.py").write_text(WIDE.replace(*wrong))
    pilot, values = load_flyer(str(tmp_path / "wide.py"))
    with pytest.raises(InputError, match=error):
        play(Setup(pilot, Conditions(), Rules()), values, np.arange(1))
