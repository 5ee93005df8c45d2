"""Packets from a client to its game port."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from struct import Struct

from agent.xpilot.codec.contact import USER
from agent.xpilot.codec.wire import texts

HEADINGS = 128
VIEW = 1024  # pixels a side, the most that a server grants
MIN_POWER, MAX_POWER = 5, 55
_KEY_BYTES = 9
_FIXED_POINT = 256
_FULL_TURN_SPEED = 64

_ACK = Struct(">Bii")
_KEYBOARD = Struct(">Bi")
_AMOUNT = Struct(">Bh")
_DISPLAY = Struct(">BhhBB")


class _Type(IntEnum):
    VERIFY = 1
    PLAY = 3
    QUIT = 4
    KEYBOARD = 24
    POWER = 34
    TURN_SPEED = 36
    TURN_RESISTANCE = 38
    ACK = 43
    DISPLAY = 55
    POINTER = 73


class Key(IntEnum):
    DUMMY = 0  # does nothing, yet counts as a sign of life
    SHIELD = 5
    FIRE = 6
    SELF_DESTRUCT = 15
    THRUST = 30


@dataclass(frozen=True, slots=True)
class Controls:
    """What a ship does in the next frame. The turn happens once; the rest stays until changed."""

    turn: int = 0  # heading steps, anticlockwise
    thrust: bool = False
    fire: bool = False
    power: float = 45

    def __post_init__(self) -> None:
        if not MIN_POWER <= self.power <= MAX_POWER:
            raise ValueError(f"power must be {MIN_POWER} to {MAX_POWER}, not {self.power}")


PLAY = bytes([_Type.PLAY])
QUIT = bytes([_Type.QUIT])

# The widest view without sparks, which would crowd the reliable stream out of a frame; and the
# turn settings under which a pointer move of n turns the ship by exactly n headings.
SETTINGS = (
    _DISPLAY.pack(_Type.DISPLAY, VIEW, VIEW, 0, 0)
    + _AMOUNT.pack(_Type.TURN_SPEED, _FULL_TURN_SPEED * _FIXED_POINT)
    + _AMOUNT.pack(_Type.TURN_RESISTANCE, 0)
)


def verify(nick: str) -> bytes:
    return bytes([_Type.VERIFY]) + texts(USER, nick, USER)


def acknowledge(byte_count: int, stamp: int) -> bytes:
    return _ACK.pack(_Type.ACK, byte_count, stamp)


@lru_cache
def power(level: float) -> bytes:
    return _AMOUNT.pack(_Type.POWER, round(level * _FIXED_POINT))


@lru_cache
def turn(steps: int) -> bytes:
    half = HEADINGS // 2
    clockwise = (half - steps) % HEADINGS - half
    return _AMOUNT.pack(_Type.POINTER, clockwise)


def keyboard(sequence: int, down: Iterable[Key]) -> bytes:
    """The state of all keys. A server kicks a client that puts two of these in one datagram."""
    return _KEYBOARD.pack(_Type.KEYBOARD, sequence) + _bitmap(tuple(down))


@cache
def _bitmap(down: tuple[Key, ...]) -> bytes:
    return sum(1 << key for key in down).to_bytes(_KEY_BYTES, "little")
