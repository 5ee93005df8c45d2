"""Manoeuvres that several pilots share."""

from arena.pilot import Senses, compiled, enemy_bearing, enemy_distance, wall_feeler

FEELER_LENGTH = 500.0
DETOUR_SPEED = 8.0


@compiled
def way_round(senses: Senses, increment: float) -> float:
    """The clear direction nearest the enemy's bearing, within 90 degrees, or the clearest."""
    bearing, distance = enemy_bearing(senses), enemy_distance(senses)
    best, longest = bearing, -1.0
    offset = 0.0
    while abs(offset) <= 90:
        reach = wall_feeler(senses, distance, bearing + offset)
        if reach > longest:
            best, longest = bearing + offset, reach
        if reach >= distance:
            break
        offset = -offset if offset > 0 else increment - offset
    return best
