"""What passes between a bot's process and its game: a client's frames in, its commands out.

The arena and a real server fill in the same messages, so a bot cannot tell the two apart.
They travel as MessagePack arrays. Positions are whole map pixels, and headings are 0 to 127.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from arena.units import BLOCK_PIXELS, MAX_POWER, MIN_POWER

SCREEN_REACH = 384  # pixels on each axis, in the client's default window
NO_TEAM = 255  # every player's, in a game without teams
QUIT = "it left the game with quitAI"
SETTING_UNIT = 1_000_000  # settings travel as whole numbers, so that none can be NaN
POWERS, TURN_SPEEDS, RESISTANCES = (float(MIN_POWER), float(MAX_POWER)), (4.0, 64.0), (0.0, 1.0)

# What a command does with its value.
PRESS, RELEASE, POINTER, POWER, TURN_SPEED, RESISTANCE = range(6)
LIMITS = {POWER: POWERS, TURN_SPEED: TURN_SPEEDS, RESISTANCE: RESISTANCES}

Command = tuple[int, int]
Point = tuple[int, int]
ShipOnScreen = tuple[int, int, int, int, bool]  # player id, x, y, heading, shielded


class Key(IntEnum):
    """The server's numbers for the keys that matter in a game without items."""

    DUMMY = 0  # does nothing, yet counts as a sign of life
    LOCK_NEXT = 1
    LOCK_PREVIOUS = 2
    LOCK_CLOSE = 3
    HOME = 4
    SHIELD = 5
    FIRE = 6
    TURN_LEFT = 13
    TURN_RIGHT = 14
    SELF_DESTRUCT = 15
    PAUSE = 17
    REFUEL = 24
    THRUST = 30
    LOCK_NEXT_CLOSE = 37
    COMPASS = 38


KEYS = frozenset(Key) - {Key.DUMMY}  # those that a bot may press


class BotWelcome(NamedTuple):
    """What a client learns on joining."""

    walls: Sequence[bytes]  # rows of blocks from the bottom up; 1 is a wall
    wraps: bool
    shot_speed: int
    fire_repeat: int
    fps: int
    seed: int | None  # None: the bot keeps the real clock and real randomness

    @property
    def size(self) -> Point:
        return len(self.walls[0]) * BLOCK_PIXELS, len(self.walls) * BLOCK_PIXELS


class BotStanding(NamedTuple):
    """A player's row in the score list."""

    id: int
    name: str
    team: int
    lives: int
    score: float


class Frame(NamedTuple):
    number: int
    own_id: int
    alive: bool
    x: int
    y: int
    vx: int
    vy: int
    heading: int
    shielded: bool
    ships: Sequence[ShipOnScreen]  # the others
    shots: Sequence[Point]  # those that can hurt this ship
    radar: Sequence[Point]  # the others, in the radar's cells
    lock_heading: int
    lock_distance: int
    standings: Sequence[BotStanding]  # everyone's when any has changed; otherwise empty
    messages: Sequence[str]
    awards: Sequence[tuple[str, float]]  # this player's points since the last frame, with labels


class BotReply(NamedTuple):
    """The answer to the welcome, and to each frame."""

    commands: Sequence[Command]  # in the order of the bot's calls
    name: str = ""  # in the answer to the welcome
    talk: str = ""
    error: str = ""  # the exception that cut this frame's call short, with its line
    ending: str = ""  # why the bot plays no more
    team: int | None = None  # the one that it asks for, in the answer to the welcome


def shortest(offset: int, size: int) -> int:
    """An offset taken the short way round a map that wraps."""
    return (offset + size // 2) % size - size // 2


def clamp(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])
