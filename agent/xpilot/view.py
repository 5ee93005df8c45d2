"""What one player knows of the game on a server, kept up to date from its client's events.

The map and its physics are rebuilt from what a server tells any client: the blocks, and the list
of its options. A server may hide its gravity blocks, wormholes and friction blocks, and then they
are missing here too. What the arena lacks is left out, except that targets and treasures count as
walls.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import structlog

from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.codec.server_map import ServerMap
from agent.xpilot.codec.stream import Departure, PlayerScore, ServerPlayer
from agent.xpilot.session.events import ClientEvent, Death, DeathCause, Disconnected, Joined
from arena.game.scenes import wall_map_of
from arena.maps import blocks
from arena.maps.options import Gravity, MapRules, Physics
from arena.maps.reader import Map, parse_map
from arena.maps.world import World, build_world
from arena.maps.xpfile import write_map
from arena.senses.logbook import Logbook
from arena.units import EAST, FPS, NORTH, SOUTH, WEST
from protocol.plumbing.errors import InputError
from protocol.scenes import WallMap

_PHYSICS = [str(field.alias) for field in (Physics.model_fields | Gravity.model_fields).values()]
_RULES = [str(field.alias) for field in MapRules.model_fields.values()]
_AHEAD = {NORTH: (0, 1), EAST: (1, 0), SOUTH: (0, -1), WEST: (-1, 0)}
_SOLID_AS_WALLS = str.maketrans(dict.fromkeys(blocks.TARGETS + blocks.TREASURES, "x"))

_Settings = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SeenMap:
    text: str  # as an .xp file
    world: World
    wall_map: WallMap


def seen_map(server_map: ServerMap, options: Mapping[str, str], with_rules: bool = True) -> SeenMap:
    """Without rules, it has no teams either, and so is the same however bases are dealt."""
    names = [*_PHYSICS, *(_RULES if with_rules else ()), "blockFrictionVisible"]
    settings = tuple((name, options[name]) for name in names if name in options)
    return _seen_map(server_map if with_rules else server_map.without_teams(), settings)


@lru_cache(maxsize=16)  # each trial joins anew
def _seen_map(server_map: ServerMap, settings: _Settings) -> SeenMap:
    options = dict(settings) | {"itemProbMult": "0"}
    shows_friction = options.pop("blockFrictionVisible", "") == "yes"
    decoration = blocks.FRICTION if shows_friction and options.get("blockFriction") != "0" else " "
    rows = [row.translate(_SOLID_AS_WALLS).replace("b", decoration) for row in server_map.rows]
    try:
        game_map = parse_map(write_map(options, rows))
    except InputError as error:
        reason = f"{error}; pilots will feel its walls, and take its physics for those of box"
        structlog.get_logger().warning("server_physics_unknown", reason=reason)
        game_map, options = parse_map(write_map({}, rows), walls_only=True), {}
    if turned := _with_attractors(game_map, server_map):
        game_map, rows = turned, ["".join(row) for row in turned.grid[::-1]]
    world = build_world(game_map)
    return SeenMap(write_map(options, rows) if options else "", world, wall_map_of(world))


def _with_attractors(game_map: Map, server_map: ServerMap) -> Map | None:
    """A server sends the way that each base faces, but not the block that turned it."""
    grid, changed = game_map.grid.copy(), False
    for base, heading in zip(game_map.bases, server_map.base_headings, strict=True):
        dx, dy = _AHEAD[heading]
        ahead = (base.row + dy) % server_map.height, (base.column + dx) % server_map.width
        if base.heading != heading and grid[ahead] == " ":
            grid[ahead], changed = blocks.ATTRACTOR, True
    return replace(game_map, grid=grid) if changed else None


class GameView:
    """The totals outlast a rejoin. Unless the server has teams, everyone else is an enemy."""

    def __init__(self, map_with_rules: bool = True) -> None:
        self.frames = self.missed_frames = self.kills = self.deaths = 0
        self.fps = FPS
        self.map_with_rules = map_with_rules
        self.logbook = Logbook.new()  # a compiled pilot writes in it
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
                self.logbook.taken = self.logbook.written  # a record tells of one map
                self.me, self.options, self.fps = me, options, max(1, server_map.fps)
                self.map = seen_map(server_map, options, self.map_with_rules)
                hides = options.get("playersOnRadar") == "no"
                self._radar_shows_all = not hides and options.get("limitedVisibility") != "yes"
            case Disconnected():
                self._leave()
            case ServerPlayer():
                self.others[event.id] = event
                if not (self.me and _are_allies(self.me, event)):
                    self.enemies.add(event.id)
            case Departure(player):
                self.enemies.discard(player)
                for by_player in (self.others, self.deaths_of, self.kills_of, self.scores):
                    by_player.pop(player, None)
            case PlayerScore():
                self.scores[event.player] = event
            case Death():
                self._on_death(event)

    def is_me(self, player: int | None) -> bool:
        return self.me is not None and player == self.me.id

    def enemy_alive(self, frame: ServerFrame) -> bool:
        return bool(frame.radar) or not self.enemies.isdisjoint(frame.ships)

    def side_of(self, player: int) -> int:
        """0 for an ally. Enemy teams, and enemies with no team, are numbered from 1."""
        if player not in self.enemies:
            return 0
        teams = {enemy: self.others[enemy].team for enemy in sorted(self.enemies)}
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

    def _on_death(self, death: Death) -> None:
        victim = self.others.get(death.player)
        if self.is_me(death.player):
            victim = self.me
            self.deaths += death.cause is not DeathCause.SELF_DESTRUCT  # that is for a fresh ship
        else:
            self.deaths_of[death.player] += 1
        if death.cause is DeathCause.SHOT and victim:
            self.kills += self.is_me(death.by) and victim.id in self.enemies
            if death.by is not None and death.by in self.others:
                self.kills_of[death.by] += not _are_allies(self.others[death.by], victim)


def _are_allies(first: ServerPlayer, second: ServerPlayer) -> bool:
    return first.team is not None and first.team == second.team
