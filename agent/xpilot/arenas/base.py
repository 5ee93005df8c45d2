"""What all arenas on real servers share, whoever runs the servers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import structlog

from agent.arenas.base import Arenas, Ended, Schedule, Trial, one_row
from agent.xpilot.attempt import ServerPilot, TrialAttempt
from agent.xpilot.codec.frames import VisibleShip
from agent.xpilot.kernels import ServerTrial
from agent.xpilot.session.connection import ServerConnection
from agent.xpilot.session.events import ClientEvent
from agent.xpilot.view import GameView
from arena.game.fitness import Measures
from arena.game.scenes import label
from arena.game.setups import Game, team_means
from arena.senses.logbook import take_entries
from arena.units import DEGREES_PER_HEADING, FPS
from protocol import scenes
from protocol.genes import Values
from protocol.messages import TrialKey
from protocol.scenes import Scene, ShipView, ShotView

log = structlog.get_logger()


class ServerGame(ABC):
    """Our ship on one server, or our team. `pilot` flies its first ship."""

    def __init__(self, nick: str) -> None:
        self.nick = nick
        self.pilot = ServerPilot()
        self.attempts: list[TrialAttempt] = []  # one for each of our ships, during a trial

    @property
    def ready(self) -> bool:
        """Whether a trial could be played here now."""
        return True

    @abstractmethod
    def begin(self, trial: ServerTrial) -> None:
        """Ask for fresh ships, and see to `attempts`."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def fly_unscored(self, trial: ServerTrial | None) -> None:
        """Fly on with another pilot, unscored."""

    @property
    def fault(self) -> str:
        """Why the trial broke off, if it did."""
        return next((attempt.fault for attempt in self.attempts if attempt.fault), "")

    @property
    def trial_is_over(self) -> bool:
        over = [attempt.over for attempt in self.attempts]
        return any(over) and (all(over) or bool(self.fault))

    def measures(self) -> Measures | None:
        """The mean of our ships in a trial that is over, or None if it broke off."""
        ships = [attempt.measures for attempt in self.attempts if attempt.measures]
        if self.fault:
            return None
        return team_means({name: np.stack([ship[name] for ship in ships], 1) for name in ships[0]})


def react(
    pilot: ServerPilot,
    connection: ServerConnection,
    events: list[ClientEvent],
    attempt: TrialAttempt | None = None,
) -> None:
    pilot.watch(events)
    if attempt and not attempt.over:
        attempt.handle(events)
    if inputs := pilot.answer():
        for player_input in inputs:
            connection.send(player_input)
        pilot.sent(connection.client.key_sequence)


G = TypeVar("G", bound=ServerGame)


class ServerArenas(Arenas, Generic[G]):
    """A subclass's `poll` plays the games, and returns `collect()`."""

    def __init__(self, schedule: Schedule[Game], games: Sequence[G]) -> None:
        super().__init__(schedule.at(0).pilot.genes)
        self.games = games
        self._schedule = schedule
        self._trials: dict[G, TrialKey] = {}
        self._champion: tuple[Game, Values] | None = None

    @property
    def free(self) -> int:
        return len(self._free_games())

    def start(self, trial: Trial) -> None:
        game, setup = self._free_games()[0], self._schedule.at(trial.stage)
        self._trials[game] = trial.key
        game.begin(ServerTrial(setup, trial.values, trial.seed))

    def cancel(self, key: TrialKey) -> None:
        self._release(next(game for game, held in self._trials.items() if held == key))

    def fly(self, champion: Values | None, stage: int) -> None:
        self._champion = None if champion is None else (self._schedule.at(stage), champion)
        for game in self.games:
            if game not in self._trials:
                self._release(game)

    def collect(self) -> list[Ended]:
        views = [game.pilot.view for game in self.games]
        self.totals.frames = sum(view.frames for view in views) / len(views)
        self.totals.game_seconds = self.totals.frames / FPS
        self.totals.kills = sum(view.kills for view in views)
        self.totals.deaths = sum(view.deaths for view in views)
        ended = []
        for game, key in list(self._trials.items()):
            if game.trial_is_over:
                if (columns := game.measures()) is None:
                    log.warning("trial_broken_off", **vars(key), reason=game.fault)
                ended.append(Ended(key, one_row(columns) if columns else None))
                self._release(game)
        return ended

    def observe(self) -> tuple[bytes, str]:
        view = self.games[0].pilot.view
        return take_entries(view.logbook), view.map.text if view.map else ""

    def scene(self, arena: int) -> Scene | None:
        game = self.games[arena]
        pilot, view, key = game.pilot, game.pilot.view, self._trials.get(game)
        if not (view.map and (frame := view.frame) and frame.own):
            return None
        ours = ShipView(
            name=label(pilot.trial.setup.pilot.name if pilot.trial else game.nick),
            team=0,
            alive=frame.own.alive,
            x=frame.own.x,
            y=frame.own.y,
            heading=frame.own.heading * DEGREES_PER_HEADING,
            thrust=frame.own.thrusting,
            shielded=frame.shielded,
            kills=view.kills,
            deaths=view.deaths,
            rule=label(pilot.controller.rule) if pilot.controller else "",
        )
        known = sorted(frame.ships.keys() & view.others)
        theirs = [_other_ship(view, player, frame.ships[player]) for player in known]
        return Scene(
            wall_map=view.map.wall_map,
            frame=frame.number,
            ships=(ours, *theirs)[: scenes.MAX_SHIPS],
            shots=tuple(ShotView(x=x, y=y) for x, y in frame.shots[: scenes.MAX_SHOTS]),
            frames_left=max((attempt.frames_left for attempt in game.attempts), default=None),
            trial=key.trial if key else None,
        )

    def close(self) -> None:
        for game in self.games:
            game.close()

    def _free_games(self) -> list[G]:
        return [game for game in self.games if game not in self._trials and game.ready]

    def _release(self, game: G) -> None:
        self._trials.pop(game, None)
        seed = int(self.rng.integers(2**63))
        game.fly_unscored(ServerTrial(*self._champion, seed) if self._champion else None)


def _other_ship(view: GameView, player: int, ship: VisibleShip) -> ShipView:
    return ShipView(
        name=label(view.others[player].nick),
        team=view.side_of(player),
        alive=True,
        x=ship.x,
        y=ship.y,
        heading=ship.heading * DEGREES_PER_HEADING,
        thrust=False,  # a client is not told
        shielded=ship.shielded,
        kills=view.kills_of[player],
        deaths=view.deaths_of[player],
    )
