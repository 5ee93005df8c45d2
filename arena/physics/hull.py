"""A ship's three hull points against the walls: blocked turns, bounces and crashes."""

import math

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.separate import always, separate_when
from arena.jit.structs import single
from arena.maps.world import (
    CANNON,
    WORMHOLE,
    World,
    block_at,
    is_open,
    on_map,
    well_inside,
    wrapped,
)
from arena.physics import fates, walls
from arena.physics.fixtures import destroy_cannon, enters_wormhole, up_to_cannon
from arena.physics.state import COSINES, SINES, GameState, Ship
from arena.physics.walls import Leg, Motion
from arena.units import CLICKS, FUEL_UNIT, HEADINGS, NOSE

HULL = ((NOSE, 0), (-9, 8), (-9, -8))  # pixels: the nose, then the tail corners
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
    while not 0 <= heading < HEADINGS:
        heading += single(HEADINGS if heading < 0 else -HEADINGS)
    return heading


@kernel
def _is_in_the_open(world: World, ship: Ship, dx: int, dy: int) -> bool:
    """Most ships that are at the edge of their room are only passing into another."""
    left, right = ship.x + min(dx, 0) - HULL_REACH - 1, ship.x + max(dx, 0) + HULL_REACH + 1
    bottom, top = ship.y + min(dy, 0) - HULL_REACH - 1, ship.y + max(dy, 0) + HULL_REACH + 1
    has_fixtures = world.cannon_count or world.wormhole_count
    return not has_fixtures and is_open(world, left, bottom, right, top)


@separate_when(always)
def turn_near_wall(state: GameState, world: World, ship: Ship, goal: int) -> None:
    """Turn one heading at a time, and stop before a wall."""
    if _is_in_the_open(world, ship, 0, 0):
        ship.heading = goal
    way = 1 if headings_between(ship.heading, goal) > 0 else -1
    while ship.heading != goal:
        heading = (ship.heading + way) % HEADINGS
        if not world.wraps:
            _make_way_at_rim(ship, world, heading)
        for corner in range(_CORNERS):
            if not _can_swing(state, world, ship, corner, heading):
                ship.fine_heading = ship.heading
                return
        ship.heading = heading


@kernel
def _make_way_at_rim(ship: Ship, world: World, heading: int) -> None:
    for corner in range(_CORNERS):
        x, y = _HULL_X[heading, corner], _HULL_Y[heading, corner]
        ship.x = min(max(ship.x, -x), world.width - 1 - x)
        ship.y = min(max(ship.y, -y), world.height - 1 - y)


@kernel
def _can_swing(state: GameState, world: World, ship: Ship, corner: int, heading: int) -> bool:
    x, y = ship.x + _HULL_X[ship.heading, corner], ship.y + _HULL_Y[ship.heading, corner]
    dx, dy = ship.x + _HULL_X[heading, corner] - x, ship.y + _HULL_Y[heading, corner] - y
    if _stays_in_a_room(world, x, y, dx, dy):
        return True
    # A point that stays on a wall's surface presses on it only if the ship drifts that way.
    motion = Motion(dx, dy, dx + 1e-6 * np.sign(ship.vx), dy + 1e-6 * np.sign(ship.vy))
    stalls = 0
    while stalls < walls.MAX_STALLS:
        leg = _hull_leg(state, world, ship, x, y, motion, False)
        x, y, motion = x + leg.dx, y + leg.dy, walls.rest_of(motion, leg)
        if leg.meets == walls.RIM:
            motion = walls.off_rim(world, leg.normal, motion)
        elif leg.meets != walls.NOTHING:
            return False
        if motion.dx == 0 and motion.dy == 0:
            return True
        stalls = stalls + 1 if leg.dx == 0 and leg.dy == 0 else 0
    return False


@kernel
def _stays_in_a_room(world: World, x: int, y: int, dx: int, dy: int) -> bool:
    if not on_map(world, x, y):
        return False
    block = block_at(world, x, y)
    inside = well_inside(block.room, x, y, 0) & well_inside(block.room, x + dx, y + dy, 0)
    return inside & (block.holds < WORMHOLE)


@kernel
def _hull_leg(
    state: GameState, world: World, ship: Ship, x: int, y: int, motion: Motion, may_warp: bool
) -> Leg:
    leg = walls.next_leg(world, x, y, motion)
    if leg.meets == walls.FIXTURE:
        return meet_fixture(state, world, ship, x, y, motion, leg, may_warp)
    return leg


