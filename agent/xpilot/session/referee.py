"""Who is in the game, and who died of what.

Deaths are read from the server's announcements. Only they cover every ship, tell a shot from a
collision and a death from a round reset, and survive the loss of frames. Chat cannot pass for
one, since the server ends each line of chat with its sender in square brackets.
"""

import re

from agent.xpilot.codec.stream import Base, Left, Message, Notice, Player, Record, Score
from agent.xpilot.session.events import (
    Cause,
    Died,
    EnemyDied,
    Event,
    Kill,
    PlayerJoined,
    PlayerLeft,
    RoundReset,
)

_ROUND_OVER = re.compile(r" < (.* ha(s|ve) won the game.*|We have a draw.*)! >")
_BOTH_DIED = r"{victim} and {by} crashed\."
_OBITUARIES = (
    (_BOTH_DIED, Cause.COLLISION),
    (r"{by} ran over {victim}\.", Cause.COLLISION),
    (r"{victim} was killed by a (\w+ )*shot from {by}\.", Cause.SHOT),
    (r"{victim} was killed by a (\w+ )*shot from .*\. +How strange!", Cause.OWN_SHOT),
    (
        r"{victim} (crashed|smashed|smacked|was trashed)( head first)? against a wall.*\.",
        Cause.WALL,
    ),
    (r"{victim} has committed suicide\.", Cause.SELF_DESTRUCT),
    (
        r"{victim} (was killed by|was hit by|succumbed to|got roasted|smashed|slammed"
        r"|left the known universe).*(\.|How strange!)",
        Cause.OTHER,
    ),
)


class Referee:
    def __init__(self, me: Player) -> None:
        self.me = me
        self.players = {me.id: me}
        self.bases: dict[int, int] = {}  # player id to index into World.bases

    def hear(self, record: Record, frame: int) -> list[Event]:
        match record:
            case Player() if record.id not in self.players:
                self.players[record.id] = record
                return [PlayerJoined(record)]
            case Left(player) if player in self.players:
                self.bases.pop(player, None)
                return [PlayerLeft(self.players.pop(player))]
            case Base(player, index):
                self.bases[player] = index
            case Score() | Notice():
                return [record]
            case Message(text) if _ROUND_OVER.fullmatch(text):
                return [RoundReset(frame)]
            case Message(text):
                return self._deaths(text, frame)
        return []

    def _deaths(self, text: str, frame: int) -> list[Event]:
        ids = {player.nick: player.id for player in self.players.values()}
        # Longest first, in case one nick starts with another.
        nicks = "|".join(map(re.escape, sorted(ids, key=len, reverse=True)))
        for wording, cause in _OBITUARIES:
            pattern = wording.format(victim=f"(?P<victim>{nicks})", by=f"(?P<by>{nicks})")
            if (found := re.fullmatch(pattern, text)) and found["victim"] in ids:
                victim = ids[found["victim"]]
                by = ids[found["by"]] if "by" in found.re.groupindex else None
                events = self._death(frame, victim, cause, by)
                if wording == _BOTH_DIED and by is not None:
                    events += self._death(frame, by, cause, victim)
                return events
        return []

    def _death(self, frame: int, victim: int, cause: Cause, by: int | None) -> list[Event]:
        if victim == self.me.id:
            return [Died(frame, cause, by)]
        if cause is Cause.SHOT and by == self.me.id:
            return [EnemyDied(frame, victim, cause, by), Kill(frame, victim)]
        return [EnemyDied(frame, victim, cause, by)]
