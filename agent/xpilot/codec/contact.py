"""Requests to a server's contact port, and its replies."""

import re
from enum import IntEnum
from struct import Struct
from typing import Any, NamedTuple

from agent.xpilot.codec.wire import DamagedError, PacketReader, texts

USER = "palpilot"  # also given as the display and host names, which other players can read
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


class Request(IntEnum):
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


class Reply(NamedTuple):
    request: int
    status: int
    # If the status is OK: the game port for ENTER, the players' nicks for STATUS, and for OPTIONS
    # some of them by name, since the whole list takes several datagrams.
    content: Any = None


def _request(kind: Request) -> bytes:
    return _GREETING.pack(_VERSION, _MAGIC) + texts(USER) + _REQUEST.pack(kind)


PING = _request(Request.PING)
LIST_OPTIONS = _request(Request.OPTIONS)
LIST_PLAYERS = _request(Request.STATUS)


def join_queue(nick: str, team: int | None = None) -> bytes:
    wanted = _TEAM.pack(_ANY_TEAM if team is None else team)
    return _request(Request.QUEUE) + texts(nick, USER, USER) + wanted


def decode_reply(datagram: bytes) -> Reply:
    reader = PacketReader(datagram)
    magic, request, status = reader.fields(_REPLY)
    if magic != _MAGIC:
        raise DamagedError("not an Xpilot reply")
    if status != ReplyStatus.OK:
        return Reply(request, status)
    match request:
        case Request.QUEUE | Request.ENTER:
            return Reply(request, status, *reader.fields(_NUMBER))
        case Request.STATUS:
            nicks = _LISTED_PLAYER.findall(reader.text())
            return Reply(request, status, [nick.rstrip() for nick in nicks])
        case Request.OPTIONS:
            entries = _OPTION.findall(datagram[reader.position :].decode("latin-1"))
            pairs = (entry.partition(":") for entry in entries if entry)
            return Reply(request, status, {name: value for name, _, value in pairs})
    raise DamagedError(f"a reply to unknown request {request}")
