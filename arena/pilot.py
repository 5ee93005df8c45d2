"""All that a pilot file needs. docs/guides/pilots.md shows how to write one."""
# All that it imports is for export.
# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from arena.jit.compiling import compiled, kernel
from arena.jit.dense import dense, relu
from arena.jit.rng import Rng, below, uniform
from arena.jit.structs import Row, Struct
from arena.senses import actions
from arena.senses.angles import angle_apart, direction_of, turn_between, unit_vector
from arena.senses.foresight import foresee
from arena.senses.queries import (
    NO_DANGER,
    Senses,
    Threat,
    enemy_bearing,
    enemy_distance,
    friction,
    gravity,
    lead_aim,
    open_space,
    track,
    wall_feeler,
    wall_hides_enemy,
    worst_shot,
)
from protocol.genes import bits, gene

if TYPE_CHECKING:
    from arena.senses.actions import Action
else:

    @kernel
    def Action(turn, thrust, fire, rule=0, shield=False, refuel=False):  # noqa: N802
        """Compiled code would take `Action(0, ...)` and `Action(0.0, ...)` for different types."""
        return actions.Action(
            turn * 1.0, bool(thrust), bool(fire), int(rule), bool(shield), bool(refuel)
        )
