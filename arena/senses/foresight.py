"""Senses carried forward to the frame in which the command now being decided will take effect.

The ship follows its own commands in flight, in the game's order: recoil, turn, thrust, gravity,
friction, move. Other ships and shots keep their velocities, but for gravity on shots. Nothing
bounces or dies, and no new shot appears. Where the link has been losing turns, each turn in flight
counts by its chance of being obeyed. On an uneven link it looks ahead by the usual lag, and adds
only the turns of commands that are overdue.
"""

import math

from arena.jit.compiling import kernel, rare_kernel
from arena.maps.world import World, block_at, on_map, world_at, wrapped
from arena.senses.angles import unit_vector
from arena.senses.commands import chance_of_loss, command_of, usual_lag, watch_link
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS, Senses, friction, gravity
from arena.units import CLICKS, FUEL_MASS


@kernel
def foresee(senses: Senses) -> None:
    """Move the senses on by `senses.lag` frames, and set that to 0."""
    watch_link(senses.sent, senses.lag, senses.heading)
    if senses.lag > 0:
        _carry_forward(senses, world_at(senses.world_address))
        senses.lag = 0


@rare_kernel
def _carry_forward(senses: Senses, world: World) -> None:
    sent, old_vx, old_vy = senses.sent, senses.vx, senses.vy
    frames = usual_lag(sent, senses.lag)
    fall_x, fall_y = gravity(senses)
    moved_x = moved_y = 0.0
    for frame in range(sent.frame - senses.lag, sent.frame - frames):
        _turn(senses, frame)
    for frame in range(sent.frame - frames, sent.frame):
        _obey(senses, world, frame)
        if _move(senses, world):
            moved_x, moved_y = moved_x + senses.vx, moved_y + senses.vy
    senses.speed = math.sqrt(senses.vx * senses.vx + senses.vy * senses.vy)
    if senses.enemy_on_radar:
        senses.enemy_dx += frames * senses.enemy_vx - moved_x
        senses.enemy_dy += frames * senses.enemy_vy - moved_y
    for index in range(min(senses.other_count, MAX_OTHERS)):
        other = senses.others[index]
        other.dx += frames * other.vx - moved_x
        other.dy += frames * other.vy - moved_y
    # What gravity adds to a shot's velocity; on average, half of it has been added.
    gain_x, gain_y = frames * fall_x * world.shots_gravity, frames * fall_y * world.shots_gravity
    for index in range(min(senses.shot_count, MAX_SEEN_SHOTS)):
        shot = senses.shots[index]
        shot.dx += frames * (shot.vx + old_vx + 0.5 * gain_x) - moved_x
        shot.dy += frames * (shot.vy + old_vy + 0.5 * gain_y) - moved_y
        shot.vx += gain_x + old_vx - senses.vx
        shot.vy += gain_y + old_vy - senses.vy


@kernel
def _obey(senses: Senses, world: World, frame: int) -> None:
    command = command_of(senses.sent, frame)
    per_mass = 1 / (world.ship_mass + FUEL_MASS * senses.fuel)
    _push(senses, -senses.shot_speed * world.shot_mass * per_mass * command.shoots)
    _turn(senses, frame)
    _push(senses, senses.power * per_mass * command.thrust)
    (fall_x, fall_y), kept = gravity(senses), 1 - friction(senses)
    senses.vx, senses.vy = (senses.vx + fall_x) * kept, (senses.vy + fall_y) * kept


@kernel
def _turn(senses: Senses, frame: int) -> None:
    turn = command_of(senses.sent, frame).turn * (1 - chance_of_loss(senses.sent, frame))
    heading = senses.heading + turn
    senses.heading = heading + 360 * (int(heading < 0) - int(heading >= 360))


@kernel
def _push(senses: Senses, forward: float) -> None:
    cosine, sine = unit_vector(senses.heading)
    senses.vx, senses.vy = senses.vx + forward * cosine, senses.vy + forward * sine


@kernel
def _move(senses: Senses, world: World) -> bool:
    """Says whether it could. Feelers need a place that is on the map and outside the walls."""
    x, y = int((senses.x + senses.vx) * CLICKS), int((senses.y + senses.vy) * CLICKS)
    x, y = wrapped(world, x, y)
    if not on_map(world, x, y) or block_at(world, x, y).solid:
        return False
    senses.x, senses.y = x * (1 / CLICKS), y * (1 / CLICKS)
    return True
