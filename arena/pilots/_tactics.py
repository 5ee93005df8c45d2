"""Manoeuvres that several pilots share."""

from arena.pilot import Senses, compiled, open_space, track, wall_feeler
from arena.senses.detours import way_round as way_round
from arena.senses.queries import is_clear_ahead

FEELER_LENGTH = 500.0
DETOUR_SPEED = 8.0


@compiled
def feel_ahead(
    senses: Senses, spread: float, frames: float, margin: float
) -> tuple[bool, float, float]:
    """Whether a wall is under `frames` away, and if so the feelers left and right of the track.

    The longer may be cut short, once it is longer by more than `margin`.
    """
    danger = frames * senses.speed
    surely_clear = senses.speed <= 1 or (
        danger <= FEELER_LENGTH and is_clear_ahead(senses, frames, spread)
    )
    if surely_clear or open_space(senses) >= danger:
        return False, 0.0, 0.0
    length, course = min(FEELER_LENGTH, danger + margin + 2), track(senses)
    left = wall_feeler(senses, length, course + spread)
    right = wall_feeler(senses, length, course - spread)
    return min(left, right) < danger, left, right
