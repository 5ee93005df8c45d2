"""The reliable stream from server to client, and the records in it."""

from dataclasses import dataclass
from enum import IntEnum
from struct import Struct

from agent.xpilot.codec.frames import Slice
from agent.xpilot.codec.wire import DamagedError, Reader, TruncatedError
from agent.xpilot.codec.world import World, read_world

_PLAYER = Struct(">hxc")
_SCORE = Struct(">hih2x")
_BASE = Struct(">hH")
_LEFT = Struct(">h")
_NOTICE = Struct(">iHH")
_COOKIE_SIZE = 4
# Sizes after the type byte of: yes or no (a farewell follows any no), seek, team score, war,
# chat receipt and race timing.
_UNUSED_SIZE = {2: 2, 25: 6, 27: 6, 40: 4, 52: 4, 76: 4}


class _Type(IntEnum):
    MESSAGE = 5
    PLAYER = 28
    SCORE = 29
    BASE = 31
    LEFT = 33
    COOKIE = 41
    NOTICE = 49


@dataclass(frozen=True)
class Message:
    text: str


@dataclass(frozen=True)
class Player:
    id: int
    nick: str
    robot: bool


@dataclass(frozen=True)
class Score:
    """A player's standing, sent up to a second after it changes."""

    player: int
    hundredths: int
    life: int  # deaths so far; with limited lives, the lives left


@dataclass(frozen=True)
class Notice:
    """Points that our ship has just won or lost."""

    hundredths: int
    column: int
    row: int
    text: str  # the other party or the cause


@dataclass(frozen=True)
class Base:
    player: int
    index: int  # into World.bases


@dataclass(frozen=True)
class Left:
    player: int


Record = World | Message | Player | Score | Notice | Base | Left


class Stream:
    """Puts slices back together, however they are lost, repeated, reordered or cut."""

    def __init__(self) -> None:
        self.byte_count = 0  # held without a gap; this is what to acknowledge
        self._unread = b""
        self._world_is_next = False

    def feed(self, piece: Slice) -> list[Record]:
        """The records that this slice completes. After DamagedError the stream is of no use."""
        if not piece.offset <= self.byte_count < piece.offset + len(piece.data):
            return []
        fresh = piece.data[self.byte_count - piece.offset :]
        self.byte_count += len(fresh)
        data = self._unread + fresh
        reader = Reader(data)
        records: list[Record] = []
        while True:
            start = reader.position
            try:
                record = self._read(reader)
            except TruncatedError:
                self._unread = data[start:]
                return records
            if record:
                records.append(record)

    def _read(self, reader: Reader) -> Record | None:
        if self._world_is_next:  # it has no type byte, and follows the cookie
            world = read_world(reader)
            self._world_is_next = False
            return world
        kind = reader.byte()
        if kind == _Type.COOKIE:
            reader.take(_COOKIE_SIZE)
            self._world_is_next = True
            return None
        return _read_record(reader, kind)


def _read_record(reader: Reader, kind: int) -> Record | None:
    match kind:
        case _Type.MESSAGE:
            return Message(reader.text())
        case _Type.PLAYER:
            player, tag = reader.fields(_PLAYER)
            nick, _user, _host, _hull, _rest_of_hull = (reader.text() for _ in range(5))
            return Player(player, nick, robot=tag == b"R")
        case _Type.SCORE:
            return Score(*reader.fields(_SCORE))
        case _Type.BASE:
            return Base(*reader.fields(_BASE))
        case _Type.LEFT:
            return Left(*reader.fields(_LEFT))
        case _Type.NOTICE:
            hundredths, column, row = reader.fields(_NOTICE)
            return Notice(hundredths, column, row, reader.text())
    if kind not in _UNUSED_SIZE:
        raise DamagedError(f"unknown record type {kind}")
    reader.take(_UNUSED_SIZE[kind])
    return None
