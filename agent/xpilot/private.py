"""Arenas on servers that palpilot starts, and steps at any pace."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from agent.arenas import Ended
from agent.clock import FrameClock
from agent.schedule import Schedule
from agent.xpilot.arenas import Game, RealArenas, react
from agent.xpilot.attempt import Attempt
from agent.xpilot.events import Event
from agent.xpilot.flyer import Flyer
from agent.xpilot.lockstep import Lockstep
from agent.xpilot.missions import Mission, Sortie, compile_pilots
from agent.xpilot.server import Server, ServerError
from arena.conditions import Conditions
from arena.genes import Values
from arena.maps import map_path
from arena.setups import Measures
from arena.units import FPS

NICKS = ("Pal", "Opponent")
FRAMES_PER_POLL = 1000  # over all arenas, so that a fast clock leaves time for messages
SLOWEST_RATE = 1000  # frames a second, over all arenas, that a busy core should still manage
MAX_ATTEMPTS = 5

_OPPONENTS_CONDITIONS = Conditions(senses="client")


class PrivateGame(Game):
    """A duel with a second client or with the server's robot."""

    ready = True

    def __init__(self, mission: Mission) -> None:
        super().__init__(NICKS[0])
        _compile(mission)
        self.due: Sortie | None = None  # a sortie that waits for `spawn`
        self._mission = mission
        self._opponent = Flyer()
        self._open(mission)

    def begin(self, sortie: Sortie) -> None:
        self.due, self.attempt = sortie, Attempt(self.flyer, sortie)

    def cruise(self, sortie: Sortie | None) -> None:
        super().cruise(sortie)
        under_way = sortie and sortie.mission is self._mission and self.flyer.terrain
        self.due = None if under_way else sortie

    def spawn(self) -> None:
        """Start the game that is due. This takes some milliseconds."""
        if not (sortie := self.due):
            return
        self.due, mission = None, sortie.mission
        if _server_for(mission) != _server_for(self._mission):
            self.close()
            self._open(mission)
        self._mission = mission
        if mission.opponent:
            pilot, values = mission.opponent
            theirs = replace(mission, pilot=pilot, conditions=_OPPONENTS_CONDITIONS)
            self._opponent.seat(Sortie(theirs, values, sortie.seed + 1))
        self._react(self._lockstep.spawn())

    def step(self) -> None:
        self._react(self._lockstep.advance())

    def play(self, sortie: Sortie, keep_logbook: bool) -> Measures:
        """A whole trial, as fast as it goes."""
        for _ in range(MAX_ATTEMPTS):
            attempt = Attempt(self.flyer, sortie, keep_logbook)
            self.due, self.attempt = sortie, attempt
            self.spawn()
            with self.server.on_our_core():
                while not attempt.over:
                    self.step()
            if attempt.measures:
                return attempt.measures
        raise ServerError(f"a trial broke off {MAX_ATTEMPTS} times: {attempt.fault}")

    def close(self) -> None:
        self._cleanup.close()

    def _open(self, mission: Mission) -> None:
        name, robot = _server_for(mission)
        with ExitStack() as cleanup:
            self.server = cleanup.enter_context(Server(map_path(name), robot=robot, stepped=True))
            self._lockstep = cleanup.enter_context(Lockstep(self.server, NICKS[: 2 - robot]))
            self._cleanup = cleanup.pop_all()

    def _react(self, news: list[list[Event]]) -> None:
        connections = self._lockstep.connections
        react(self.flyer, connections[0], news[0], self.attempt)
        if len(connections) > 1:
            react(self._opponent, connections[1], news[1])


def _compile(mission: Mission) -> None:
    compile_pilots(mission.pilot, *([mission.opponent.pilot] if mission.opponent else []))


def _server_for(mission: Mission) -> tuple[str, bool]:
    """The map, and whether with a robot."""
    return mission.conditions.map, mission.opponent is None


def play(mission: Mission, values: Values, seeds: NDArray[np.int64], logbook: bool) -> Measures:
    """As `arena.trials.play`, but no trial can be repeated: a server seeds itself."""
    with closing(PrivateGame(mission)) as game:
        rows = [
            game.play(Sortie(mission, its_values, int(seed)), logbook)
            for its_values, seed in zip(values, seeds, strict=True)
        ]
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


class PrivateArenas(RealArenas[PrivateGame]):
    sockets = ()

    def __init__(self, schedule: Schedule[Mission], count: int, speed: float) -> None:
        for mission in schedule.stages.values():
            _compile(mission)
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
                if game.due or not (game.attempt or game.flyer.sortie):
                    break
                game.step()
        return self.collect()

    def poll_again_at(self, now: float) -> float:
        return now if any(game.due for game in self.games) else self._clock.next_at(now)
