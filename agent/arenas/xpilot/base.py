"""What all arenas on real servers share, whoever runs the servers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import structlog

from agent.arenas.base import Ended, Totals, Trial
from agent.arenas.schedule import Schedule
from agent.xpilot.attempt import TrialAttempt
from agent.xpilot.pilot import ServerPilot
from agent.xpilot.session.connection import ServerConnection
from agent.xpilot.session.events import ClientEvent
from agent.xpilot.setups import ServerSetup, ServerTrial
from arena.units import DEGREES_PER_HEADING, FPS
from protocol import scenes
from protocol.common.genes import Values
from protocol.messages import TrialKey
from protocol.scenes import Scene, ShipView, ShotView

log = structlog.get_logger()


class ServerGame(ABC):
    """Our ship on one server."""

    def __init__(self, nick: str) -> None:
        self.nick = nick
        self.pilot = ServerPilot()
        self.attempt: TrialAttempt | None = None

    @property
    @abstractmethod
    def ready(self) -> bool:
        """Whether a trial could be played here now."""

    @abstractmethod
    def begin(self, trial: ServerTrial) -> None:
        """Ask for a fresh ship, and set `attempt`."""

    @abstractmethod
    def close(self) -> None: ...

    def fly_unscored(self, trial: ServerTrial | None) -> None:
        """Fly on with another pilot, unscored."""
        self.attempt = None
        self.pilot.set_trial(trial)


def react(
    pilot: ServerPilot,
    connection: ServerConnection,
    events: list[ClientEvent],
    attempt: TrialAttempt | None = None,
) -> None:
    pilot.watch(events)
    if attempt and not attempt.over:
        attempt.handle(events)
    if controls := pilot.answer():
        connection.send(controls)
        pilot.sent(connection.client.key_sequence)


G = TypeVar("G", bound=ServerGame)


class ServerArenas(Generic[G]):
    """A subclass's `poll` plays the games, and returns `collect()`."""

    def __init__(self, schedule: Schedule[ServerSetup], games: Sequence[G]) -> None:
        self.totals = Totals()
        self.genes = schedule.at(0).pilot.genes
        self.games = games
        self._schedule = schedule
        self._trials: dict[G, TrialKey] = {}
        self._champion: tuple[ServerSetup, Values] | None = None
        self._rng = np.random.default_rng()

    @property
    def free(self) -> int:
        return len(self._free_games())

    def start(self, trial: Trial) -> None:
        game, setup = self._free_games()[0], self._schedule.at(trial.key.round)
        self._trials[game] = trial.key
        game.begin(ServerTrial(setup, trial.values, trial.seed))

    def cancel(self, key: TrialKey) -> None:
        self._release(next(game for game, held in self._trials.items() if held == key))

    def fly(self, champion: Values, round_: int) -> None:
        setup = self._schedule.at(round_)
        self.fly_values(setup, champion)

    def fly_values(self, setup: ServerSetup, values: Values) -> None:
        self._champion = setup, values
        for game in self.games:
            if game not in self._trials:
                self._release(game)

    def collect(self) -> list[Ended]:
        pilots = [game.pilot for game in self.games]
        self.totals.frames = sum(pilot.frames for pilot in pilots) / len(pilots)
        self.totals.game_seconds = self.totals.frames / FPS
        self.totals.kills = sum(pilot.kills for pilot in pilots)
        self.totals.deaths = sum(pilot.deaths for pilot in pilots)
        ended = []
        for game, key in list(self._trials.items()):
            if game.attempt and game.attempt.over:
                ended.append(_result(key, game.attempt))
                self._release(game)
        return ended

    def scene(self, arena: int) -> Scene | None:
        game = self.games[arena]
        pilot, frame, key = (
            game.pilot,
            game.pilot.frame,
            self._trials.get(game),
        )
        if not (pilot.terrain and frame and frame.own):
            return None
        ours = ShipView(
            name=pilot.trial.setup.pilot.name if pilot.trial else game.nick,
            alive=frame.own.alive,
            x=frame.own.x,
            y=frame.own.y,
            heading=frame.own.heading * DEGREES_PER_HEADING,
            thrust=frame.own.thrusting,
            kills=pilot.kills,
            deaths=pilot.deaths,
            rule=pilot.rule,
        )
        theirs = [
            ShipView(
                name="".join(filter(str.isprintable, pilot.others.get(player, ""))),
                alive=True,
                x=ship.x,
                y=ship.y,
                heading=ship.heading * DEGREES_PER_HEADING,
                thrust=False,  # a client is not told
                deaths=pilot.deaths_of[player],
            )
            for player, ship in frame.ships.items()
        ]
        return Scene(
            wall_map=pilot.terrain.wall_map,
            frame=frame.number,
            ships=(ours, *theirs)[: scenes.MAX_SHIPS],
            shots=tuple(ShotView(x=x, y=y) for x, y in frame.shots[: scenes.MAX_SHOTS]),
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
        seed = int(self._rng.integers(2**63))
        game.fly_unscored(ServerTrial(*self._champion, seed) if self._champion else None)


def _result(key: TrialKey, attempt: TrialAttempt) -> Ended:
    if attempt.measures is None:
        log.warning("trial_broken_off", round=key.round, trial=key.trial, reason=attempt.fault)
        return Ended(key, None)
    measures = {name: float(column[0]) for name, column in attempt.measures.items()}
    return Ended(key, {name: value for name, value in measures.items() if math.isfinite(value)})
