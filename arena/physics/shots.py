"""Firing, recoil and the flight of shots.

A shot that ends is only marked, by a last frame in the past. It is swept away as the frame closes.
"""

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.groups import among_first, copy_member
from arena.jit.instructions import bits_of, lowest_bit
from arena.jit.lanes import Lanes, choose
from arena.jit.separate import always, separate_when
from arena.jit.structs import single
from arena.maps.world import WORMHOLE, World, block_at, blocks_in, on_map, well_inside, wrapped
from arena.physics import walls
from arena.physics.fixtures import destroy_cannon, exit_for_shots, up_to_cannon
from arena.physics.launching import Source, new_shot, plan_flight, set_velocity
from arena.physics.state import (
    COSINES,
    DEBRIS,
    NEVER,
    NEVER_ARMED,
    NOBODY,
    SHIP_SHOT,
    SINES,
    WRECKAGE,
    GameState,
    Shot,
    ship_at,
    shot_at,
    shots_from,
)
from arena.physics.walls import Leg, Motion
from arena.units import BLOCK, CLICK_BITS, CLICKS, NOSE, OPEN, WALL

SHOT_FUEL = 51


@separate_when(always)
def pull_trigger(state: GameState, world: World, index: int) -> None:
    """Fire a gun that is ready. The wait begins even if no shot comes out."""
    ship = ship_at(state, index)
    ship.gun_ready_at = state.frame + world.fire_repeat
    no_room = ship.shots_in_flight >= world.max_shots or state.shot_count == state.shot_capacity
    if no_room or ship.fuel <= SHOT_FUEL:
        return
    ship.fuel -= SHOT_FUEL
    cosine, sine = COSINES[ship.heading], SINES[ship.heading]
    x, y = _muzzle(world, ship.x, cosine, world.width), _muzzle(world, ship.y, sine, world.height)
    if not on_map(world, x, y):
        return
    vx, vy = ship.vx + cosine * ship.shot_speed, ship.vy + sine * ship.shot_speed
    source = Source(x, y, np.float64(vx), np.float64(vy), index, ship.team)
    shot = new_shot(state, source, SHIP_SHOT, world.shot_mass, state.frame + world.shot_life - 1)
    if not world.self_immunity:
        shot.armed_at = state.frame + int(min(32 / ship.shot_speed + 1, NEVER_ARMED))
    if world.is_plain:
        plan_flight(shot, block_at(world, x, y).room, state.frame - 1)
    ship.shots_in_flight += 1
    ship.vx -= (vx - ship.vx) * world.shot_mass / ship.mass
    ship.vy -= (vy - ship.vy) * world.shot_mass / ship.mass


@kernel
def _muzzle(world: World, position: int, along: float, size: int) -> int:
    """On one axis. The server wraps it while it is still a 32-bit number of pixels."""
    clicks = (single(position >> CLICK_BITS) + along * single(NOSE)) * single(CLICKS)
    if world.wraps:
        clicks += single(size * (int(clicks < 0) - int(clicks >= size)))
    return int(clicks)


@kernel
def advance(state: GameState, world: World, shot: Shot) -> None:
    """Move a shot or a piece of debris by a frame."""
    shot.from_x, shot.from_y = shot.x, shot.y
    if state.frame <= shot.clear_until:
        shot.x, shot.y = shot.x + shot.step_x, shot.y + shot.step_y
    else:
        fly_with_care(state, world, shot)


@kernel
def advance_shots(state: GameState, world: World, first: int) -> None:
    """The same for the group of shots from `first`."""
    shots = shots_from(state, first)
    in_flight, is_clear = among_first(state.shot_count - first), shots.clear_until >= state.frame
    glide(shots, in_flight & is_clear)
    others = bits_of(in_flight & ~is_clear)
    while others:
        fly_with_care(state, world, shot_at(state, first + lowest_bit(others)))
        others &= others - 1


@kernel
def glide(group: Shot, chosen: Lanes) -> None:
    """Move those with their flag set, whose way must be clear."""
    x, y = group.x, group.y
    group.from_x, group.from_y = x, y
    group.x, group.y = choose(chosen, x + group.step_x, x), choose(chosen, y + group.step_y, y)


@separate_when(always)
def fly_with_care(state: GameState, world: World, shot: Shot) -> None:
    """A frame of flight that may curve or meet something."""
    falls = world.has_gravity and (world.shots_gravity or shot.kind >= DEBRIS)
    block = block_at(world, shot.x, shot.y)
    if falls:
        set_velocity(shot, shot.vx + block.gravity_x, shot.vy + block.gravity_y)
    x, y = shot.x + shot.step_x, shot.y + shot.step_y
    if block.holds < WORMHOLE and well_inside(block.room, x, y, 0):
        shot.x, shot.y = x, y
        if not falls:
            plan_flight(shot, block.room, state.frame)
    elif world.is_plain and _is_buried(world, x, y):
        end_shot(state, shot)
    elif world.is_plain and _passes_by_walls(world, shot.x, shot.y, x, y):
        shot.x, shot.y = x, y
        plan_flight(shot, block_at(world, x, y).room, state.frame)
    elif not _fly_near_wall(state, world, shot):
        end_shot(state, shot)


