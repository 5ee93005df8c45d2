"""All that a pilot file needs. docs/pilots.md shows how to write one."""

from arena.angles import angle_apart, direction_of, turn_between, unit_vector
from arena.calling import Action
from arena.chance import Stream, below, uniform
from arena.compiling import compiled
from arena.genes import bits, gene
from arena.senses import (
    NO_DANGER,
    Senses,
    Threat,
    enemy_bearing,
    enemy_distance,
    lead_aim,
    open_space,
    track,
    wall_feeler,
    wall_hides_enemy,
    worst_shot,
)
from arena.structs import Row, Struct

__all__ = [
    "NO_DANGER",
    "Action",
    "Row",
    "Senses",
    "Stream",
    "Struct",
    "Threat",
    "angle_apart",
    "below",
    "bits",
    "compiled",
    "direction_of",
    "enemy_bearing",
    "enemy_distance",
    "gene",
    "lead_aim",
    "open_space",
    "track",
    "turn_between",
    "uniform",
    "unit_vector",
    "wall_feeler",
    "wall_hides_enemy",
    "worst_shot",
]
