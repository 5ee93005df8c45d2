"""Random streams that live inside a game, so that a trial depends on its seed alone."""

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.structs import Struct, UInt64, unsigned


class Rng(Struct):
    state: UInt64


@kernel
def next_word(stream: Rng) -> int:
    """SplitMix64."""
    stream.state += unsigned(0x9E3779B97F4A7C15)
    word = stream.state
    word = (word ^ (word >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return word ^ (word >> unsigned(31))


@kernel
def uniform(stream: Rng, low: float, high: float) -> float:
    """A number from `low` up to but not including `high`."""
    return low + (high - low) * (float(np.int64(next_word(stream) >> unsigned(11))) * 2.0**-53)


@kernel
def below(stream: Rng, count: int) -> int:
    """A whole number from 0 to `count` - 1."""
    return int(uniform(stream, 0.0, float(count)))
