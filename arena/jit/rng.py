"""Random streams that live inside a game, so that a trial depends on its seed alone."""

from collections.abc import Callable
from typing import cast

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.structs import Struct, UInt64

_word = cast(Callable[[int], int], np.uint64)


class Rng(Struct):
    state: UInt64


@kernel
def next_word(stream: Rng) -> int:
    """SplitMix64."""
    stream.state += _word(0x9E3779B97F4A7C15)
    word = stream.state
    word = (word ^ (word >> _word(30))) * _word(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> _word(27))) * _word(0x94D049BB133111EB)
    return word ^ (word >> _word(31))


@kernel
def uniform(stream: Rng, low: float, high: float) -> float:
    """A number from `low` up to but not including `high`."""
    return low + (high - low) * (float(np.int64(next_word(stream) >> _word(11))) * 2.0**-53)


@kernel
def below(stream: Rng, count: int) -> int:
    """A whole number from 0 to `count` - 1."""
    return int(uniform(stream, 0.0, float(count)))
