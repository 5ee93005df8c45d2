"""Many feelers of one length, which on a map with walls cost much less together."""

from arena.jit.compiling import kernel
from arena.jit.structs import as_array
from arena.maps.world import World, block_at, world_at
from arena.senses.angles import direction_index
from arena.senses.queries import Senses, place_of, wall_feeler
from arena.senses.scanning import scan_fan


def needs_fans(world: World) -> bool:
    """Whether `is_scanned` holds anywhere on this map, so that `scan_fan` must be loaded."""
    blocks = as_array(world.blocks)[: world.rows * world.columns]
    return bool((~blocks["walled_in"] & (blocks["solid"] == 0)).any())


@kernel
def is_scanned(senses: Senses) -> bool:
    """Elsewhere a feeler takes a single step, which is quicker still."""
    block = block_at(world_at(senses.world_address), *place_of(senses))
    return (not block.walled_in) & (block.solid == 0)


@kernel
def cast_fan(senses: Senses, length: float, wanted: int) -> None:
    """Where `is_scanned`, in the directions that `senses.fan` has been given."""
    x, y = place_of(senses)
    scan_fan(senses.fan, world_at(senses.world_address), x, y, length, wanted)


@kernel
def wall_feelers(senses: Senses, length: float, angles: tuple[float, ...]) -> None:
    """As `wall_feeler`, for each of up to 16 angles. The results are in `senses.fan.reach`."""
    if is_scanned(senses):
        for ray, angle in enumerate(angles):
            senses.fan.direction[ray] = direction_index(angle)
        cast_fan(senses, length, (1 << len(angles)) - 1)
    else:
        for ray, angle in enumerate(angles):
            senses.fan.reach[ray] = wall_feeler(senses, length, angle)
