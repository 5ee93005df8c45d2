"""What a client tells its caller: news of the game, and each way in which a connection ends.

`frame` is the newest frame when the news came: that of the event itself, unless datagrams were
lost. The events that a datagram brings come before its frame.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from agent.xpilot.codec import stream
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.codec.server_map import ServerMap


class DeathCause(StrEnum):
    WALL = auto()
    SHOT = auto()
    OWN_SHOT = auto()
    COLLISION = auto()
    SELF_DESTRUCT = auto()
    OTHER = auto()  # debris, mines, lasers, cannons and the like


class DisconnectReason(Enum):
    """Each with its message, in which `{}` stands for a detail."""

    LEFT = "left the game"
    KICKED = "kicked out by the server's operator"
    DROPPED = "the server dropped the connection: {!r}"
    SERVER_CLOSED = "the server has closed: {!r}"
    SILENCE = "no answer for {:g} s: is an Xpilot server running at that address?"
    GARBLED = "cannot read what the server sends ({}): is it a stock Xpilot 4.5.5?"
    FULL = "the server is full: it has no free base"
    NO_TEAM = (
        "the server plays in teams, and its only free bases belong to team {},"
        " which it keeps for robots: start it with +teamPlay or +reserveRobotTeam"
    )
    LOCKED = (
        "the server is locked, or has too many clients from this address"
        " (its option -maxClientsPerIP 0 lifts that limit)"
    )
    BUSY = (
        "the server admits two players at a time from one address,"
        " and others are ahead in its queue"
    )
    NAME_TAKEN = "the name {} is taken on the server: choose another"
    WRONG_VERSION = "the server speaks another version of the protocol: use Xpilot 4.5.5"
    REFUSED = "the server refused entry with status {}"

    def event(self, detail: object = "", *, rejoin: bool = True) -> "Disconnected":
        return Disconnected(self, self.value.format(detail), rejoin)


@dataclass(frozen=True)
class Joined:
    me: stream.ServerPlayer
    server_map: ServerMap
    options: Mapping[str, str]  # as the server spells them, such as {"shotSpeed": "21"}


@dataclass(frozen=True)
class Spawned:
    """Our ship is alive on its base, after joining, a death or a round reset."""

    frame: int


@dataclass(frozen=True)
class Death:
    """Of any ship. Going back to its base at the end of a round is no death."""

    frame: int
    player: int
    cause: DeathCause
    by: int | None  # the other player, in a shooting or a collision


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
    | Death
    | stream.ServerPlayer  # another has joined, or was there before us
    | stream.Departure
    | stream.PlayerScore
    | stream.ScoreNotice
    | stream.ServerMessage
    | Disconnected
)

_BOTH_DIED = r"{victim} and {by} crashed\."
_DEATH_MESSAGES = (
    (_BOTH_DIED, DeathCause.COLLISION),
    (r"{by} ran over {victim}\.", DeathCause.COLLISION),
    (r"{victim} was killed by a (\w+ )*shot from {by}\.", DeathCause.SHOT),
    (r"{victim} was killed by a (\w+ )*shot from .*\. +How strange!", DeathCause.OWN_SHOT),
    (
        r"{victim} (crashed|smashed|smacked|was trashed)( head first)? against a wall.*\.",
        DeathCause.WALL,
    ),
    (r"{victim} has committed suicide\.", DeathCause.SELF_DESTRUCT),
    (
        r"{victim} (was killed by|was hit by|succumbed to|got roasted|smashed|slammed"
        r"|left the known universe).*(\.|How strange!)",
        DeathCause.OTHER,
    ),
)


class Roster:
    """Who is in the game, and who died of what.

    Deaths are read from the server's announcements. Only they cover every ship, tell a shot from a
    collision and a death from a round reset, and survive the loss of frames. Chat cannot pass for
    one, since the server ends each line of chat with its sender in square brackets.
    """

    def __init__(self, me: stream.ServerPlayer) -> None:
        self.me = me
        self.players = {me.id: me}

    def handle(self, record: stream.StreamRecord, frame: int) -> list[ClientEvent]:
        match record:
            case stream.ServerPlayer() if record.id not in self.players:
                self.players[record.id] = record
                return [record]
            case stream.Departure(player) if player in self.players:
                del self.players[player]
                return [record]
            case stream.PlayerScore() | stream.ScoreNotice():
                return [record]
            case stream.ServerMessage(text):
                return [record, *self._deaths(text, frame)]
        return []

    def _deaths(self, text: str, frame: int) -> list[Death]:
        ids = {player.nick: player.id for player in self.players.values()}
        # Longest first, in case one nick starts with another.
        nicks = "|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
        for wording, cause in _DEATH_MESSAGES:
            pattern = wording.format(victim=f"(?P<victim>{nicks})", by=f"(?P<by>{nicks})")
            if (found := re.fullmatch(pattern, text)) and found["victim"] in ids:
                victim = ids[found["victim"]]
                by = ids[found["by"]] if "by" in found.re.groupindex else None
                deaths = [Death(frame, victim, cause, by)]
                if wording == _BOTH_DIED and by is not None:
                    deaths.append(Death(frame, by, cause, victim))
                return deaths
        return []
