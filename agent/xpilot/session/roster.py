"""Who is in the game, and who died of what.

Deaths are read from the server's announcements. Only they cover every ship, tell a shot from a
collision and a death from a round reset, and survive the loss of frames. Chat cannot pass for
one, since the server ends each line of chat with its sender in square brackets.
"""

import re

from agent.xpilot.codec.stream import (
    Departure,
    HomeBase,
    PlayerScore,
    ScoreNotice,
    ServerMessage,
    ServerPlayer,
    StreamRecord,
)
from agent.xpilot.session.events import (
    ClientEvent,
    DeathCause,
    Died,
    Kill,
    OtherDied,
    PlayerJoined,
    PlayerLeft,
    RoundReset,
)

_ROUND_OVER = re.compile(r" < (.* ha(s|ve) won the game.*|We have a draw.*)! >")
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


def are_allies(first: ServerPlayer, second: ServerPlayer) -> bool:
    return first.team is not None and first.team == second.team


class Roster:
    def __init__(self, me: ServerPlayer) -> None:
        self.me = me
        self.players = {me.id: me}
        self.bases: dict[int, int] = {}  # player id to index into ServerMap.bases

    def handle(self, record: StreamRecord, frame: int) -> list[ClientEvent]:
        match record:
            case ServerPlayer() if record.id not in self.players:
                self.players[record.id] = record
                return [PlayerJoined(record)]
            case Departure(player) if player in self.players:
                self.bases.pop(player, None)
                return [PlayerLeft(self.players.pop(player))]
            case HomeBase(player, index):
                self.bases[player] = index
            case PlayerScore() | ScoreNotice():
                return [record]
            case ServerMessage(text) if _ROUND_OVER.fullmatch(text):
                return [record, RoundReset(frame)]
            case ServerMessage(text):
                return [record, *self._deaths(text, frame)]
        return []

    def is_ally(self, player: int) -> bool:
        return are_allies(self.me, self.players[player])

    def _deaths(self, text: str, frame: int) -> list[ClientEvent]:
        ids = {player.nick: player.id for player in self.players.values()}
        # Longest first, in case one nick starts with another.
        nicks = "|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
        for wording, cause in _DEATH_MESSAGES:
            pattern = wording.format(victim=f"(?P<victim>{nicks})", by=f"(?P<by>{nicks})")
            if (found := re.fullmatch(pattern, text)) and found["victim"] in ids:
                victim = ids[found["victim"]]
                by = ids[found["by"]] if "by" in found.re.groupindex else None
                events = self._death(frame, victim, cause, by)
                if wording == _BOTH_DIED and by is not None:
                    events += self._death(frame, by, cause, victim)
                return events
        return []

    def _death(
        self, frame: int, victim: int, cause: DeathCause, by: int | None
    ) -> list[ClientEvent]:
        if victim == self.me.id:
            return [Died(frame, cause, by)]
        if cause is DeathCause.SHOT and by == self.me.id and not self.is_ally(victim):
            return [OtherDied(frame, victim, cause, by), Kill(frame, victim)]
        return [OtherDied(frame, victim, cause, by)]
