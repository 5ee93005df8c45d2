"""What one player knows of the game on a server, kept up to date from its client's events."""

import math
from collections import Counter
from collections.abc import Mapping

from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.codec.stream import PlayerScore, ServerPlayer
from agent.xpilot.seen_maps import SeenMap, seen_map
from agent.xpilot.session.events import (
    ClientEvent,
    DeathCause,
    Died,
    Disconnected,
    Joined,
    Kill,
    OtherDied,
    PlayerJoined,
    PlayerLeft,
)
from agent.xpilot.session.roster import are_allies
from arena.units import FPS


class GameView:
    """The totals outlast a rejoin. Unless the server has teams, everyone else is an enemy."""

    def __init__(self, map_with_rules: bool = True) -> None:
        self.frames = self.missed_frames = self.kills = self.deaths = 0
        self.fps = FPS
        self.map_with_rules = map_with_rules
        self._leave()

    def _leave(self) -> None:
        self.me: ServerPlayer | None = None  # these three are None outside a game
        self.map: SeenMap | None = None
        self.frame: ServerFrame | None = None  # the newest
        self.options: Mapping[str, str] = {}
        self.others: dict[int, ServerPlayer] = {}  # by id, as are the next four
        self.enemies: set[int] = set()
        self.scores: dict[int, PlayerScore] = {}  # ours too
        self.kills_of: Counter[int] = Counter()
        self.deaths_of: Counter[int] = Counter()
        self.alone_for = math.inf  # frames since an enemy was last alive
        self._radar_shows_all = True

    def handle(self, event: ClientEvent) -> None:
        match event:
            case ServerFrame():
                self._on_frame(event)
            case Joined(me, server_map, options):
                self._leave()
                self.me, self.options, self.fps = me, options, max(1, server_map.fps)
                self.map = seen_map(server_map, options, self.map_with_rules)
                self._radar_shows_all = (
                    options.get("playersOnRadar") != "no"
                    and options.get("limitedVisibility") != "yes"
                )
            case Disconnected():
                self._leave()
            case PlayerJoined(player):
                self.others[player.id] = player
                if not (self.me and are_allies(self.me, player)):
                    self.enemies.add(player.id)
            case PlayerLeft(player):
                self.enemies.discard(player.id)
                for by_player in (self.others, self.deaths_of, self.kills_of, self.scores):
                    by_player.pop(player.id, None)
            case PlayerScore():
                self.scores[event.player] = event
            case Kill():
                self.kills += 1
            case Died(_, cause, by) if cause is not DeathCause.SELF_DESTRUCT:  # for a fresh ship
                self.deaths += 1
                self._credit(cause, by, self.me)
            case OtherDied(_, victim, cause, by):
                self.deaths_of[victim] += 1
                self._credit(cause, by, self.others.get(victim))

    def enemy_alive(self, frame: ServerFrame) -> bool:
        return bool(frame.radar) or not self.enemies.isdisjoint(frame.ships)

    def side_of(self, player: int) -> int:
        """0 for an ally. Enemy teams, and enemies with no team, are numbered from 1."""
        if player not in self.enemies:
            return 0
        teams = {it: self.others[it].team for it in sorted(self.enemies)}
        if teams[player] is None:
            return 1 + [*teams].index(player)
        return 1 + [*dict.fromkeys(teams.values())].index(teams[player])

    def _on_frame(self, frame: ServerFrame) -> None:
        gap = frame.number - self.frame.number if self.frame else 1
        self.frames += 1
        self.missed_frames += gap - 1
        self.frame = frame
        hidden = frame.own is None or not self._radar_shows_all
        if self.enemies and (hidden or self.enemy_alive(frame)):
            self.alone_for = 0
        else:
            self.alone_for += gap

    def _credit(self, cause: DeathCause, by: int | None, victim: ServerPlayer | None) -> None:
        if cause is DeathCause.SHOT and victim and by is not None and by in self.others:
            self.kills_of[by] += not are_allies(self.others[by], victim)
