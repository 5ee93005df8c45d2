"""All that changes in a duel. Positions are in clicks and velocities in pixels a frame."""

from typing import Annotated

import numpy as np

from arena.jit.rng import Rng
from arena.jit.structs import Row, Single, Struct
from arena.units import HEADINGS, MAX_SHOTS

MAX_PIECES = 256  # of debris; two ships with the usual fuel make up to 220

# What befell a ship in the last frame.
UNHARMED, CRASHED_FAST, CRASHED_ASKEW, SHOT, SHOT_ITSELF, COLLIDED, ROUND_ENDED = range(7)

COSINES = np.cos(np.arange(HEADINGS) * (2 * np.pi / HEADINGS)).astype(np.float32)
SINES = np.sin(np.arange(HEADINGS) * (2 * np.pi / HEADINGS)).astype(np.float32)


class Controls(Struct):
    thrust: bool
    fire: bool
    turn_key: int  # 1 for left, -1 for right
    pointer: int  # positive is clockwise


class Ship(Struct):
    alive: bool
    fate: int
    x: int
    y: int
    swept_from_x: int  # where this frame's hit tests begin
    swept_from_y: int
    vx: Single
    vy: Single
    heading: int
    fine_heading: Single
    turn_rate: Single
    fuel: int
    mass: Single
    controls: Controls
    power: Single
    turn_speed: Single
    turn_resistance: Single
    shot_speed: Single
    gun_ready_at: int
    shots_in_flight: int
    respawn_at: int
    home: int  # the index of its base


class Shot(Struct):
    x: int
    y: int
    step_x: int  # clicks a frame
    step_y: int
    owner: int
    armed_at: int  # the first frame in which it can hit its owner
    last_frame: int


class Piece(Struct):
    """Of debris. It flies as a shot does."""

    flight: Shot
    mass: float


class Duel(Struct):
    frame: int
    rng: Rng
    fixed_bases: bool
    ships: Annotated[Row[Ship], 2]
    shot_count: int
    shots: Annotated[Row[Shot], MAX_SHOTS]  # oldest first
    has_debris: bool
    piece_count: int
    pieces: Annotated[Row[Piece], MAX_PIECES]
