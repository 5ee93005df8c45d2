"""What a client tells its caller.

`frame` is the newest frame when the news came: that of the event itself, unless datagrams were
lost. The events that a datagram brings come before its frame.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.codec.server_map import ServerMap
from agent.xpilot.codec.stream import PlayerScore, ScoreNotice, ServerMessage, ServerPlayer


class DeathCause(StrEnum):
    WALL = auto()
    SHOT = auto()
    OWN_SHOT = auto()
    COLLISION = auto()
    SELF_DESTRUCT = auto()
    OTHER = auto()  # debris, mines, lasers, cannons and the like


class DisconnectReason(StrEnum):
    LEFT = auto()  # at our own wish
    KICKED = auto()  # by whoever runs the server
    DROPPED = auto()  # by the server itself, as after a timeout
    SERVER_CLOSED = auto()
    SILENCE = auto()
    GARBLED = auto()
    FULL = auto()
    NO_TEAM = auto()  # it plays in teams, and none has a base for us
    LOCKED = auto()
    BUSY = auto()  # admitting others from our address
    NAME_TAKEN = auto()
    WRONG_VERSION = auto()
    REFUSED = auto()


@dataclass(frozen=True)
class Joined:
    me: ServerPlayer
    server_map: ServerMap
    options: Mapping[str, str]  # as the server spells them, such as {"shotSpeed": "21"}


@dataclass(frozen=True)
class Spawned:
    """Our ship is alive on its base, after joining, a death or a round reset."""

    frame: int


@dataclass(frozen=True)
class Died:
    frame: int
    cause: DeathCause
    by: int | None  # the other player, in a shooting or a collision


@dataclass(frozen=True)
class OtherDied:
    frame: int
    player: int
    cause: DeathCause
    by: int | None


@dataclass(frozen=True)
class Kill:
    """An enemy died of our shot. It follows the OtherDied of that death."""

    frame: int
    victim: int


@dataclass(frozen=True)
class RoundReset:
    """A round is over. The survivors go back to their bases, which is no death."""

    frame: int


@dataclass(frozen=True)
class PlayerJoined:
    """Also sent for those who were there before us."""

    player: ServerPlayer


@dataclass(frozen=True)
class PlayerLeft:
    player: ServerPlayer


@dataclass(frozen=True)
class Disconnected:
    """We are out of the game, or never got in."""

    reason: DisconnectReason
    message: str
    rejoin: bool  # whether trying again makes sense


ClientEvent = (
    Joined
    | ServerFrame
    | Spawned
    | Died
    | OtherDied
    | Kill
    | RoundReset
    | PlayerJoined
    | PlayerLeft
    | PlayerScore
    | ScoreNotice
    | ServerMessage
    | Disconnected
)
