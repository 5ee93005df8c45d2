import math
import random

import pytest

from arena.bots.client.walls import Walls


def pixel_by_pixel(rows, wraps, x1, y1, x2, y2):
    def is_wall(x, y):
        column, row = (x // 35, y // 35) if wraps else (max(x, 0) // 35, max(y, 0) // 35)
        return rows[row % len(rows)][column % len(rows[0])]

    point, sizes = [x1, y1], [abs(x2 - x1), abs(y2 - y1)]
    signs = [1 if x2 > x1 else -1, 1 if y2 > y1 else -1]
    long, short = (0, 1) if sizes[0] >= sizes[1] else (1, 0)
    error = sizes[long] // 2
    for _ in range(sizes[long]):
        point[long] += signs[long]
        error += sizes[short]
        if error >= sizes[long]:
            error -= sizes[long]
            point[short] += signs[short]
        if is_wall(*point):
            return math.hypot(point[0] - x1, point[1] - y1)
    return -1


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("density", [0, 0.03, 0.3])
def test_crossing_whole_rectangles_finds_the_pixel_that_walking_does(wraps, density):
    rng = random.Random(0)
    rows = [bytes(rng.random() < density for _ in range(13)) for _ in range(9)]
    walls = Walls(rows, wraps)
    for _ in range(400):
        x, y = rng.randint(-50, 500), rng.randint(-50, 350)
        dx, dy = (rng.choice([0, 1, 70, rng.randint(-600, 600)]) for _ in range(2))
        found = walls.between(x, y, x + dx, y + dy)
        expected = pixel_by_pixel(rows, wraps, x, y, x + dx, y + dy)
        assert (found, type(found)) == (expected, type(expected))
