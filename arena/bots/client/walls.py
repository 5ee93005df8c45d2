"""libpyAI's walk along a line of pixels, with the same answers in far fewer steps.

The original tests every pixel of a Bresenham line. After k pixels along its long axis, that line
has moved (long // 2 + k * short) // long along the short one. So the step at which it leaves a
rectangle of open blocks has a closed form, and the walk crosses a whole rectangle at a time.
"""

from collections.abc import Sequence
from functools import cache
from math import hypot

from arena.units import BLOCK_PIXELS

CLEAR = -1
_FAR = 1 << 40

Rectangle = tuple[int, int, int, int]  # left, bottom, right and top pixels, all inside it


class Walls:
    def __init__(self, rows: Sequence[bytes], wraps: bool) -> None:
        self._rows, self._wraps = rows, wraps
        self._open_around = cache(self._grow)
        self._start = -_FAR, -_FAR
        self._around_start: Rectangle | None = None

    def between(self, x1: int, y1: int, x2: int, y2: int) -> float:
        """The distance to the first wall pixel after the start, or `CLEAR`."""
        if (x1, y1) != self._start:  # a frame's feelers all start at the ship
            self._start = x1, y1
            self._around_start = self._open_around(x1 // BLOCK_PIXELS, y1 // BLOCK_PIXELS)
        left, bottom, right, top = self._around_start or (x1, y1, x1, y1)
        if left <= x2 <= right and bottom <= y2 <= top:
            return CLEAR
        east, north = x2 >= x1, y2 >= y1
        width, height = abs(x2 - x1), abs(y2 - y1)
        long = width if width > height else height
        half = long // 2
        while True:
            past_side = (right - x1 if east else x1 - left) + 1
            past_end = (top - y1 if north else y1 - bottom) + 1
            to_side = -((half - past_side * long) // width) if width else _FAR
            to_end = -((half - past_end * long) // height) if height else _FAR
            steps = to_side if to_side < to_end else to_end
            if steps > long:
                return CLEAR
            dx, dy = (half + steps * width) // long, (half + steps * height) // long
            x_now, y_now = x1 + dx if east else x1 - dx, y1 + dy if north else y1 - dy
            rectangle = self._open_around(x_now // BLOCK_PIXELS, y_now // BLOCK_PIXELS)
            if rectangle is None:
                return hypot(dx, dy)
            left, bottom, right, top = rectangle

    def _grow(self, column: int, row: int) -> Rectangle | None:
        """A rectangle of open blocks around this one, or None in a wall."""
        rows = self._rows
        here_x, here_y = self._on_map(column, len(rows[0])), self._on_map(row, len(rows))
        line = rows[here_y]
        if line[here_x]:
            return None
        left, bottom, right, top = here_x, here_y, here_x + 1, here_y + 1
        if (here_x, here_y) == (column, row):
            left, right = line.rfind(1, 0, here_x) + 1, (line + b"\1").find(1, here_x)
            while bottom > 0 and 1 not in rows[bottom - 1][left:right]:
                bottom -= 1
            while top < len(rows) and 1 not in rows[top][left:right]:
                top += 1
        shift_x, shift_y = column - here_x, row - here_y
        return (
            (left + shift_x) * BLOCK_PIXELS,
            (bottom + shift_y) * BLOCK_PIXELS,
            (right + shift_x) * BLOCK_PIXELS - 1,
            (top + shift_y) * BLOCK_PIXELS - 1,
        )

    def _on_map(self, block: int, size: int) -> int:
        """Off the map, the original reads its first row or column, or else a repeat of the map."""
        return block % size if self._wraps or block >= 0 else 0
