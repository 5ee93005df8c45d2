"""The score of a trial, and when it ends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import DEATH_FRAMES, KILL_POINTS, Rules
from arena.jit.compiling import kernel
from arena.jit.structs import Struct
from arena.physics.state import COLLIDED, CRASHED_ASKEW, CRASHED_FAST, SHOT, UNHARMED


class Tally(Struct):
    frames: int
    frames_alive: int
    frames_both_alive: int
    kills: int
    deaths: int
    wall_deaths: int
    collisions: int
    enemy_deaths: int


class Clock(Struct):
    frames_left: int
    death_cost: int


def set_clock(clock: Clock, rules: Rules) -> None:
    clock.frames_left = rules.frames
    clock.death_cost = rules.frames if rules.fitness == "survival" else DEATH_FRAMES


@kernel
def count_frame(tally: Tally, clock: Clock, alive: bool, enemy_alive: bool) -> None:
    tally.frames += 1
    tally.frames_alive += alive
    tally.frames_both_alive += alive & enemy_alive
    clock.frames_left -= 1


@kernel
def count_fates(tally: Tally, clock: Clock, fate: int, enemy_fate: int) -> None:
    if fate != UNHARMED:
        tally.deaths += 1
        tally.wall_deaths += (fate == CRASHED_FAST) | (fate == CRASHED_ASKEW)
        tally.collisions += fate == COLLIDED
        clock.frames_left -= clock.death_cost
    if enemy_fate != UNHARMED:
        tally.enemy_deaths += 1
        tally.kills += enemy_fate == SHOT


def tally_measures(tallies: NDArray[Any], rules: Rules) -> dict[str, NDArray[np.float64]]:
    """Fitness and every count, as columns."""
    counts = {name: tallies[name].astype(np.float64) for name in tallies.dtype.names or ()}
    if rules.fitness == "survival":
        return {"fitness": counts["frames_alive"] ** 2} | counts
    return {"fitness": counts["frames_alive"] + KILL_POINTS * counts["kills"]} | counts
