"""Many feelers of one length, and with them the way round a wall that hides the enemy.

On a map with walls, feelers cost much less together, as a fan. A detour tries directions by number:
0 is the enemy's bearing, then come one step to the left of it, one to the right, two to the left,
and so on to a right angle. The first that is clear as far as the enemy is chosen, or else the
clearest.
"""

from typing import NamedTuple

from arena.jit import lanes
from arena.jit.compiling import kernel
from arena.jit.instructions import bits_of, lowest_bit
from arena.jit.lanes import Lanes
from arena.jit.separate import load, separate
from arena.jit.structs import as_array
from arena.maps.world import World, block_at, world_at
from arena.senses.angles import direction_index
from arena.senses.feelers import scan_fan
from arena.senses.queries import (
    Senses,
    enemy_bearing,
    enemy_distance,
    place_of,
    shares_room_with_enemy,
    wall_feeler,
)

_MOST_TRIED = 4096  # directions, which a step of 0 would never use up


def load_fans(world: World) -> None:
    """Compile what `way_round` and `wall_feelers` need, if any block of the map `_is_scanned`."""
    blocks = as_array(world.blocks)[: world.rows * world.columns]
    if (~blocks["walled_in"] & (blocks["solid"] == 0)).any():
        load(scan_fan, _clearest_of_fan)


@kernel
def _is_scanned(senses: Senses) -> bool:
    """Elsewhere a feeler takes a single step, which is quicker still."""
    block = block_at(world_at(senses.world_address), *place_of(senses))
    return (not block.walled_in) & (block.solid == 0)


@kernel
def _cast_fan(senses: Senses, length: float, wanted: int) -> None:
    """Where `_is_scanned`, in the directions that `senses.fan` has been given."""
    x, y = place_of(senses)
    scan_fan(senses.fan, world_at(senses.world_address), x, y, length, wanted)


@kernel
def wall_feelers(senses: Senses, length: float, angles: tuple[float, ...]) -> None:
    """As `wall_feeler`, for each of up to 16 angles. The results are in `senses.fan.reach`."""
    if _is_scanned(senses):
        for ray, angle in enumerate(angles):
            senses.fan.direction[ray] = direction_index(angle)
        _cast_fan(senses, length, (1 << len(angles)) - 1)
    else:
        for ray, angle in enumerate(angles):
            senses.fan.reach[ray] = wall_feeler(senses, length, angle)


@kernel
def way_round(senses: Senses, step: float) -> float | None:
    """The direction in which to pass the wall that hides the enemy, if one does."""
    if not senses.enemy_on_radar or shares_room_with_enemy(senses):
        return None
    bearing, distance = enemy_bearing(senses), enemy_distance(senses)
    best, longest, number = 0, -1.0, 0
    while longest < distance and abs(_offset(number, step)) <= 90 and number < _MOST_TRIED:
        if not _is_scanned(senses) or (number == 0 and not senses.fan.was_hidden):
            reach = wall_feeler(senses, distance, bearing + _offset(number, step))
            clearest, number = number, number + 1
        else:
            clearest, reach = _clearest_of_fan(senses, bearing, distance, step, number)
            number += lanes.LANES
        if reach > longest:
            best, longest = clearest, reach
    senses.fan.was_hidden = hidden = best > 0 or longest < distance
    return bearing + _offset(best, step) if hidden else None


class _Clearest(NamedTuple):
    number: int
    reach: float


@separate
def _clearest_of_fan(
    senses: Senses, bearing: float, distance: float, step: float, first: int
) -> _Clearest:
    offsets = _offset(lanes.lane_numbers() + first, step)
    wanted = (offsets >= -90) & (offsets <= 90)
    lanes.store_lanes(senses.fan.direction, direction_index(bearing + offsets))
    _cast_fan(senses, distance, bits_of(wanted))
    reach = lanes.choose(wanted, lanes.lanes_from(senses.fan.reach, 0), -1.0)
    longest = lanes.largest(reach)
    return _Clearest(first + lowest_bit(bits_of(reach == longest)), longest)


@kernel
def _offset(number: Lanes, step: float) -> Lanes:
    return lanes.as_float((number + 1 >> 1) * (2 * (number & 1) - 1)) * step