@kernel
def _passes_by_walls(world: World, from_x: int, from_y: int, x: int, y: int) -> bool:
    """Whether a short move, with a click to spare, lies in open blocks. The map has a rim."""
    left, right = min(from_x, x) - 1, max(from_x, x) + 1
    bottom, top = min(from_y, y) - 1, max(from_y, y) + 1
    is_long = max(right - left, top - bottom) > BLOCK
    if is_long or not on_map(world, right, top) or min(left, bottom) < 0:
        return False
    lower = block_at(world, left, bottom).solid | block_at(world, right, bottom).solid
    return lower | block_at(world, left, top).solid | block_at(world, right, top).solid == OPEN


@kernel
def _is_buried(world: World, x: int, y: int) -> bool:
    """Whether a point is inside a full block of wall, where no flight can end."""
    inside = (x != blocks_in(x) * BLOCK) & (y != blocks_in(y) * BLOCK) & on_map(world, x, y)
    return inside and block_at(world, x, y).solid == WALL


@kernel
def _fly_near_wall(state: GameState, world: World, shot: Shot) -> bool:
    """Whether it flies on."""
    motion = Motion(shot.step_x, shot.step_y, np.float64(shot.vx), np.float64(shot.vy))
    bounces = world.shots_bounce if shot.kind < DEBRIS else world.debris_bounces
    bounces &= shot.kind != WRECKAGE
    stalls, met_something, flies_on = 0, False, not walls.is_too_fast(shot.vx, shot.vy)
    while flies_on:
        leg = walls.next_leg(world, shot.x, shot.y, motion)
        if leg.meets == walls.FIXTURE:
            leg = pass_fixture(state, world, shot, motion, leg)
        shot.x, shot.y = wrapped(world, shot.x + leg.dx, shot.y + leg.dy)
        motion = walls.rest_of(motion, leg)
        stalls = stalls + 1 if leg.dx == 0 and leg.dy == 0 else 0
        met_something |= leg.meets != walls.NOTHING
        flies_on = stalls < walls.MAX_STALLS
        if leg.meets == walls.RIM:
            motion = walls.off_rim(world, leg.normal, motion)
        elif leg.meets == walls.FACE and bounces and survives_bounce(state, world, shot):
            motion = walls.off_wall(leg.normal, motion, world.shot_bounce_brake)
        elif leg.meets != walls.NOTHING:
            flies_on = False
        set_velocity(shot, motion.vx, motion.vy)
        if motion.dx == 0 and motion.dy == 0:
            break
    if not on_map(world, shot.x, shot.y):  # as from a wormhole at the rim; tables are read by it
        shot.x, shot.y, flies_on = shot.from_x, shot.from_y, False
    if met_something:
        shot.from_x, shot.from_y = shot.x, shot.y
    return flies_on


@separate_when(lambda _, world: world.shots_bounce or world.debris_bounces)
def survives_bounce(state: GameState, world: World, shot: Shot) -> bool:
    """A bounce shortens its life, and so brings forward the frame in which it is armed."""
    life = shot.last_frame - state.frame + 1
    lost = life - int(single(life) * world.shot_bounce_life)
    shot.last_frame, shot.armed_at = shot.last_frame - lost, shot.armed_at - lost
    state.sweep_at = min(state.sweep_at, shot.last_frame)
    limit = world.shot_bounce_speed
    return lost < life and shot.vx * shot.vx + shot.vy * shot.vy <= limit * limit


@separate_when(lambda _, world: world.cannon_count or world.wormhole_count)
def pass_fixture(state: GameState, world: World, shot: Shot, motion: Motion, leg: Leg) -> Leg:
    """A leg through the block of a cannon or a wormhole, which may move the shot to its exit."""
    block = walls.block_ahead(world, shot.x, shot.y, motion)
    if block.holds == WORMHOLE:
        way_in = world.wormholes[block.fixture]
        way_out = world.wormholes[exit_for_shots(state, world, block.fixture)]
        if (shot.from_x // BLOCK, shot.from_y // BLOCK) != (way_in.x // BLOCK, way_in.y // BLOCK):
            shot.x, shot.y = shot.x + way_out.x - way_in.x, shot.y + way_out.y - way_in.y
    elif shot.kind < DEBRIS:
        spares_team = world.team_immunity or shot.owner == NOBODY
        leg = up_to_cannon(state, world, shot.x, shot.y, motion, leg, shot.team, spares_team)
        if leg.meets == walls.A_CANNON:
            destroy_cannon(state, world, block.fixture)
        return leg
    return Leg(leg.dx, leg.dy, walls.NOTHING, 0)


@kernel
def end_shot(state: GameState, shot: Shot) -> None:
    shot.last_frame = state.frame - 1
    if shot.kind < DEBRIS:
        state.sweep_at = state.frame


@separate_when(always)
def sweep_shots(state: GameState) -> None:
    """Remove the shots that have ended, and keep the others in order."""
    kept, state.sweep_at = 0, NEVER
    for index in range(state.shot_count):
        shot = shot_at(state, index)
        if shot.last_frame > state.frame:
            state.sweep_at = min(state.sweep_at, shot.last_frame)
            if kept != index:
                copy_member(shot_at(state, kept), shot)
            kept += 1
        elif shot.owner != NOBODY:
            ship_at(state, shot.owner).shots_in_flight -= 1
    state.shot_count = kept


@kernel
def clear_shots(state: GameState) -> None:
    state.shot_count, state.piece_count, state.sweep_at = 0, 0, NEVER
    for index in range(state.ship_count):
        ship_at(state, index).shots_in_flight = 0
