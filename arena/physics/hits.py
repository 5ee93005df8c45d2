"""Ships against each other, shots and debris: swept circles, on whole pixels (`collision.c`)."""

import math
from typing import NamedTuple

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.separate import always, separate_when
from arena.jit.structs import single
from arena.maps.world import World, pixel_offset, short_way
from arena.physics import fates
from arena.physics.fixtures import heading_of
from arena.physics.ships import FULL_TANK, spend
from arena.physics.shots import end_shot
from arena.physics.state import (
    CANNON_SHOT,
    COSINES,
    NEVER,
    NOBODY,
    SHIP_SHOT,
    SINES,
    WRECKAGE,
    GameState,
    Ship,
    Shot,
    ship_at,
    shot_at,
)
from arena.units import BLOCK, CLICK_BITS, CLICKS, FUEL_UNIT

COLLISION_RADIUS = 26
_COLLISION_FUEL = 100 * FUEL_UNIT
_SHIELD_HIT_FUEL = 25 * FUEL_UNIT  # for a shot with the usual kinetic energy
_REPEL_RADIUS, _STRONGEST_REPULSION = 32, 10
_SEARCHED = 32  # the server looks for hits within this squared distance in blocks


class Sweep(NamedTuple):
    """A move in this frame, in clicks."""

    from_x: int
    from_y: int
    x: int
    y: int


@kernel
def sweep_of_ship(ship: Ship) -> Sweep:
    return Sweep(ship.swept_from_x, ship.swept_from_y, ship.x, ship.y)


@kernel
def sweep_of_shot(shot: Shot) -> Sweep:
    return Sweep(shot.from_x, shot.from_y, shot.x, shot.y)


@kernel
def in_play(ship: Ship) -> bool:
    return ship.alive & (ship.fate == fates.UNHARMED)


@kernel
def may_pass_within(ship: Sweep, other: Sweep, radius: int) -> bool:
    """False if the boxes around two moves are `radius` pixels apart. It ignores wrapped edges.

    `other` may be the moves of a group, and the result is then a flag for each.
    """
    # Twice the gap between two intervals is twice that of their middles, less both lengths.
    across = abs(other.from_x + other.x - (ship.from_x + ship.x)) - abs(other.x - other.from_x)
    up = abs(other.from_y + other.y - (ship.from_y + ship.y)) - abs(other.y - other.from_y)
    reach = 2 * (radius + 1) * CLICKS  # a pixel more, for rounding
    return (across < reach + abs(ship.x - ship.from_x)) & (up < reach + abs(ship.y - ship.from_y))


@kernel
def _passes_within(ship: Sweep, other: Sweep, radius: int) -> bool:
    x0 = (other.from_x >> CLICK_BITS) - (ship.from_x >> CLICK_BITS)
    y0 = (other.from_y >> CLICK_BITS) - (ship.from_y >> CLICK_BITS)
    x1 = (other.x >> CLICK_BITS) - (ship.x >> CLICK_BITS)
    y1 = (other.y >> CLICK_BITS) - (ship.y >> CLICK_BITS)
    if x1 * x1 + y1 * y1 < radius * radius:
        return True
    dx, dy = x1 - x0, y1 - y0
    along, length_squared, across = dx * x1 + dy * y1, dx * dx + dy * dy, x0 * y1 - x1 * y0
    nearest_is_between = (along >= 0) & (along <= length_squared)
    return nearest_is_between & (across * across < radius * radius * length_squared)


@separate_when(always)
def touches(world: World, ship: Ship, other: Sweep, radius: int) -> bool:
    """Whether something came within `radius` pixels of the ship in this frame."""
    if world.wraps:
        return touches_across_edges(world, ship, other, radius)
    return _passes_within(sweep_of_ship(ship), other, radius)


@separate_when(lambda _, world: world.wraps)
def touches_across_edges(world: World, ship: Ship, other: Sweep, radius: int) -> bool:
    """As on the server, things on opposite sides of an edge touch only if one crosses it."""
    own = sweep_of_ship(ship)
    x0, x1, u0, u1 = _unwrap(own.from_x, own.x, other.from_x, other.x, world.width, True)
    y0, y1, v0, v1 = _unwrap(own.from_y, own.y, other.from_y, other.y, world.height, False)
    return _passes_within(Sweep(x0, y0, x1, y1), Sweep(u0, v0, u1, v1), radius)


@kernel
def _unwrap(
    own_from: int, own: int, other_from: int, other: int, size: int, other_follows: bool
) -> tuple[int, int, int, int]:
    """Two moves along one axis, shifted to the low side of the edge if either crosses it.

    On the y axis the server leaves out the shift of the other when only the ship crosses.
    """
    half = size >> CLICK_BITS >> 1
    own_crosses = abs((own >> CLICK_BITS) - (own_from >> CLICK_BITS)) > half
    other_crosses = abs((other >> CLICK_BITS) - (other_from >> CLICK_BITS)) > half
    own_from, own = _shifted(own_from, own, size, own_crosses, other_crosses)
    other_from, other = _shifted(
        other_from, other, size, other_crosses, own_crosses & other_follows
    )
    return own_from, own, other_from, other


@kernel
def _shifted(start: int, end: int, size: int, crosses: bool, follows: bool) -> tuple[int, int]:
    if crosses:
        return (start - size, end) if start > end else (start, end - size)
    shift = size * (follows & (max(start, end) >> CLICK_BITS > size >> CLICK_BITS >> 1))
    return start - shift, end - shift


