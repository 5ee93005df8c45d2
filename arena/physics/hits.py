"""Ships against each other and against shots: swept circles, on whole pixels."""

from arena.jit.compiling import kernel
from arena.physics.shots import NEVER, remove_shot
from arena.physics.state import COLLIDED, SHOT, SHOT_ITSELF, UNHARMED, Duel, Ship
from arena.units import BLOCK, CLICK_BITS

SHOT_RADIUS = 16
COLLISION_RADIUS = 26


@kernel
def _in_play(ship: Ship) -> bool:
    return ship.alive and ship.fate == UNHARMED


@kernel
def touches(ship: Ship, from_x: int, from_y: int, to_x: int, to_y: int, radius: int) -> bool:
    """Whether a thing that moved between these clicks came within `radius` pixels of the ship."""
    x0 = (from_x >> CLICK_BITS) - (ship.swept_from_x >> CLICK_BITS)
    y0 = (from_y >> CLICK_BITS) - (ship.swept_from_y >> CLICK_BITS)
    x1 = (to_x >> CLICK_BITS) - (ship.x >> CLICK_BITS)
    y1 = (to_y >> CLICK_BITS) - (ship.y >> CLICK_BITS)
    if max(min(x0, x1), min(y0, y1), -max(x0, x1), -max(y0, y1)) >= radius:
        return False  # it kept to one side
    if x1 * x1 + y1 * y1 < radius * radius:
        return True
    dx, dy = x1 - x0, y1 - y0
    along, length_squared, across = dx * x1 + dy * y1, dx * dx + dy * dy, x0 * y1 - x1 * y0
    nearest_is_between = (along >= 0) & (along <= length_squared)
    return nearest_is_between & (across * across < radius * radius * length_squared)


@kernel
def resolve_hits(duel: Duel) -> None:
    first, second = duel.ships[0], duel.ships[1]
    if (
        _in_play(first)
        and _in_play(second)
        and touches(
            first, second.swept_from_x, second.swept_from_y, second.x, second.y, COLLISION_RADIUS
        )
    ):
        first.fate = second.fate = COLLIDED
    for side in range(2):
        if _in_play(duel.ships[side]):
            _take_shots(duel, side)


@kernel
def _take_shots(duel: Duel, side: int) -> None:
    """Of several shots that hit at once, the newest in the nearest block is used up."""
    ship = duel.ships[side]
    fatal, nearest = -1, NEVER
    for index in range(duel.shot_count):
        shot = duel.shots[index]
        if touches(
            ship, shot.x - shot.step_x, shot.y - shot.step_y, shot.x, shot.y, SHOT_RADIUS
        ) and (shot.owner != side or duel.frame >= shot.armed_at):
            columns, rows = shot.x // BLOCK - ship.x // BLOCK, shot.y // BLOCK - ship.y // BLOCK
            if columns * columns + rows * rows <= nearest:
                fatal, nearest = index, columns * columns + rows * rows
    if fatal >= 0:
        ship.fate = SHOT_ITSELF if duel.shots[fatal].owner == side else SHOT
        remove_shot(duel, fatal)
