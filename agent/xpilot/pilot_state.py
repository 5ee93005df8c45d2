"""The arena's senses, frame cycle and scoring, compiled to be fed one frame at a time."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numba

from agent.xpilot.codec.frames import OwnShip
from arena.game.conditions import MAX_JITTER, MAX_LAG
from arena.game.pilot_state import PilotState, begin_life, deliver, sees, send, think
from arena.game.scoring import Clock, Tally, count_death, count_enemy_death, count_frame
from arena.jit.compiling import INTERPRETED, compiling, entry_kernel, kernel
from arena.jit.separate import load
from arena.jit.structs import Row, Struct
from arena.jit.vectors import Point
from arena.physics.state import SHOT, UNHARMED, Controls
from arena.senses.flight_stats import log_frame
from arena.senses.sights import Sight, next_sight

F = TypeVar("F", bound=Callable[..., Any])


class ServerPilotState(Struct):
    state: PilotState
    controls: Controls
    frame: int  # the last that was flown


class Scoreboard(Struct):
    clock: Clock
    tally: Tally


class Enemy(NamedTuple):
    on_radar: bool
    in_view: bool
    x: int
    y: int
    heading: int


def _begin(ships: Row[ServerPilotState], frame: int) -> None:
    ship = ships[0]
    begin_life(ship.state, frame)
    ship.controls.thrust = ship.controls.fire = False
    ship.frame = frame


def _fly(
    ships: Row[ServerPilotState],
    frame: int,
    echo: int,
    own: OwnShip,
    enemy: Enemy,
    shots: Row[Point],
    shot_count: int,
) -> tuple[int, bool, bool, int, bool]:
    """The turn, thrust and fire to send; the frame they were decided on; if the pilot failed."""
    ship = ships[0]
    state, controls = ship.state, ship.controls
    pointer = 0
    for missed in range(max(ship.frame + 1, frame - MAX_LAG - MAX_JITTER), frame):
        deliver(state, missed, controls)
        pointer = controls.pointer or pointer
    ship.frame = frame
    if sees(state, frame):
        _fill(next_sight(state.sights), own, enemy, shots, shot_count)
        think(state, frame, echo, own.thrusting)
        send(state, frame)
    deliver(state, frame, controls)
    return -(controls.pointer or pointer), controls.thrust, controls.fire, state.echo, state.failed


@kernel
def _fill(sight: Sight, own: OwnShip, enemy: Enemy, shots: Row[Point], shot_count: int) -> None:
    sight.x, sight.y, sight.vx, sight.vy = own.x, own.y, own.vx, own.vy
    sight.heading, sight.fuel = own.heading, own.fuel
    sight.enemy_on_radar, sight.enemy_in_view = enemy.on_radar, enemy.in_view
    sight.enemy_x, sight.enemy_y, sight.enemy_heading = enemy.x, enemy.y, enemy.heading
    sight.shot_count = shot_count
    for index in range(shot_count):
        sight.shots[index] = shots[index]


def _count_frames(boards: Row[Scoreboard], frames: int, alive: bool, enemy_alive: bool) -> bool:
    """Says whether the time is up."""
    board = boards[0]
    for _ in range(frames):
        count_frame(board.tally, board.clock, alive, enemy_alive)
        if board.clock.frames_left <= 0:
            return True
    return False


def _count_fates(boards: Row[Scoreboard], fate: int, enemy_fate: int) -> None:
    if fate != UNHARMED:
        count_death(boards[0].tally, boards[0].clock, fate)
    if enemy_fate != UNHARMED:
        count_enemy_death(boards[0].tally, enemy_fate == SHOT)


class Kernels:
    """Each takes its record as an array of one, and checks no types: that would cost too much."""

    def __init__(self) -> None:
        ships, boards, shots = ServerPilotState.array(1), Scoreboard.array(1), Point.array(1)
        own, enemy = OwnShip(0, 0, 0, 0, 0, 0, True, True), Enemy(True, True, 0, 0, 0)
        self.begin = _compile(_begin, ships, 0)
        self.fly = _compile(_fly, ships, 0, 0, own, enemy, shots, 0)
        self.count_frames = _compile(_count_frames, boards, 0, True, True)
        self.count_fates = _compile(_count_fates, boards, 0, 0)


@cache
def kernels() -> Kernels:
    with compiling("the senses for a real server; only the first start does"):
        load(log_frame)
        return Kernels()


def _compile(function: F, *examples: object) -> F:
    if INTERPRETED:
        return function
    dispatcher: Any = entry_kernel(function, Path(__file__).parent)
    return cast(F, dispatcher.compile(tuple(map(numba.typeof, examples))))
