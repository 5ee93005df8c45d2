"""A real client's senses: whole pixels, and velocities guessed from the last three frames."""

import math

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.separate import load, separate
from arena.maps.world import World, world_at
from arena.physics.wrap import offset_x, offset_y
from arena.senses.queries import Senses
from arena.senses.sights import Sight, Sights, next_sight, past_sight
from arena.senses.trails import follow_shots
from arena.units import CLICK_BITS, DEGREES_PER_HEADING


def load_client_senses(wraps: bool, crowded: bool) -> None:
    """Compile what `interpret` needs in such a game."""
    load(interpret, *[_gather_round_ship] * wraps, *[_follow_ships] * crowded)


@separate
def interpret(sights: Sights, senses: Senses) -> None:
    """Take in the frame that was put in `next_sight`."""
    now, last, older = next_sight(sights), past_sight(sights, 1), past_sight(sights, 2)
    sights.count += 1
    world = world_at(senses.world_address)
    if world.wraps:
        _gather_round_ship(world, now, last, older)
    senses.x, senses.y, senses.vx, senses.vy = now.x, now.y, now.vx, now.vy
    senses.speed = math.sqrt(now.vx * now.vx + now.vy * now.vy)
    senses.heading, senses.fuel = now.heading * DEGREES_PER_HEADING, now.fuel
    senses.shielded, senses.enemy_shielded = now.shielded, now.enemy_shielded & now.enemy_in_view
    senses.enemy_on_radar, senses.enemy_in_view = now.enemy_on_radar, now.enemy_in_view
    senses.enemy_dx, senses.enemy_dy = now.enemy_x - now.x, now.enemy_y - now.y
    senses.enemy_heading = now.enemy_heading * now.enemy_in_view * DEGREES_PER_HEADING
    has_history = sights.count >= 3
    senses.enemy_vx = senses.enemy_vy = 0.0
    followed = has_history and now.enemy_in_view and last.enemy_in_view and older.enemy_in_view
    if followed and now.enemy_id == last.enemy_id == older.enemy_id:
        senses.enemy_vx = (now.enemy_x - older.enemy_x) * 0.5
        senses.enemy_vy = (now.enemy_y - older.enemy_y) * 0.5
    senses.other_count, senses.shot_count = now.other_count, 0
    if now.other_count | last.other_count | older.other_count:
        _follow_ships(now, last, older, has_history, senses)
    if has_history:
        follow_shots(now, last, older, senses)


@separate
def _follow_ships(now: Sight, last: Sight, older: Sight, has_history: bool, senses: Senses) -> None:
    """In a crowd any ship may become the nearest enemy, so each is looked up by its id."""
    for place in range(now.other_count):
        sent, seen = now.others[place], senses.others[place]
        seen.dx, seen.dy = sent.x - now.x, sent.y - now.y
        seen.heading = sent.heading * DEGREES_PER_HEADING
        seen.ally, seen.shielded = sent.ally, sent.shielded
        seen.vx, seen.vy = _velocity(sent.id, sent.x, sent.y, last, older, has_history)
    senses.enemy_vx, senses.enemy_vy = _velocity(
        now.enemy_id, now.enemy_x, now.enemy_y, last, older, has_history & now.enemy_in_view
    )


@kernel
def _velocity(
    ship: int, x: int, y: int, last: Sight, older: Sight, has_history: bool
) -> tuple[float, float]:
    found, older_x, older_y = _find(older, ship)
    followed = has_history & found & _find(last, ship)[0]
    return (x - older_x) * followed * 0.5, (y - older_y) * followed * 0.5


@kernel
def _find(sight: Sight, ship: int) -> tuple[bool, int, int]:
    """Whether a ship was in view, and where."""
    for place in range(sight.other_count):
        if sight.others[place].id == ship:
            return True, sight.others[place].x, sight.others[place].y
    return sight.enemy_in_view & (sight.enemy_id == ship), sight.enemy_x, sight.enemy_y


@separate
def _gather_round_ship(world: World, now: Sight, last: Sight, older: Sight) -> None:
    """Move all that is seen by whole widths of the map, to where it lies nearest the ship."""
    _gather(world, now, now.x, now.y)
    if _beside(world, last.x, last.y, now.x, now.y) != (last.x, last.y):  # it crossed an edge
        _gather(world, last, now.x, now.y)
        _gather(world, older, now.x, now.y)


@rare_kernel
def _gather(world: World, sight: Sight, x: int, y: int) -> None:
    sight.x, sight.y = _beside(world, sight.x, sight.y, x, y)
    sight.enemy_x, sight.enemy_y = _beside(world, sight.enemy_x, sight.enemy_y, x, y)
    for place in range(sight.other_count):
        other = sight.others[place]
        other.x, other.y = _beside(world, other.x, other.y, x, y)
    for place in range(sight.shot_count):
        shot = sight.shots[place]
        shot.x, shot.y = _beside(world, shot.x, shot.y, x, y)


@kernel
def _beside(world: World, x: int, y: int, own_x: int, own_y: int) -> tuple[int, int]:
    dx = offset_x(world, (int(x) - own_x) << CLICK_BITS) >> CLICK_BITS
    dy = offset_y(world, (int(y) - own_y) << CLICK_BITS) >> CLICK_BITS
    return own_x + dx, own_y + dy
