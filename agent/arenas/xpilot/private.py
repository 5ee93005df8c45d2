"""Arenas on servers that palpilot starts, and steps at any pace."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from agent.arenas.base import Ended
from agent.arenas.clock import FrameClock
from agent.arenas.schedule import Schedule
from agent.arenas.xpilot.base import ServerArenas, ServerGame, react
from agent.xpilot.attempt import TrialAttempt
from agent.xpilot.lockstep import Lockstep
from agent.xpilot.pilot import ServerPilot
from agent.xpilot.server import PrivateServer, ServerError
from agent.xpilot.session.events import ClientEvent
from agent.xpilot.setups import ServerSetup, ServerTrial, compile_pilots
from arena.game.conditions import Conditions
from arena.game.fitness import Measures
from arena.maps.reader import map_path
from arena.units import FPS
from protocol.common.genes import Values

NICKS = ("Pal", "Opponent")
FRAMES_PER_POLL = 1000  # over all arenas, so that a fast clock leaves time for messages
SLOWEST_RATE = 1000  # frames a second, over all arenas, that a busy core should still manage
MAX_ATTEMPTS = 5

_OPPONENTS_CONDITIONS = Conditions(senses="client")


class PrivateGame(ServerGame):
    """A duel with a second client or with the server's robot."""

    ready = True

    def __init__(self, setup: ServerSetup) -> None:
        super().__init__(NICKS[0])
        _compile(setup)
        self.due: ServerTrial | None = None  # a trial that waits for `spawn`
        self._setup = setup
        self._opponent = ServerPilot()
        self._open(setup)

    def begin(self, trial: ServerTrial) -> None:
        self.due, self.attempt = trial, TrialAttempt(self.pilot, trial)

    def fly_unscored(self, trial: ServerTrial | None) -> None:
        super().fly_unscored(trial)
        under_way = trial and trial.setup is self._setup and self.pilot.terrain
        self.due = None if under_way else trial

    def spawn(self) -> None:
        """Start the game that is due. This takes some milliseconds."""
        if not (trial := self.due):
            return
        self.due, setup = None, trial.setup
        if _server_for(setup) != _server_for(self._setup):
            self.close()
            self._open(setup)
        self._setup = setup
        if setup.opponent:
            pilot, values = setup.opponent
            theirs = replace(setup, pilot=pilot, conditions=_OPPONENTS_CONDITIONS)
            self._opponent.set_trial(ServerTrial(theirs, values, trial.seed + 1))
        self._react(self._lockstep.spawn())

    def step(self) -> None:
        self._react(self._lockstep.advance())

    def play(self, trial: ServerTrial, keep_flight_stats: bool) -> Measures:
        """A whole trial, as fast as it goes."""
        for _ in range(MAX_ATTEMPTS):
            attempt = TrialAttempt(self.pilot, trial, keep_flight_stats)
            self.due, self.attempt = trial, attempt
            self.spawn()
            with self.server.on_our_core():
                while not attempt.over:
                    self.step()
            if attempt.measures:
                return attempt.measures
        raise ServerError(f"a trial broke off {MAX_ATTEMPTS} times: {attempt.fault}")

    def close(self) -> None:
        self._cleanup.close()

    def _open(self, setup: ServerSetup) -> None:
        name, robot = _server_for(setup)
        with ExitStack() as cleanup:
            self.server = cleanup.enter_context(
                PrivateServer(map_path(name), robot=robot, stepped=True)
            )
            self._lockstep = cleanup.enter_context(Lockstep(self.server, NICKS[: 2 - robot]))
            self._cleanup = cleanup.pop_all()

    def _react(self, news: list[list[ClientEvent]]) -> None:
        connections = self._lockstep.connections
        react(self.pilot, connections[0], news[0], self.attempt)
        if len(connections) > 1:
            react(self._opponent, connections[1], news[1])


def _compile(setup: ServerSetup) -> None:
    compile_pilots(setup.pilot, *([setup.opponent.pilot] if setup.opponent else []))


def _server_for(setup: ServerSetup) -> tuple[str, bool]:
    """The map, and whether with a robot."""
    return setup.conditions.map, setup.opponent is None


def play(
    setup: ServerSetup, values: Values, seeds: NDArray[np.int64], flight_stats: bool
) -> Measures:
    """As `arena.trials.play`, but no trial can be repeated: a server seeds itself."""
    with closing(PrivateGame(setup)) as game:
        rows = [
            game.play(ServerTrial(setup, its_values, int(seed)), flight_stats)
            for its_values, seed in zip(values, seeds, strict=True)
        ]
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


class PrivateArenas(ServerArenas[PrivateGame]):
    sockets = ()

    def __init__(self, schedule: Schedule[ServerSetup], count: int, speed: float) -> None:
        for setup in schedule.stages.values():
            _compile(setup)
        with ExitStack() as cleanup:
            games = [
                cleanup.enter_context(closing(PrivateGame(schedule.at(0)))) for _ in range(count)
            ]
            cleanup.pop_all()
        super().__init__(schedule, games)
        self.trial_seconds = schedule.at(0).rules.frames / min(FPS * speed, SLOWEST_RATE / count)
        self._clock = FrameClock(speed, max(1, FRAMES_PER_POLL // count))

    def poll(self, now: float) -> list[Ended]:
        if waiting := next((game for game in self.games if game.due), None):
            waiting.spawn()  # one a poll, or the other games would stall
        due = self._clock.due(now)
        self.totals.late_frames += due.late
        for game in self.games:
            for _ in range(due.frames):
                if game.due or not (game.attempt or game.pilot.trial):
                    break
                game.step()
        return self.collect()

    def poll_again_at(self, now: float) -> float:
        return now if any(game.due for game in self.games) else self._clock.next_at(now)
