"""Requests to a server's contact port, and its replies."""

import re
from dataclasses import dataclass
from enum import IntEnum
from struct import Struct

from agent.xpilot.codec.wire import DamagedError, PacketReader, texts

USER = "palpilot"  # also stands in for the display and host names, which other players can read
_VERSION = 0x4501
_MAGIC = 0xF4ED
_ANY_TEAM = -1

_GREETING = Struct(">HH")
_REQUEST = Struct(">2xB")  # the server ignores the port that a client claims
_TEAM = Struct(">i")
_REPLY = Struct(">2xHBB")
_NUMBER = Struct(">H")
# The server cuts an entry off, end mark and all, at 80 bytes or a full datagram. Those are dropped.
_OPTION = re.compile(r"([^\0]{0,79})\0|[^\0]{1,80}")
# A line of the status report: place, tag, team, and then 19 columns for the name.
_LISTED_PLAYER = re.compile(r"^ ?\d+\.\.\. .. (.{19})", re.MULTILINE)


class _Request(IntEnum):
    ENTER = 0x00
    QUEUE = 0x01
    STATUS = 0x21
    OPTIONS = 0x28
    PING = 0x31


class ReplyStatus(IntEnum):
    OK = 0
    GAME_FULL = 2
    TEAM_FULL = 3
    LOCKED = 5
    NAME_IN_USE = 8
    BAD_VERSION = 12


@dataclass(frozen=True)
class Pong:
    pass


@dataclass(frozen=True)
class OptionList:
    """Some of the server's options. The whole list takes several datagrams."""

    options: dict[str, str]


@dataclass(frozen=True)
class PlayerList:
    nicks: tuple[str, ...]


@dataclass(frozen=True)
class Queued:
    place: int


@dataclass(frozen=True)
class Admitted:
    game_port: int


@dataclass(frozen=True)
class Refused:
    status: int


ContactReply = Pong | OptionList | PlayerList | Queued | Admitted | Refused


def _request(kind: _Request) -> bytes:
    return _GREETING.pack(_VERSION, _MAGIC) + texts(USER) + _REQUEST.pack(kind)


PING = _request(_Request.PING)
LIST_OPTIONS = _request(_Request.OPTIONS)
LIST_PLAYERS = _request(_Request.STATUS)


def join_queue(nick: str, team: int | None = None) -> bytes:
    wanted = _TEAM.pack(_ANY_TEAM if team is None else team)
    return _request(_Request.QUEUE) + texts(nick, USER, USER) + wanted


def decode_reply(datagram: bytes) -> ContactReply:
    reader = PacketReader(datagram)
    magic, request, status = reader.fields(_REPLY)
    if magic != _MAGIC:
        raise DamagedError("not an Xpilot reply")
    if status != ReplyStatus.OK:
        return Refused(status)
    match request:
        case _Request.PING:
            return Pong()
        case _Request.QUEUE:
            return Queued(*reader.fields(_NUMBER))
        case _Request.ENTER:
            return Admitted(*reader.fields(_NUMBER))
        case _Request.STATUS:
            return PlayerList(tuple(map(str.rstrip, _LISTED_PLAYER.findall(reader.text()))))
        case _Request.OPTIONS:
            entries = _OPTION.findall(datagram[reader.position :].decode("latin-1"))
            pairs = (entry.partition(":") for entry in entries if entry)
            return OptionList({name: value for name, _, value in pairs})
    raise DamagedError(f"a reply to unknown request {request}")
