"""What all arenas on real servers share, whoever runs the servers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import structlog

from agent.arenas import Ended, Totals, Trial
from agent.schedule import Schedule
from agent.xpilot.attempt import Attempt
from agent.xpilot.connection import Connection
from agent.xpilot.events import Event
from agent.xpilot.flyer import Flyer
from agent.xpilot.missions import Mission, Sortie
from arena.genes import Bits, Values
from arena.units import DEGREES_PER_HEADING, FPS
from protocol import frames
from protocol.frames import Scene, ShipView, ShotView
from protocol.messages import TrialKey

log = structlog.get_logger()


class Game(ABC):
    """Our ship on one server."""

    def __init__(self, nick: str) -> None:
        self.nick = nick
        self.flyer = Flyer()
        self.attempt: Attempt | None = None

    @property
    @abstractmethod
    def ready(self) -> bool:
        """Whether a trial could be played here now."""

    @abstractmethod
    def begin(self, sortie: Sortie) -> None:
        """Ask for a fresh ship, and set `attempt`."""

    @abstractmethod
    def close(self) -> None: ...

    def cruise(self, sortie: Sortie | None) -> None:
        """Fly on with another pilot, unscored."""
        self.attempt = None
        self.flyer.seat(sortie)


def react(
    flyer: Flyer, connection: Connection, events: list[Event], attempt: Attempt | None = None
) -> None:
    flyer.watch(events)
    if attempt and not attempt.over:
        attempt.hear(events)
    if controls := flyer.answer():
        connection.send(controls)
        flyer.sent(connection.client.key_sequence)


G = TypeVar("G", bound=Game)


class RealArenas(Generic[G]):
    """A subclass's `poll` plays the games, and returns `collect()`."""

    def __init__(self, schedule: Schedule[Mission], games: Sequence[G]) -> None:
        self.totals = Totals()
        self.games = games
        self._schedule = schedule
        self._trials: dict[G, TrialKey] = {}
        self._champion: tuple[Mission, Values] | None = None
        self._chance = np.random.default_rng()

    @property
    def free(self) -> int:
        return len(self._free_games())

    def start(self, trial: Trial) -> None:
        game, mission = self._free_games()[0], self._schedule.at(trial.key.round)
        self._trials[game] = trial.key
        game.begin(Sortie(mission, mission.pilot.genome.decode(trial.chromosome), trial.seed))

    def cancel(self, key: TrialKey) -> None:
        self._release(next(game for game, held in self._trials.items() if held == key))

    def fly(self, champion: Bits, round_: int) -> None:
        mission = self._schedule.at(round_)
        self.fly_values(mission, mission.pilot.genome.decode(champion))

    def fly_values(self, mission: Mission, values: Values) -> None:
        self._champion = mission, values
        for game in self.games:
            if game not in self._trials:
                self._release(game)

    def collect(self) -> list[Ended]:
        flyers = [game.flyer for game in self.games]
        self.totals.frames = sum(flyer.frames for flyer in flyers) / len(flyers)
        self.totals.game_seconds = self.totals.frames / FPS
        self.totals.kills = sum(flyer.kills for flyer in flyers)
        self.totals.deaths = sum(flyer.deaths for flyer in flyers)
        ended = []
        for game, key in list(self._trials.items()):
            if game.attempt and game.attempt.over:
                ended.append(_ending(key, game.attempt))
                self._release(game)
        return ended

    def scene(self, arena: int) -> Scene | None:
        game = self.games[arena]
        flyer, frame, key = game.flyer, game.flyer.frame, self._trials.get(game)
        if not (flyer.terrain and frame and frame.own):
            return None
        ours = ShipView(
            name=flyer.sortie.mission.pilot.name if flyer.sortie else game.nick,
            alive=frame.own.alive,
            x=frame.own.x,
            y=frame.own.y,
            heading=frame.own.heading * DEGREES_PER_HEADING,
            thrust=frame.own.thrusting,
            kills=flyer.kills,
            deaths=flyer.deaths,
            rule=flyer.rule,
        )
        theirs = [
            ShipView(
                name="".join(filter(str.isprintable, flyer.others.get(player, ""))),
                alive=True,
                x=ship.x,
                y=ship.y,
                heading=ship.heading * DEGREES_PER_HEADING,
                thrust=False,  # a client is not told
                deaths=flyer.deaths_of[player],
            )
            for player, ship in frame.ships.items()
        ]
        return Scene(
            chart=flyer.terrain.chart,
            frame=frame.number,
            ships=(ours, *theirs)[: frames.MAX_SHIPS],
            shots=tuple(ShotView(x=x, y=y) for x, y in frame.shots[: frames.MAX_SHOTS]),
            frames_left=game.attempt.frames_left if game.attempt else None,
            trial=key.trial if key else None,
        )

    def close(self) -> None:
        for game in self.games:
            game.close()

    def _free_games(self) -> list[G]:
        return [game for game in self.games if game not in self._trials and game.ready]

    def _release(self, game: G) -> None:
        self._trials.pop(game, None)
        seed = int(self._chance.integers(2**63))
        game.cruise(Sortie(*self._champion, seed) if self._champion else None)


def _ending(key: TrialKey, attempt: Attempt) -> Ended:
    if attempt.measures is None:
        log.warning("trial_broken_off", round=key.round, trial=key.trial, reason=attempt.fault)
        return Ended(key, None)
    measures = {name: float(column[0]) for name, column in attempt.measures.items()}
    return Ended(key, {name: value for name, value in measures.items() if math.isfinite(value)})
