"""The pull in each block, in pixels a frame each frame.

It is summed in the order and the 32-bit arithmetic of `Compute_gravity` in the server's `map.c`,
so that flights agree to the click.
"""

import math

import numpy as np
from numpy.typing import NDArray

from arena.maps import blocks
from arena.maps.options import Gravity
from arena.units import BLOCK_PIXELS

Pulls = NDArray[np.float32]  # [row from the bottom, column, axis]

_SOURCE_STRENGTH = np.float32(2.7)  # at one block; it falls with the square of the distance
_SOURCE_REACH = 10  # blocks on each axis


def gravity_table(grid: blocks.Grid, gravity: Gravity, wraps: bool) -> Pulls:
    rows, columns = grid.shape
    table = np.empty((rows, columns, 2), np.float32)
    table[:] = (
        _around_point(rows, columns, gravity, wraps) if gravity.from_point else _even(gravity)
    )
    sources = _source_pulls()
    for column, row in blocks.places(grid, blocks.GRAVITY_SOURCES):
        xs, ys = _within_reach(column, columns, wraps), _within_reach(row, rows, wraps)
        pulls = sources[grid[row, column]][
            np.ix_(ys - row + _SOURCE_REACH, xs - column + _SOURCE_REACH)
        ]
        # On a small wrapped map a source reaches one block from both sides.
        np.add.at(table, np.ix_(ys % rows, xs % columns), pulls)
    return table


def _even(gravity: Gravity) -> tuple[float, float]:
    angle, strength = float(np.float32(gravity.angle)), float(np.float32(gravity.strength))
    return math.cos(angle * math.pi / 180) * strength, math.sin(angle * math.pi / 180) * strength


def _around_point(rows: int, columns: int, gravity: Gravity, wraps: bool) -> Pulls:
    width = columns * BLOCK_PIXELS
    offsets = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1)
    offsets = (offsets - np.array(gravity.point, float).clip(-1e6, 1e6)) * BLOCK_PIXELS
    if wraps:  # the server wraps both axes by the width
        offsets -= np.sign(offsets) * width * (abs(offsets) > width // 2)
    distances = np.hypot(offsets[..., :1], offsets[..., 1:])
    scale = np.float32(gravity.strength) / np.maximum(distances, 1)
    if gravity.clockwise:
        offsets = offsets[..., ::-1] * (1, -1)
    elif gravity.anticlockwise:
        offsets = offsets[..., ::-1] * (-1, 1)
    pulls: Pulls = offsets.astype(np.float32) * scale.astype(np.float32)
    return pulls


def _within_reach(source: int, size: int, wraps: bool) -> NDArray[np.int64]:
    beyond = min(_SOURCE_REACH, size) if wraps else 0
    first, last = max(source - _SOURCE_REACH, -beyond), source + _SOURCE_REACH
    return np.arange(first, min(last, size - 1 + beyond) + 1)


def _source_pulls() -> dict[str, Pulls]:
    """What each kind of gravity block adds to the square of blocks around it."""
    span = np.arange(-_SOURCE_REACH, _SOURCE_REACH + 1)
    dx, dy = np.meshgrid(span, span)
    falloff = np.maximum(dx * dx + dy * dy, 1) ** -1.5
    x, y = ((offset * falloff).astype(np.float32) * _SOURCE_STRENGTH for offset in (dx, dy))
    centre, none = ((dx == 0) & (dy == 0)) * _SOURCE_STRENGTH, np.zeros_like(x)
    pairs = {
        "+-": (x, y),
        "><": (y, -x),
        "im": (none, abs(x) + centre),
        "kj": (abs(y) + centre, none),
    }
    return {
        character: sign * np.stack(pull, -1).astype(np.float32)
        for characters, pull in pairs.items()
        for character, sign in zip(characters, (1, -1), strict=True)
    }