@kernel
def is_hit_by(state: GameState, world: World, index: int, shot: Shot) -> bool:
    """For a shot or a piece of debris, and a ship in play."""
    ship = ship_at(state, index)
    if shot.owner == index:
        harmless = state.frame < shot.armed_at
    else:
        harmless = world.team_immunity and shot.team == ship.team
    # What has come through a wormhole sweeps the whole way, but the server looks only so far.
    too_far = world.wormhole_count > 0 and _blocks_squared(world, ship, shot) > _SEARCHED
    if harmless or too_far or shot.last_frame < state.frame:
        return False
    return touches(world, ship, sweep_of_shot(shot), shot.radius)


@kernel
def _blocks_squared(world: World, ship: Ship, shot: Shot) -> int:
    columns, rows = shot.x // BLOCK - ship.x // BLOCK, shot.y // BLOCK - ship.y // BLOCK
    dx, dy = short_way(world, columns * BLOCK, rows * BLOCK)
    return (dx * dx + dy * dy) // (BLOCK * BLOCK)


@separate_when(always)
def take_shots(state: GameState, world: World, index: int) -> None:
    """Of several shots that hit at once, the newest in the nearest block comes first."""
    ship = ship_at(state, index)
    while ship.fate == fates.UNHARMED:
        first, nearest = NOBODY, NEVER
        for candidate in range(state.shot_count):
            shot = shot_at(state, candidate)
            hits = is_hit_by(state, world, index, shot)
            if hits and _blocks_squared(world, ship, shot) <= nearest:
                first, nearest = candidate, _blocks_squared(world, ship, shot)
        if first == NOBODY:
            return
        shot = shot_at(state, first)
        end_shot(state, shot)
        if shot.kind == CANNON_SHOT:
            shot.kind = SHIP_SHOT  # so that it bursts into no flak
        if ship.shielded or not world.shots_kill:
            absorb(world, ship, shot)
        elif shot.owner == NOBODY:
            ship.fate = fates.SHOT_BY_CANNON
        else:
            ship.fate = fates.SHOT_ITSELF if shot.owner == index else fates.SHOT
            ship.killer = shot.owner


@separate_when(lambda _, world: world.has_shields or not world.shots_kill)
def absorb(world: World, ship: Ship, shot: Shot) -> None:
    mass = single(shot.mass)
    usual_energy = world.shot_speed * world.shot_speed * world.shot_mass
    if world.shots_kill and usual_energy > 0:
        speed = single(math.hypot(np.float64(ship.vx - shot.vx), np.float64(ship.vy - shot.vy)))
        cost = _SHIELD_HIT_FUEL * np.float64(speed * speed * mass / usual_energy)
        spend(ship, int(min(cost, FULL_TANK)))
        ship.shielded = ship.fuel > 0
    shot.vx = ship.vx = (ship.vx * ship.mass + shot.vx * mass) / (ship.mass + mass)
    shot.vy = ship.vy = (ship.vy * ship.mass + shot.vy * mass) / (ship.mass + mass)


@separate_when(always)
def take_debris(world: World, ship: Ship, piece: Shot) -> None:
    """Debris pushes a ship and drains its fuel. It kills one that it leaves with none."""
    vx, vy = np.float64(piece.vx), np.float64(piece.vy)
    share = piece.mass / (piece.mass + ship.mass)
    ship.vx += single((vx - ship.vx) * share)
    ship.vy += single((vy - ship.vy) * share)
    spend(ship, int(2 * piece.mass * math.sqrt(vx * vx + vy * vy)))
    crushes = piece.kind == WRECKAGE and world.wreckage_kills and not ship.shielded
    if ship.fate == fates.UNHARMED and (ship.fuel == 0 or crushes):
        ship.fate, ship.killer = fates.HIT_BY_DEBRIS, piece.owner


@separate_when(always)
def collide(state: GameState, world: World, first: int, second: int) -> None:
    """Two ships have touched."""
    one, other = ship_at(state, first), ship_at(state, second)
    if world.team_immunity and one.team == other.team:
        return
    if world.collisions_repel and (one.shielded or other.shielded or not world.collisions_kill):
        spend(one, _COLLISION_FUEL)
        spend(other, _COLLISION_FUEL)
        if repel(world, one, other):
            one.shoved_by, other.shoved_by = second, first
            one.shoved_at = other.shoved_at = state.frame
    for ship, killer in ((one, second), (other, first)):
        is_protected = ship.shielded and ship.fuel > 0
        if world.collisions_kill and ship.fate == fates.UNHARMED and not is_protected:
            ship.fate, ship.killer = fates.COLLIDED, killer


@separate_when(lambda _, world: world.has_shields or not world.collisions_kill)
def repel(world: World, one: Ship, other: Ship) -> bool:
    dx, dy = pixel_offset(world, one.x, one.y, other.x, other.y)
    force = single(min(_REPEL_RADIUS - math.sqrt(dx * dx + dy * dy), _STRONGEST_REPULSION))
    if force <= 0:
        return False
    heading, ratio = heading_of(dx, dy), one.mass / other.mass
    push_x, push_y = COSINES[heading] * force, SINES[heading] * force
    one.vx, one.vy = one.vx - push_x / ratio, one.vy - push_y / ratio
    other.vx, other.vy = other.vx + push_x * ratio, other.vy + push_y * ratio
    return True
