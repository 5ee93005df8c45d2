"""What a client tells its caller.

`frame` is the newest frame when the news came: that of the event itself, unless datagrams were
lost. The events that a datagram brings come before its Frame.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from agent.xpilot.codec.frames import Frame
from agent.xpilot.codec.stream import Notice, Player, Score
from agent.xpilot.codec.world import World


class Cause(StrEnum):
    WALL = auto()
    SHOT = auto()
    OWN_SHOT = auto()
    COLLISION = auto()
    SELF_DESTRUCT = auto()
    OTHER = auto()  # debris, mines, lasers, cannons and the like


class Reason(StrEnum):
    LEFT = auto()  # at our own wish
    KICKED = auto()  # by whoever runs the server
    DROPPED = auto()  # by the server itself, as after a timeout
    SERVER_CLOSED = auto()
    SILENCE = auto()
    GARBLED = auto()
    FULL = auto()
    LOCKED = auto()
    NAME_TAKEN = auto()
    WRONG_VERSION = auto()
    REFUSED = auto()


@dataclass(frozen=True)
class Joined:
    me: Player
    world: World
    options: Mapping[str, str]  # as the server spells them, such as {"shotSpeed": "21"}


@dataclass(frozen=True)
class Spawned:
    """Our ship is alive on its base, after joining, a death or a round reset."""

    frame: int


@dataclass(frozen=True)
class Died:
    frame: int
    cause: Cause
    by: int | None  # the other player, in a shooting or a collision


@dataclass(frozen=True)
class EnemyDied:
    frame: int
    player: int
    cause: Cause
    by: int | None


@dataclass(frozen=True)
class Kill:
    """An enemy died of our shot. It follows the EnemyDied of that death."""

    frame: int
    victim: int


@dataclass(frozen=True)
class RoundReset:
    """A round is over. The survivors go back to their bases, which is no death."""

    frame: int


@dataclass(frozen=True)
class PlayerJoined:
    """Also sent for those who were there before us."""

    player: Player


@dataclass(frozen=True)
class PlayerLeft:
    player: Player


@dataclass(frozen=True)
class Ended:
    """We are out of the game, or never got in."""

    reason: Reason
    message: str
    rejoin: bool  # whether trying again makes sense


Event = (
    Joined
    | Frame
    | Spawned
    | Died
    | EnemyDied
    | Kill
    | RoundReset
    | PlayerJoined
    | PlayerLeft
    | Score
    | Notice
    | Ended
)
