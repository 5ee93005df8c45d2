"""Maps that the benchmark makes for itself, all with the physics of `box`."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from arena.maps.reader import BUILT_IN

_BOX_INSIDE = 30  # blocks a side
_BASE_SPACING = 8


def rapid_fire() -> str:
    """`box`, with a shot every other frame."""
    return re.sub(r"(?i)(fireRepeatRate\s*:\s*)\d+", r"\g<1>2", BUILT_IN["box"].read_text())


def field(ships: int) -> str:
    """An open square that gives each of so many ships as much room as `box` gives one of two."""
    return _as_text(_walled_square(round(_BOX_INSIDE * math.sqrt(ships / 2)) + 2))


def maze() -> str:
    """A square of 128 blocks a side, strewn with 260 short walls."""
    grid, rng = _walled_square(128), np.random.default_rng(0)
    for _ in range(260):
        (row, column), length = rng.integers(1, len(grid) - 1, 2), rng.integers(2, 9)
        (grid if rng.random() < 0.5 else grid.T)[row, column : column + length] = "x"
    return _as_text(grid)


def _walled_square(side: int) -> NDArray[np.str_]:
    return np.pad(np.full((side - 2, side - 2), " "), 1, constant_values="x")


def _as_text(grid: NDArray[np.str_]) -> str:
    """With bases at even spaces, wherever no wall is near."""
    places = range(4, len(grid) - 3, _BASE_SPACING)
    for row in places:
        for column in places:
            if (grid[row - 2 : row + 3, column - 2 : column + 3] == " ").all():
                grid[row, column] = "_"
    options = re.split(r"(?i)mapData", BUILT_IN["box"].read_text())[0]
    options = re.sub(r"(?i)(map(Width|Height)\s*:\s*)\d+", rf"\g<1>{len(grid)}", options)
    return "\n".join([options + r"mapData: \multiline: END", *map("".join, grid), "END\n"])