@separate_when(lambda _, world: world.cannon_count or world.wormhole_count)
def meet_fixture(
    state: GameState,
    world: World,
    ship: Ship,
    x: int,
    y: int,
    motion: Motion,
    leg: Leg,
    may_warp: bool,
) -> Leg:
    """A hull point's leg through the block of a cannon or a wormhole."""
    block = walls.block_ahead(world, x, y, motion)
    if block.holds == CANNON:
        leg = up_to_cannon(state, world, x, y, motion, leg, ship.team, world.team_immunity)
        if leg.meets == walls.A_CANNON:
            ship.fate = fates.HIT_CANNON
            destroy_cannon(state, world, block.fixture)
        return leg
    if may_warp and enters_wormhole(world, ship, block.fixture):
        return Leg(0, 0, walls.A_WORMHOLE, 0)
    return Leg(leg.dx, leg.dy, walls.NOTHING, 0)


@separate_when(always)
def move_near_wall(state: GameState, world: World, ship: Ship, dx: int, dy: int) -> None:
    """The ship's centre stays on the map whatever befalls it, since tables are read by it."""
    if walls.is_too_fast(ship.vx, ship.vy):
        ship.fate, ship.vx, ship.vy = fates.CRASHED_FAST, 0, 0
        return
    if _is_in_the_open(world, ship, dx, dy):
        ship.x, ship.y = ship.x + dx, ship.y + dy
        return
    motion = Motion(dx, dy, np.float64(ship.vx), np.float64(ship.vy))
    stalls = 0
    met_something = False
    while ship.fate == fates.UNHARMED:
        leg = _shortest_leg(state, world, ship, motion)
        x, y = wrapped(world, ship.x + leg.dx, ship.y + leg.dy)
        if not on_map(world, x, y):  # rounding chose too long a leg: the server's `CrashUniverse`
            x, y, leg = ship.x, ship.y, Leg(0, 0, walls.BURIED, 0)
        ship.x, ship.y = x, y
        motion = walls.rest_of(motion, leg)
        stalls = stalls + 1 if leg.dx == 0 and leg.dy == 0 else 0
        met_something |= leg.meets != walls.NOTHING
        if leg.meets == walls.BURIED or stalls >= walls.MAX_STALLS:
            ship.fate = fates.CRASHED_FAST
        elif leg.meets == walls.RIM:
            motion = walls.off_rim(world, leg.normal, motion)
        elif leg.meets == walls.FACE:
            _strike_wall(ship, world, leg.normal)
            motion = walls.off_wall(leg.normal, motion, world.bounce_brake)
        ship.vx, ship.vy = motion.vx, motion.vy
        if leg.meets == walls.A_WORMHOLE or (motion.dx == 0 and motion.dy == 0):
            break
    if met_something:
        ship.swept_from_x, ship.swept_from_y = ship.x, ship.y


@kernel
def _shortest_leg(state: GameState, world: World, ship: Ship, motion: Motion) -> Leg:
    """The leg of the hull point that meets something, or else of the one that gets least far."""
    clearance = block_at(world, ship.x, ship.y).clearance
    if clearance > 3:
        return walls.stride(motion, clearance - 3)
    shortest = Leg(motion.dx, motion.dy, walls.NOTHING, 0)
    for corner in range(_CORNERS):
        x, y = ship.x + _HULL_X[ship.heading, corner], ship.y + _HULL_Y[ship.heading, corner]
        leg = _hull_leg(state, world, ship, x, y, motion, True)
        if leg.meets >= walls.A_CANNON:
            return leg
        shorter = abs(leg.dx) < abs(shortest.dx) or abs(leg.dy) < abs(shortest.dy)
        if shortest.meets == walls.NOTHING and (shorter or leg.meets != walls.NOTHING):
            shortest = leg
    return shortest


@kernel
def _strike_wall(ship: Ship, world: World, normal: int) -> None:
    """Crash, or pay for a bounce."""
    speed = single(math.hypot(np.float64(ship.vx), np.float64(ship.vy)))
    askew = headings_between(ship.heading, normal)
    if speed > (world.shielded_bounce_speed if ship.shielded else world.bounce_speed):
        ship.fate = fates.CRASHED_FAST
    elif abs(askew) > (world.shielded_bounce_headings if ship.shielded else world.bounce_headings):
        ship.fate = fates.CRASHED_ASKEW
    if abs(askew) <= _NUDGE_HEADINGS:
        nudge = (single(1) - world.bounce_brake) * single(askew)
        ship.fine_heading = wrap_heading(ship.fine_heading + nudge)
    _pay_for_bounce(ship, world, speed, abs(askew))


@kernel
def _pay_for_bounce(ship: Ship, world: World, speed: float, askew: int) -> None:
    load = int(ship.mass - world.ship_mass * single(0.75))
    softness = single(1) - single(0.5) * world.bounce_brake
    cost = int(softness * single(load) * single(int(speed) // 4))
    cost = cost * (HEADINGS // 2 + askew) // HEADINGS
    ship.fuel = max(0, ship.fuel - int(single(cost * FUEL_UNIT) * world.bounce_drain))
    if ship.fuel == 0 and world.bounce_drain != 0 and ship.fate == fates.UNHARMED:
        ship.fate = fates.CRASHED_FAST
