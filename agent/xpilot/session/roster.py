"""Who is in the game, and who died of what.

Deaths are read from the server's announcements. Only they cover every ship, tell a shot from a
collision and a death from a round reset, and survive the loss of frames. Chat cannot pass for
one, since the server ends each line of chat with its sender in square brackets.
"""

import re

from agent.xpilot.codec import stream
from agent.xpilot.session.events import ClientEvent, Death, DeathCause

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
