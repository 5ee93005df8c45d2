"""A pilot in a ship on a real server: events go in, controls come out."""

import math
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import Frame, OwnShip
from agent.xpilot.pilot_state import Enemy, ServerPilotState, kernels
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
    Spawned,
)
from agent.xpilot.setups import ServerTrial
from agent.xpilot.terrain import Terrain, terrain_of
from arena.game.failures import pilot_failure
from arena.game.fitness import Measures
from arena.game.pilot_state import set_pilot
from arena.jit.vectors import Point
from arena.maps.reader import Physics
from arena.pilots.loading import Entrant
from arena.senses.flight_stats import FlightStats, flight_measures
from arena.units import FPS, MAX_SHOTS

_IDLE = PlayerInput()
_UNANSWERED = 256  # controls remembered until the server echoes them


class ServerPilot:
    """`watch` each batch of events, then send what `answer` returns and report it as `sent`.

    Everyone else on the server is an enemy, and the pilot is shown the nearest.
    """

    def __init__(self) -> None:
        self.frames = self.late_frames = self.kills = self.deaths = 0
        self.trial: ServerTrial | None = None
        self.terrain: Terrain | None = None  # None outside a game
        self.frame: Frame | None = None  # the newest
        self.fps = FPS
        self.others: dict[int, str] = {}  # nicks by id
        self.deaths_of: Counter[int] = Counter()
        self.alone_for = math.inf  # frames since an enemy was last alive
        self._radar_shows_all = True
        self._shot_speed = Physics().shot_speed
        self._kernels = kernels()
        self._ships: Any = ServerPilotState.array(1)
        self._shots: Any = Point.array(MAX_SHOTS)
        self._shot_pairs = structured_to_unstructured(self._shots)  # a view
        self._unanswered = self._life_begins = False
        self._echo = self._decided = 0  # frames
        self._in_flight: deque[tuple[int, int]] = deque(maxlen=_UNANSWERED)

    def set_trial(self, trial: ServerTrial | None, keep_flight_stats: bool = False) -> None:
        """Change the pilot. With none, the ship idles."""
        self.trial, self._life_begins = trial, True
        if trial:
            ship = self._ships[0]
            ship.state.keeps_flight_stats = keep_flight_stats
            ship.state.flight_stats = FlightStats.new()
            states = np.random.SeedSequence(trial.seed).generate_state(2, np.uint64)
            ship.state.pilot_rng.state, ship.state.link_rng.state = states
            self._apply_trial()

    def watch(self, events: Iterable[ClientEvent]) -> None:
        for event in events:
            if isinstance(event, Frame):
                self._on_frame(event)
            else:
                self._on_event(event)

    def answer(self) -> PlayerInput | None:
        """The controls for the newest frame, once. A pilot who is behind skips to it."""
        frame, terrain, trial = self.frame, self.terrain, self.trial
        if not (self._unanswered and frame and terrain):
            return None
        self._unanswered = False
        own = frame.own
        if not (trial and own and own.alive):
            return _IDLE
        if not (0 <= own.x < terrain.width and 0 <= own.y < terrain.height):
            return _IDLE  # the kernels trust a position to be on the map
        if self._life_begins:
            self._life_begins, self._echo = False, frame.number
            self._in_flight.clear()
            self._kernels.begin(self._ships, frame.number)
        while self._in_flight and self._in_flight[0][0] <= frame.key_echo:
            _, self._echo = self._in_flight.popleft()
        shots = frame.shots[:MAX_SHOTS]
        if terrain.wraps:
            shots = [terrain.nearest_image(x, y, own.x, own.y) for x, y in shots]
        if shots:
            self._shot_pairs[: len(shots)] = shots
        enemy = _nearest_enemy(frame, own, terrain)
        turn, thrust, fire, self._decided, failed = self._kernels.fly(
            self._ships, frame.number, self._echo, own, enemy, self._shots, len(shots)
        )
        if failed:
            raise pilot_failure(trial.setup.pilot, self._ships[0].state)
        return PlayerInput(turn, thrust, fire, trial.setup.conditions.power)

    def sent(self, key_sequence: int) -> None:
        self._in_flight.append((key_sequence, self._decided))

    @property
    def rule(self) -> str:
        """The one that the pilot follows now."""
        names = self.trial.setup.pilot.rules if self.trial else ()
        index = int(self._ships[0].state.rule)
        return names[index] if 0 <= index < len(names) else ""

    def flight_stats(self) -> Measures:
        return flight_measures(self._ships["state"]["flight_stats"].copy())

    def _on_frame(self, frame: Frame) -> None:
        gap = frame.number - self.frame.number if self.frame else 1
        self.frames += 1
        self.late_frames += gap - 1 + (self._unanswered and self.trial is not None)
        self.frame, self._unanswered = frame, True
        hidden = frame.own is None or not self._radar_shows_all
        if self.others and (frame.radar or frame.ships or hidden):
            self.alone_for = 0
        else:
            self.alone_for += gap

    def _on_event(self, event: ClientEvent) -> None:
        match event:
            case Joined(_, server_map, options):
                self._leave()
                self.terrain, self.fps = terrain_of(server_map), max(1, server_map.fps)
                self._shot_speed = float(options.get("shotSpeed", self._shot_speed))
                self._radar_shows_all = (
                    options.get("playersOnRadar") != "no"
                    and options.get("limitedVisibility") != "yes"
                )
                self._apply_trial()
            case Disconnected():
                self._leave()
            case Spawned():
                self._life_begins = True
            case PlayerJoined(player):
                self.others[player.id] = player.nick
            case PlayerLeft(player):
                self.others.pop(player.id, None)
                self.deaths_of.pop(player.id, None)
            case Kill():
                self.kills += 1
            case Died(_, cause) if (
                cause is not DeathCause.SELF_DESTRUCT
            ):  # that is for a fresh ship
                self.deaths += 1
            case OtherDied(_, victim):
                self.deaths_of[victim] += 1

    def _leave(self) -> None:
        self.terrain = self.frame = None
        self.others, self.deaths_of = {}, Counter()
        self.alone_for, self._unanswered = math.inf, False

    def _apply_trial(self) -> None:
        if self.trial and self.terrain:
            setup, values, _ = self.trial
            entrant, walls = Entrant(setup.pilot, values), self.terrain.walls
            self._storage = set_pilot(self._ships["state"], entrant, setup.conditions, walls, True)
            self._ships[0].state.senses.shot_speed = self._shot_speed


def _nearest_enemy(frame: Frame, own: OwnShip, terrain: Terrain) -> Enemy:
    if frame.ships:
        enemies = [Enemy(True, True, *ship[:3]) for ship in frame.ships.values()]
    elif frame.radar:
        enemies = [Enemy(True, False, int(x), int(y), 0) for x, y in frame.radar]
    else:
        return Enemy(False, False, own.x, own.y, 0)
    if terrain.wraps:
        images = [terrain.nearest_image(each.x, each.y, own.x, own.y) for each in enemies]
        enemies = [each._replace(x=x, y=y) for each, (x, y) in zip(enemies, images, strict=True)]
    if len(enemies) == 1:
        return enemies[0]
    return min(enemies, key=lambda enemy: math.hypot(enemy.x - own.x, enemy.y - own.y))
