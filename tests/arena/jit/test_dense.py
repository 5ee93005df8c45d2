import os
import subprocess
import sys

import numpy as np
import pytest

from arena.jit.dense import dense, relu


def plain_loops(inputs, weights, count):
    outputs = [0.0] * count
    for place, weight in enumerate(weights.tolist()):
        row, column = divmod(place, count)
        outputs[column] += weight * (float(inputs[row]) if row < len(inputs) else 1.0)
    return outputs


@pytest.mark.parametrize("biases", [0, 1])
@pytest.mark.parametrize(("ins", "outs"), [(1, 1), (24, 32), (32, 3), (7, 17), (0, 5), (255, 255)])
def test_it_gives_the_bits_that_plain_loops_give_and_writes_nothing_else(ins, outs, biases):
    rng = np.random.default_rng(ins)
    inputs, weights = rng.normal(size=ins).astype("f4"), rng.normal(size=(ins + biases) * outs)
    memory = np.full(outs + 32, 7.0)
    dense(inputs, weights, memory[16:-16])
    assert memory.tolist() == [7.0] * 16 + plain_loops(inputs, weights, outs) + [7.0] * 16


def test_a_tuple_will_do_as_inputs():
    outputs = np.zeros(2)
    dense((1.0, -10.0), np.array([1.0, 2.0, 3.0, -4.0]), outputs)
    assert outputs.tolist() == [-29, 42]
    relu(outputs)
    assert outputs.tolist() == [0, 42]


@pytest.mark.parametrize("count", [0, 11, 13, 17])
def test_a_wrong_number_of_weights_is_refused(count):
    with pytest.raises(ValueError, match="inputs x outputs weights"):
        dense(np.ones(3, "f4"), np.ones(count), np.ones(4))


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["NUMBA_DISABLE_JIT=1", "NUMBA_CPU_NAME=generic"])
def test_the_bits_are_the_same_interpreted_and_on_the_plainest_cpu(setting):
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "plain_loops"]
    subprocess.run(command, env=os.environ | dict([setting.split("=")]), check=True)
