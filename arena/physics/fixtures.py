"""Cannons and wormholes: the blocks that stop or move what flies into them.

A cannon's shape, aim, shots and destruction are those of the server's `cannon.c`. A ship stops in a
wormhole and leaves another in the next frame; a shot flies through.
"""

import math

import numpy as np

from arena.jit.compiling import kernel
from arena.jit.rng import below, uniform
from arena.jit.separate import separate_when
from arena.jit.structs import single
from arena.maps.world import WORMHOLE, Site, World, block_at, pixel_offset, short_way
from arena.physics.launching import Source, Spray, new_shot, scatter, scatter_wreckage
from arena.physics.state import (
    CANNON_SHOT,
    COSINES,
    DEBRIS,
    FLAK,
    NEVER,
    NOBODY,
    SINES,
    GameState,
    Ship,
    cannon_at,
    ship_at,
    shot_at,
    wormhole_at,
)
from arena.physics.walls import A_CANNON, NOTHING, Leg, Motion, block_ahead, nearest_click
from arena.units import BLOCK, CLICK_BITS, CLICKS, HEADINGS, NORTH

LONGEST_SHOT_LIFE = 32  # frames
_SHORTEST_SHOT_LIFE = 8
_SHOT_MASS = 0.4
_LOOK_ODDS = 1 / 16  # in each frame
_SIGHT = 500  # pixels
_SPREAD = HEADINGS // 3  # the arc that it can fire in
_TIP_BEHIND_CENTRE = 0.167 * BLOCK
_FLAK_SPEED, _FLAK_RADIUS = 20.0, 22
_NO_AIM = -1

_RANDOM_EXIT_ODDS = 0.1


@kernel
def heading_of(dx: float, dy: float) -> int:
    """The heading at or just before a direction, rounded as the server's `findDir`."""
    turns = single(math.atan2(dy, dx) / (2 * math.pi))
    return int((turns + single(turns < 0)) * single(HEADINGS)) & (HEADINGS - 1)


