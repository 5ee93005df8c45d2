"""The reliable stream from server to client, and the records in it."""

from dataclasses import dataclass
from enum import IntEnum
from struct import Struct

from agent.xpilot.codec.frames import StreamSlice
from agent.xpilot.codec.server_map import ServerMap, read_server_map
from agent.xpilot.codec.wire import DamagedError, PacketReader, TruncatedError

_NO_TEAM = 255
_PLAYER = Struct(">hBc")
_SCORE = Struct(">hih2x")
_LEFT = Struct(">h")
_NOTICE = Struct(">i4x")
_COOKIE_SIZE = 4
# Sizes after the type byte of: yes or no (a quit packet follows any no), seek, team score,
# home base, war, chat receipt and race timing.
_UNUSED_SIZE = {2: 2, 25: 6, 27: 6, 31: 4, 40: 4, 52: 4, 76: 4}


class _RecordType(IntEnum):
    MESSAGE = 5
    PLAYER = 28
    SCORE = 29
    LEFT = 33
    COOKIE = 41
    NOTICE = 49


@dataclass(frozen=True)
class ServerMessage:
    text: str


@dataclass(frozen=True)
class ServerPlayer:
    id: int
    nick: str
    robot: bool
    team: int | None = None


@dataclass(frozen=True)
class PlayerScore:
    """A player's standing, sent up to a second after it changes."""

    player: int
    hundredths: int
    life: int  # deaths so far; with limited lives, the lives left


@dataclass(frozen=True)
class ScoreNotice:
    """Points that our ship has just won or lost."""

    hundredths: int
    text: str  # the other party or the cause


@dataclass(frozen=True)
class Departure:
    player: int


StreamRecord = ServerMap | ServerMessage | ServerPlayer | PlayerScore | ScoreNotice | Departure


class ReliableStream:
    """Puts slices back together, however they are lost, repeated, reordered or cut."""

    def __init__(self) -> None:
        self.byte_count = 0  # held without a gap; this is what to acknowledge
        self._unread = b""
        self._map_is_next = False

    def feed(self, piece: StreamSlice) -> list[StreamRecord]:
        """The records that this slice completes. After DamagedError the stream is of no use."""
        if not piece.offset <= self.byte_count < piece.offset + len(piece.data):
            return []
        fresh = piece.data[self.byte_count - piece.offset :]
        self.byte_count += len(fresh)
        data = self._unread + fresh
        reader = PacketReader(data)
        records: list[StreamRecord] = []
        while True:
            start = reader.position
            try:
                record = self._read(reader)
            except TruncatedError:
                self._unread = data[start:]
                return records
            if record:
                records.append(record)

    def _read(self, reader: PacketReader) -> StreamRecord | None:
        if self._map_is_next:  # it has no type byte, and follows the cookie
            server_map = read_server_map(reader)
            self._map_is_next = False
            return server_map
        match kind := reader.byte():
            case _RecordType.COOKIE:
                reader.take(_COOKIE_SIZE)
                self._map_is_next = True
                return None
            case _RecordType.MESSAGE:
                return ServerMessage(reader.text())
            case _RecordType.PLAYER:
                player, team, tag = reader.fields(_PLAYER)
                nick, _user, _host, _hull, _rest_of_hull = (reader.text() for _ in range(5))
                return ServerPlayer(player, nick, tag == b"R", None if team == _NO_TEAM else team)
            case _RecordType.SCORE:
                return PlayerScore(*reader.fields(_SCORE))
            case _RecordType.LEFT:
                return Departure(*reader.fields(_LEFT))
            case _RecordType.NOTICE:
                return ScoreNotice(reader.fields(_NOTICE)[0], reader.text())
        if kind not in _UNUSED_SIZE:
            raise DamagedError(f"unknown record type {kind}")
        reader.take(_UNUSED_SIZE[kind])
        return None
