"""A ship's three hull points against the walls: blocked turns, bounces and crashes."""

import math

import numpy as np

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.structs import single
from arena.maps.world import World, block_at
from arena.physics.state import COSINES, CRASHED_ASKEW, CRASHED_FAST, SINES, UNHARMED, Ship
from arena.physics.walls import (
    BURIED,
    MAX_STALLS,
    NOTHING,
    RIM,
    Leg,
    Motion,
    next_leg,
    path_is_clear,
    stride,
)
from arena.units import BLOCK, CLICKS, EAST, FUEL_UNIT, HEADINGS, NORTH, WEST

HULL = ((15, 0), (-9, 8), (-9, -8))  # pixels: the nose, then the tail corners
HULL_REACH = 16 * CLICKS

_CORNERS = len(HULL)
_HULL_X = np.array([(COSINES * x - SINES * y) * CLICKS for x, y in HULL]).T.astype(np.int64)
_HULL_Y = np.array([(SINES * x + COSINES * y) * CLICKS for x, y in HULL]).T.astype(np.int64)
_NUDGE_HEADINGS = 8  # a bounce this close to tail-first straightens the ship


@kernel
def headings_between(start: int, goal: int) -> int:
    """The short way round. An about-turn takes the way that does not pass heading 0."""
    turn = goal - start
    if abs(turn) <= HEADINGS // 2:
        return turn
    return turn - HEADINGS if turn > 0 else turn + HEADINGS


@kernel
def wrap_heading(heading: float) -> float:
    while heading < 0:
        heading = single(heading + HEADINGS)
    while heading >= HEADINGS:
        heading = single(heading - HEADINGS)
    return heading


@rare_kernel
def turn_near_wall(ship: Ship, world: World, goal: int) -> None:
    """Turn one heading at a time, and stop before a wall."""
    way = 1 if headings_between(ship.heading, goal) > 0 else -1
    while ship.heading != goal:
        heading = (ship.heading + way) % HEADINGS
        _make_way_at_rim(ship, world, heading)
        if not _can_swing(ship, world, heading):
            ship.fine_heading = ship.heading
            return
        ship.heading = heading


@kernel
def _make_way_at_rim(ship: Ship, world: World, heading: int) -> None:
    for corner in range(_CORNERS):
        x, y = _HULL_X[heading, corner], _HULL_Y[heading, corner]
        ship.x = min(max(ship.x, -x), world.columns * BLOCK - 1 - x)
        ship.y = min(max(ship.y, -y), world.rows * BLOCK - 1 - y)


@kernel
def _can_swing(ship: Ship, world: World, heading: int) -> bool:
    # A point that stays on a wall's surface presses on it only if the ship drifts that way.
    drift_x, drift_y = 1e-6 * np.sign(ship.vx), 1e-6 * np.sign(ship.vy)
    for corner in range(_CORNERS):
        x, y = _HULL_X[ship.heading, corner], _HULL_Y[ship.heading, corner]
        dx, dy = _HULL_X[heading, corner] - x, _HULL_Y[heading, corner] - y
        swing = Motion(dx, dy, dx + drift_x, dy + drift_y)
        if not path_is_clear(world, ship.x + x, ship.y + y, swing):
            return False
    return True


@rare_kernel
def move_near_wall(ship: Ship, world: World, dx: int, dy: int) -> None:
    stalls = 0
    met_wall = False
    while True:
        leg = _shortest_leg(ship, world, Motion(dx, dy, np.float64(ship.vx), np.float64(ship.vy)))
        ship.x, ship.y = ship.x + leg.dx, ship.y + leg.dy
        dx, dy = dx - leg.dx, dy - leg.dy
        stalls = stalls + 1 if leg.dx == 0 and leg.dy == 0 else 0
        met_wall |= leg.meets != NOTHING
        if leg.meets == BURIED or stalls >= MAX_STALLS:
            ship.fate = CRASHED_FAST
        elif leg.meets == RIM:
            dx, dy = _meet_rim(ship, world, leg.normal, dx, dy)
        elif leg.meets != NOTHING:
            dx, dy = _bounce(ship, world, leg.normal, dx, dy)
        if ship.fate != UNHARMED or (dx == 0 and dy == 0):
            break
    if met_wall:
        ship.swept_from_x, ship.swept_from_y = ship.x, ship.y


@kernel
def _shortest_leg(ship: Ship, world: World, motion: Motion) -> Leg:
    """The leg of the hull point that meets something, or else of the one that gets least far."""
    clearance = block_at(world, ship.x, ship.y).clearance
    if clearance > 3:
        return stride(motion, clearance - 3)
    shortest = Leg(motion.dx, motion.dy, NOTHING, 0)
    for corner in range(_CORNERS):
        x, y = ship.x + _HULL_X[ship.heading, corner], ship.y + _HULL_Y[ship.heading, corner]
        leg = next_leg(world, x, y, motion)
        if leg.meets != NOTHING:
            return leg
        if abs(leg.dx) < abs(shortest.dx) or abs(leg.dy) < abs(shortest.dy):
            shortest = leg
    return shortest


@kernel
def _meet_rim(ship: Ship, world: World, normal: int, dx: int, dy: int) -> tuple[int, int]:
    kept = -1 if world.edge_bounce else 0
    if normal == EAST:
        ship.vx *= kept
        return dx * kept, dy
    ship.vy *= kept
    return dx, dy * kept


@kernel
def _mirror(normal: int, x: float, y: float) -> tuple[float, float]:
    axis = normal % WEST
    if axis == EAST:
        return -x, y
    if axis == NORTH:
        return x, -y
    return (-y, -x) if axis < NORTH else (y, x)


@rare_kernel
def _bounce(ship: Ship, world: World, normal: int, dx: int, dy: int) -> tuple[int, int]:
    """Bounce or crash, and return what is left of the move."""
    speed = single(math.hypot(np.float64(ship.vx), np.float64(ship.vy)))
    askew = headings_between(ship.heading, normal)
    if speed > world.bounce_speed:
        ship.fate = CRASHED_FAST
    elif abs(askew) > world.bounce_headings:
        ship.fate = CRASHED_ASKEW
    brake = world.bounce_brake
    if abs(askew) <= _NUDGE_HEADINGS:
        ship.fine_heading = wrap_heading(ship.fine_heading + (single(1) - brake) * single(askew))
    _pay_for_bounce(ship, world, speed, abs(askew))
    ship.vx, ship.vy = _mirror(normal, ship.vx * brake, ship.vy * brake)
    left_x, left_y = _mirror(normal, single(dx) * brake, single(dy) * brake)
    return int(left_x), int(left_y)


@kernel
def _pay_for_bounce(ship: Ship, world: World, speed: float, askew: int) -> None:
    load = int(ship.mass - world.ship_mass * single(0.75))
    softness = single(1) - single(0.5) * world.bounce_brake
    cost = int(softness * single(load) * single(int(speed) // 4))
    cost = cost * (HEADINGS // 2 + askew) // HEADINGS
    ship.fuel = max(0, ship.fuel - int(single(cost * FUEL_UNIT) * world.bounce_drain))
    if ship.fuel == 0 and world.bounce_drain != 0 and ship.fate == UNHARMED:
        ship.fate = CRASHED_FAST