@separate_when(lambda _, world: world.cannon_count)
def up_to_cannon(
    state: GameState,
    world: World,
    x: int,
    y: int,
    motion: Motion,
    leg: Leg,
    team: int,
    spares_team: bool,
) -> Leg:
    """A leg through a cannon's block, cut short at its triangle, a third of a block high."""
    index = block_ahead(world, x, y, motion).fixture
    site = world.cannons[index]
    if cannon_at(state, index).destroyed or (spares_team and team == site.team):
        return Leg(leg.dx, leg.dy, NOTHING, 0)
    # Turned so that the cannon points up, and measured from the bottom left of its block.
    turn = (NORTH - site.heading) % HEADINGS
    across, up = short_way(world, x - site.x, y - site.y)
    x, y = _turned(turn, across, up)
    x, y = x + BLOCK // 2, y + BLOCK // 2
    dx, dy = _turned(turn, leg.dx, leg.dy)
    if _in_cannon(x, y):
        return Leg(0, 0, A_CANNON, 0)
    if (x <= BLOCK // 2) != (x + dx <= BLOCK // 2) or _in_cannon(x + dx, y + dy):
        whole_x, whole_y = _turned(turn, motion.dx, motion.dy)
        for slope, height in ((2, 2 * x - 3 * y), (-2, 2 * (BLOCK - x) - 3 * y)):
            to_x, to_y = _to_side(slope, height, whole_x, whole_y, abs(dx) >= abs(dy))
            part, whole = (to_x, dx) if abs(dx) >= abs(dy) else (to_y, dy)
            if 0 <= part * whole < whole * whole and y + to_y <= BLOCK // 3:
                dx, dy = to_x, to_y
        if dx == 0 and dy == 0:
            return Leg(0, 0, A_CANNON, 0)
    dx, dy = _turned(-turn % HEADINGS, dx, dy)
    return Leg(dx, dy, NOTHING, 0)


@kernel
def _turned(quarter_turns: int, x: int, y: int) -> tuple[int, int]:
    cosine, sine = round(COSINES[quarter_turns]), round(SINES[quarter_turns])
    return cosine * x - sine * y, sine * x + cosine * y


@kernel
def _in_cannon(x: int, y: int) -> bool:
    return 3 * y <= 2 * min(x, BLOCK - x)


@kernel
def _to_side(slope: int, height: int, dx: int, dy: int, mostly_across: bool) -> tuple[int, int]:
    """The move along (dx, dy) to the line 3 y = slope x + height. It is long if they never meet."""
    if 3 * dy == slope * dx or (dx if mostly_across else dy) == 0:
        return 2 * BLOCK, 2 * BLOCK
    if mostly_across:
        across = nearest_click(height / (3 * (dy / dx) - slope))
        return across, int(across * (dy / dx))
    up = nearest_click(height / (3 - slope * (dx / dy)))
    return int(up * (dx / dy)), up


@separate_when(lambda _, world: world.cannon_count)
def destroy_cannon(state: GameState, world: World, index: int) -> None:
    cannon, site = cannon_at(state, index), world.cannons[index]
    cannon.destroyed, cannon.dead_frames = True, world.cannon_dead_frames
    if state.has_debris:
        source, arc = _tip(site), 2 * HEADINGS // 5
        debris = Spray(site.heading - arc // 2, arc, 20.0, 50.0, 9, 60, _FLAK_RADIUS)
        scatter(state, source, debris, 4.5, 20 + below(state.rng, 20), DEBRIS)
        if world.has_wreckage:
            wreckage = Spray(site.heading - arc // 2, arc, 10.0, 25.0, 9, 60, _FLAK_RADIUS + 2)
            scatter_wreckage(state, source, wreckage, 3.5, 23.0, 28.0)


@kernel
def _tip(site: Site) -> Source:
    x = int(site.x - round(COSINES[site.heading]) * _TIP_BEHIND_CENTRE) >> CLICK_BITS
    y = int(site.y - round(SINES[site.heading]) * _TIP_BEHIND_CENTRE) >> CLICK_BITS
    return Source(x * CLICKS, y * CLICKS, 0.0, 0.0, NOBODY, site.team)


@separate_when(lambda _, world: world.cannon_count)
def man_cannons(state: GameState, world: World) -> None:
    for index in range(world.cannon_count):
        cannon = cannon_at(state, index)
        cannon.destroyed, cannon.dead_frames, cannon.looks_at = False, 0, _next_look(state)


@kernel
def _next_look(state: GameState) -> int:
    """One geometric draw stands for the server's draw in every frame."""
    wait = int(math.log1p(-uniform(state.rng, 0.0, 1.0)) / math.log1p(-_LOOK_ODDS))
    return state.frame + 1 + wait


@separate_when(lambda _, world: world.cannon_count)
def work_cannons(state: GameState, world: World) -> None:
    for index in range(world.cannon_count):
        cannon = cannon_at(state, index)
        if cannon.dead_frames > 0:
            cannon.dead_frames -= 1
            cannon.destroyed = cannon.dead_frames > 0
            cannon.looks_at += 1
        elif state.frame >= cannon.looks_at:
            cannon.looks_at = _next_look(state)
            heading = _aim(state, world, world.cannons[index])
            if heading != _NO_AIM and state.shot_count < state.shot_capacity:
                longer = below(state.rng, LONGEST_SHOT_LIFE - _SHORTEST_SHOT_LIFE)
                life = _SHORTEST_SHOT_LIFE + longer
                tip, speed = _tip(world.cannons[index]), world.shot_speed
                vx, vy = np.float64(COSINES[heading] * speed), np.float64(SINES[heading] * speed)
                source = Source(tip.x, tip.y, vx, vy, NOBODY, tip.team)
                new_shot(state, source, CANNON_SHOT, _SHOT_MASS, state.frame + life - 1)


@kernel
def _aim(state: GameState, world: World, site: Site) -> int:
    """By smartness: straight ahead, anywhere in its arc, at the nearest ship, or ahead of it."""
    tip, smartness = _tip(site), world.cannon_smartness
    reach = LONGEST_SHOT_LIFE * int(world.shot_speed)
    heading, nearest = _NO_AIM, reach
    for index in range(state.ship_count):
        ship = ship_at(state, index)
        dx, dy = pixel_offset(world, tip.x, tip.y, ship.x, ship.y)
        distance = int(math.sqrt(dx * dx + dy * dy))
        in_sight = max(abs(dx), abs(dy)) < _SIGHT and distance <= _SIGHT
        if not (in_sight and ship.alive and ship.team != site.team):
            continue
        is_target = smartness == 0 or distance < nearest
        if smartness == 3:
            dx, dy = _lead(world, tip, ship, distance // int(world.shot_speed))
            in_arc = abs(_off_axis(site, heading_of(dx, dy))) < _SPREAD // 2
            is_target = distance < reach and in_arc and int(math.sqrt(dx * dx + dy * dy)) < nearest
        heading = heading_of(dx, dy) if is_target else heading
        # As on the server, any ship in sight becomes the one to beat once there is a target.
        nearest = distance if heading != _NO_AIM else nearest
    if heading == _NO_AIM or smartness == 3:
        return heading
    return (site.heading + _rough_aim(state, smartness, _off_axis(site, heading))) % HEADINGS


@kernel
def _rough_aim(state: GameState, smartness: int, off_axis: int) -> int:
    if smartness < 2:
        return smartness * int(uniform(state.rng, -0.5, 0.5) * _SPREAD)
    if _SPREAD // 2 < abs(off_axis) < HEADINGS // 2:
        off_axis = (_SPREAD // 2 + 3) * (1 if off_axis > 0 else -1)
    return off_axis + below(state.rng, 7) - 3


@kernel
def _off_axis(site: Site, heading: int) -> int:
    return (heading - site.heading + HEADINGS // 2) % HEADINGS - HEADINGS // 2


@kernel
def _lead(world: World, tip: Source, ship: Ship, frames: int) -> tuple[int, int]:
    time = single(frames)
    x = int(single(ship.x >> CLICK_BITS) + ship.vx * time + ship.thrust_x * time * time)
    y = int(single(ship.y >> CLICK_BITS) + ship.vy * time + ship.thrust_y * time * time)
    return pixel_offset(world, tip.x, tip.y, x * CLICKS, y * CLICKS)


@separate_when(lambda _, world: world.cannon_count)
def burst_spent_shots(state: GameState, world: World) -> None:
    """A cannon's shot ends in a puff of debris, or of flak if the map has it and it hit no ship."""
    for index in range(state.shot_count):
        shot = shot_at(state, index)
        if shot.last_frame > state.frame or shot.owner != NOBODY or shot.kind == FLAK:
            continue
        x, y = shot.from_x >> CLICK_BITS << CLICK_BITS, shot.from_y >> CLICK_BITS << CLICK_BITS
        source = Source(x, y, 1.0 * shot.vx, 1.0 * shot.vy, NOBODY, int(np.int64(shot.team)))
        if world.cannon_flak and shot.kind == CANNON_SHOT:
            _burst_into_flak(state, world, source)
        elif state.has_debris:
            spray = Spray(0, HEADINGS, 20.0, 20.0, 9, 8, _FLAK_RADIUS)
            scatter(state, source, spray, 4.5, 6 + below(state.rng, 3), DEBRIS)


@kernel
def _burst_into_flak(state: GameState, world: World, source: Source) -> None:
    """Shots worth nine tenths of its mass (`Delete_shot` in the server's `shot.c`)."""
    intensity = int(min(0.9 * _SHOT_MASS / max(world.shot_mass, 1e-9), state.shot_capacity))
    fewest, most = int(0.8 * intensity), int(1.2 * intensity)
    for _ in range(fewest + below(state.rng, most - fewest)):
        if state.shot_count == state.shot_capacity:
            return
        heading = below(state.rng, HEADINGS)
        speed = uniform(state.rng, _FLAK_SPEED, max(_FLAK_SPEED, intensity // 4))
        vx, vy = source.vx + COSINES[heading] * speed, source.vy + SINES[heading] * speed
        mass = 3 * world.shot_mass * (world.shot_speed / speed) ** 2
        life = 2 + below(state.rng, max(0, intensity // 10 - 1))
        piece = Source(source.x, source.y, vx, vy, NOBODY, source.team)
        new_shot(state, piece, FLAK, mass, state.frame + life).radius = _FLAK_RADIUS


@separate_when(lambda _, world: world.wormhole_count)
def open_wormholes(state: GameState, world: World) -> None:
    for index in range(world.wormhole_count):
        wormhole = wormhole_at(state, index)
        wormhole.exit, wormhole.held_until = _random_exit(state, world, NOBODY), 0


@kernel
def enters_wormhole(world: World, ship: Ship, index: int) -> bool:
    """For a hull point in this wormhole's block. The centre must have begun the frame in it."""
    block = block_at(world, ship.swept_from_x, ship.swept_from_y)
    around_centre = block.fixture if block.holds == WORMHOLE else NOBODY
    if around_centre != ship.wormhole_left:
        ship.wormhole_left = NOBODY
        if around_centre == index:
            ship.wormhole_entered = index
    return ship.wormhole_entered == index


@kernel
def exit_for_shots(state: GameState, world: World, index: int) -> int:
    """The wormhole itself, if shots now pass it by."""
    wormhole = wormhole_at(state, index)
    lapsed = world.wormholes_lapse and state.frame >= wormhole.held_until
    return index if lapsed else wormhole.exit


@separate_when(lambda _, world: world.wormhole_count)
def warp(state: GameState, world: World, ship: Ship) -> None:
    entered = ship.wormhole_entered
    wormhole = wormhole_at(state, entered)
    if state.frame >= wormhole.held_until:
        aimed = uniform(state.rng, 0.0, 1.0) >= _RANDOM_EXIT_ODDS
        ahead = _exit_ahead(world, ship) if aimed else NOBODY
        wormhole.exit = ahead if ahead != NOBODY else _random_exit(state, world, entered)
    wormhole.held_until = state.frame + world.wormhole_frames
    ship.x, ship.y = world.wormholes[wormhole.exit].x, world.wormholes[wormhole.exit].y
    ship.wormhole_entered, ship.wormhole_left = NOBODY, wormhole.exit


@kernel
def _exit_ahead(world: World, ship: Ship) -> int:
    """The server's choice, by its own measure of being in line, which is no true distance."""
    entered = world.wormholes[ship.wormhole_entered]
    best, least = NOBODY, NEVER
    for index in range(world.wormhole_count):
        site = world.wormholes[index]
        # The server wraps both axes by the width.
        dx = single(short_way(world, site.x - entered.x, 0)[0] >> CLICK_BITS)
        dy = single(short_way(world, site.y - entered.y, 0)[0] >> CLICK_BITS)
        out_of_line = abs(int(ship.vy * dx + ship.vx * dy))
        is_exit = world.ways_out[index] and index != ship.wormhole_entered
        if is_exit and ship.vx * dx + ship.vy * dy >= 0 and out_of_line < least:
            best, least = index, out_of_line
    return best


@kernel
def _random_exit(state: GameState, world: World, other_than: int) -> int:
    while True:
        index = below(state.rng, world.wormhole_count)
        if world.ways_out[index] and index != other_than:
            return index
