"""Packets from a client to its game port."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from struct import Struct

from agent.xpilot.codec.contact import USER
from agent.xpilot.codec.wire import texts
from arena.bots.wire import Key
from arena.units import EXACT_TURN_SPEED, HEADINGS

VIEW = 1024  # pixels a side, the most that a server grants
NARROW_VIEW = 384  # and the least
MAX_TALK = 79  # characters
_KEY_BYTES = 9
_FIXED_POINT = 256

_ACK = Struct(">Bii")
_OBJECT_ACK = Struct(">BiH")
_NUMBERED = Struct(">Bi")
_AMOUNT = Struct(">Bh")
_DISPLAY = Struct(">BhhBB")


class _PacketType(IntEnum):
    VERIFY = 1
    PLAY = 3
    QUIT = 4
    KEYBOARD = 24
    POWER = 34
    TURN_SPEED = 36
    TURN_RESISTANCE = 38
    ACK = 43
    TALK = 51
    DISPLAY = 55
    POINTER = 73


@dataclass(frozen=True, slots=True)
class PlayerInput:
    """What a ship does in the next frame. Turns happen once; the rest stays until changed."""

    turn: int = 0  # heading steps, anticlockwise
    thrust: bool = False
    fire: bool = False
    power: float = 45
    shield: bool = False
    other_keys: tuple[Key, ...] = ()
    chat: str = ""  # a line to say, once; it is lost if its datagram is
    # For those who steer as a person does. `turn` is exact only while these keep their defaults.
    pointer_moves: tuple[int, ...] = ()  # clockwise
    turn_speed: float = EXACT_TURN_SPEED
    turn_resistance: float = 0


PLAY = bytes([_PacketType.PLAY])
QUIT = bytes([_PacketType.QUIT])


def verify(nick: str) -> bytes:
    return bytes([_PacketType.VERIFY]) + texts(USER, nick, USER)


def acknowledge(byte_count: int, stamp: int) -> bytes:
    return _ACK.pack(_PacketType.ACK, byte_count, stamp)


def acknowledge_object(kind: int, index: int, frame: int) -> bytes:
    """The state of a cannon, fuel station or target is in every frame until this is sent."""
    return _OBJECT_ACK.pack(kind, frame, index)


@lru_cache
def settings(
    view: tuple[int, int], power: float, turn_speed: float, turn_resistance: float
) -> bytes:
    """The view has no sparks, which would push the reliable stream out of a frame."""
    amounts = {
        _PacketType.TURN_SPEED: turn_speed,
        _PacketType.TURN_RESISTANCE: turn_resistance,
        _PacketType.POWER: power,
    }
    return _DISPLAY.pack(_PacketType.DISPLAY, *view, 0, 0) + b"".join(
        _AMOUNT.pack(kind, int(amount * _FIXED_POINT)) for kind, amount in amounts.items()
    )


@lru_cache
def turn(steps: int) -> bytes:
    half = HEADINGS // 2
    return pointer_move((half - steps) % HEADINGS - half)


def pointer_move(clockwise: int) -> bytes:
    return _AMOUNT.pack(_PacketType.POINTER, clockwise)


def talk(sequence: int, text: str) -> bytes:
    plain = text[:MAX_TALK].replace("\0", " ").encode("latin-1", "replace")
    return _NUMBERED.pack(_PacketType.TALK, sequence) + plain + b"\0"


def keyboard(sequence: int, down: Iterable[Key]) -> bytes:
    """The state of all keys. A server kicks a client that puts two of these in one datagram."""
    return _NUMBERED.pack(_PacketType.KEYBOARD, sequence) + _bitmap(tuple(down))


@cache
def _bitmap(down: tuple[Key, ...]) -> bytes:
    return sum(1 << key for key in down).to_bytes(_KEY_BYTES, "little")
