"""What a client tells its caller.

`frame` is the newest frame when the news came: that of the event itself, unless datagrams were
lost. The events that a datagram brings come before its frame.

Each way in which a connection ends: its message, and whether to come back.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from agent.xpilot.codec.contact import ReplyStatus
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


LEFT = Disconnected(DisconnectReason.LEFT, "left the game", rejoin=False)
FULL = Disconnected(DisconnectReason.FULL, "the server is full: it has no free base", rejoin=True)
BUSY = Disconnected(
    DisconnectReason.BUSY,
    "the server admits two players at a time from one address, and others are ahead in its queue",
    rejoin=True,
)


def name_taken(nick: str, returning: bool) -> Disconnected:
    """On a return it is most likely our own lost ship, which the server drops in 30 s."""
    message = f"the name {nick} is taken on the server: choose another"
    return Disconnected(DisconnectReason.NAME_TAKEN, message, rejoin=returning)


def no_team(server_map: ServerMap, options: Mapping[str, str]) -> Disconnected:
    """The server has a free base, or it would have kept us queueing, but only for its robots."""
    robot_team = options.get("robotTeam", "0")
    message = (
        f"the server plays in teams, and its only free bases belong to team {robot_team},"
        " which it keeps for robots: start it with +teamPlay or +reserveRobotTeam"
    )
    may_change = any(str(team) != robot_team for team in server_map.base_teams)
    return Disconnected(DisconnectReason.NO_TEAM, message, rejoin=may_change)


def silence(seconds: float) -> Disconnected:
    message = f"no answer for {seconds:g} s: is an Xpilot server running at that address?"
    return Disconnected(DisconnectReason.SILENCE, message, rejoin=True)


def garbled(detail: str) -> Disconnected:
    message = f"cannot read what the server sends ({detail}): is it a stock Xpilot 4.5.5?"
    return Disconnected(DisconnectReason.GARBLED, message, rejoin=True)


def refusal(status: int) -> Disconnected:
    match status:
        case ReplyStatus.GAME_FULL | ReplyStatus.TEAM_FULL:
            return FULL
        case ReplyStatus.LOCKED:
            message = (
                "the server is locked, or has too many clients from this address"
                " (its option -maxClientsPerIP 0 lifts that limit)"
            )
            return Disconnected(DisconnectReason.LOCKED, message, rejoin=True)
        case ReplyStatus.BAD_VERSION:
            message = "the server speaks another version of the protocol: use Xpilot 4.5.5"
            return Disconnected(DisconnectReason.WRONG_VERSION, message, rejoin=False)
    return Disconnected(
        DisconnectReason.REFUSED, f"the server refused entry with status {status}", rejoin=False
    )


def quit_packet(reason: str, nick: str, returning: bool) -> Disconnected:
    if reason == "client quit":
        return LEFT
    if reason == "kicked out":
        return Disconnected(
            DisconnectReason.KICKED, "kicked out by the server's operator", rejoin=False
        )
    if reason.startswith(("server exiting", "shutting down")):
        return Disconnected(
            DisconnectReason.SERVER_CLOSED, f"the server has closed: {reason!r}", rejoin=True
        )
    if reason == "Name already in use":
        return name_taken(nick, returning)
    if reason == "Not enough bases for players":
        return FULL
    return Disconnected(
        DisconnectReason.DROPPED, f"the server dropped the connection: {reason!r}", rejoin=True
    )
