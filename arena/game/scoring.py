"""What is counted of each ship in a trial, and its clock."""

from arena.game.conditions import DEATH_FRAMES, Rules
from arena.jit.compiling import kernel
from arena.jit.structs import Struct
from arena.physics import fates


class Tally(Struct):
    frames: int
    frames_alive: int
    frames_both_alive: int  # the ship, and at least one enemy
    kills: int  # enemies that it shot
    deaths: int
    wall_deaths: int
    collisions: int
    enemy_deaths: int  # whatever their cause


class Clock(Struct):
    frames_left: int
    death_cost: int


def set_clock(clock: Clock, rules: Rules) -> None:
    clock.frames_left = rules.frames
    clock.death_cost = rules.frames if rules.fitness == "survival" else DEATH_FRAMES


@kernel
def count_frame(tally: Tally, clock: Clock, alive: bool, enemy_alive: bool, times: int = 1) -> None:
    tally.frames += times
    tally.frames_alive += times * alive
    tally.frames_both_alive += times * (alive & enemy_alive)
    clock.frames_left -= times


@kernel
def count_death(tally: Tally, clock: Clock, fate: int) -> None:
    tally.deaths += 1
    tally.wall_deaths += (fate == fates.CRASHED_FAST) | (fate == fates.CRASHED_ASKEW)
    tally.collisions += fate == fates.COLLIDED
    clock.frames_left -= clock.death_cost


@kernel
def count_enemy_death(tally: Tally, shot_by_us: bool) -> None:
    tally.enemy_deaths += 1
    tally.kills += shot_by_us
