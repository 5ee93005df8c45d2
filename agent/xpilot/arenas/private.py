"""Arenas on servers that palpilot starts, and steps at any pace.

Each trial has a new server, which takes a few milliseconds to start. So no shot, debris, broken
cannon or drained fuel station is left over from the trial before.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain
from time import monotonic

import numpy as np
from numpy.typing import NDArray

from agent.arenas.base import Ended, FrameClock, Schedule
from agent.xpilot.arenas.base import ServerArenas, ServerGame, react
from agent.xpilot.attempt import ServerPilot, TrialAttempt
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.kernels import ServerTrial, compile_pilots
from agent.xpilot.server import HOST, Hosting, PrivateServer, ServerError
from agent.xpilot.session.client import ClientPhase
from agent.xpilot.session.connection import ServerConnection, wait
from agent.xpilot.session.events import ClientEvent, Disconnected
from agent.xpilot.view import GameView
from arena.game.fitness import Measures
from arena.game.setups import Game
from arena.units import FPS
from protocol.genes import Values
from protocol.plumbing.processes import sharing_a_core

OUR_NICK, ENEMY_NICK = "Pal", "Opponent"
FRAMES_PER_POLL = 1000  # over all ships, so that a fast clock leaves time for messages
SLOWEST_RATE = 2000  # frames a second, over all ships, that a busy core should still manage
MAX_ATTEMPTS = 5
_NUDGE_AFTER = 0.002
_SPAWN_SECONDS = 60
_MOVES = (ServerFrame, Disconnected)
_ROBOT_SECONDS = 3  # of the game, in which the server's robot arrives
_JOINING = (ClientPhase.OPTIONS, ClientPhase.QUEUE, ClientPhase.SETUP)


class Lockstep(ExitStack):
    """Players on a stepped server, which plays a frame as soon as all have sent their controls.

    Call `spawn`, then `advance`. Both return a list of events for each player, in order.
    The server also plays two frames a second by itself. So now and then a step brings more than
    one frame, or its controls act a frame late, and a game left for four minutes drops its players.
    """

    def __init__(
        self, server: PrivateServer, nicks: Sequence[str], teams: Sequence[int | None] | None = None
    ) -> None:
        super().__init__()
        self.connections: list[ServerConnection] = []
        self._server = server
        self._players = list(zip(nicks, teams or [None] * len(nicks), strict=True))
        self._ships = len(nicks) + server.robot

    def spawn(self) -> list[list[ClientEvent]]:
        """Join, so that all ships appear in the same frame, as they do in the arena.

        The server admits one player every few frames, so each waits just short of play.
        """
        events: list[list[ClientEvent]] = []
        options = None
        for nick, team in self._players:
            connection = ServerConnection(HOST, self._server.port, nick, team=team, options=options)
            self.connections.append(self.enter_context(connection))
            events.append([])
            connection.client.held = True
            self._advance_until(lambda: self.connections[-1].client.phase not in _JOINING, events)
            options = connection.client.options
        if self._server.robot and (server_map := connection.client.server_map):
            for _ in range(_ROBOT_SECONDS * server_map.fps):
                self._advance(events)
        for connection in self.connections:
            connection.client.held = False
        self._poll(events)
        self._advance_until(lambda: all(map(self._is_ready, self.connections)), events)
        return events

    def advance(self) -> list[list[ClientEvent]]:
        """Play a frame, once the players have sent their controls. A lost server is an error."""
        events: list[list[ClientEvent]] = [[] for _ in self.connections]
        self._advance(events)
        return events

    def _advance_until(self, done: Callable[[], bool], events: list[list[ClientEvent]]) -> None:
        deadline = monotonic() + _SPAWN_SECONDS
        while not done():
            if monotonic() > deadline:
                raise ServerError(f"the players have not all joined in {_SPAWN_SECONDS} s")
            self._advance(events)
            for event in chain.from_iterable(events):
                if isinstance(event, Disconnected):
                    raise ServerError(event.message)
        server_map = self.connections[0].client.server_map
        if server_map and (bases := len(server_map.base_headings)) < self._ships:
            raise ServerError(f"the map needs {self._ships} bases, and has {bases}")

    def _is_ready(self, connection: ServerConnection) -> bool:
        client = connection.client
        roster = client.roster
        return client.alive and roster is not None and len(roster.players) >= self._ships

    def _advance(self, events: list[list[ClientEvent]]) -> None:
        joining = not all(map(_gets_frames, self.connections))
        if joining:
            self._server.sync()  # a handshake must not fall behind the frames that time it
        # The server may have played a frame by itself.
        if not ((joining or wait(self.connections, 0)) and self._poll(events)):
            self._server.tick()  # it reads the controls that wait for it before it heeds this
            while any(map(_gets_frames, self.connections)):
                wait(self.connections, _NUDGE_AFTER)
                if self._poll(events):
                    break
                self._server.sync()  # wakes a server that went to sleep just as the signal came
        newest = max([connection.client.frame_number for connection in self.connections])
        for connection, its_events in zip(self.connections, events, strict=True):
            if connection.client.frame_number < newest:
                self._server.sync()  # it was midway through sending
                its_events += connection.poll()

    def _poll(self, events: list[list[ClientEvent]]) -> bool:
        """Add to `events`, and say whether the game has moved on."""
        moved = False
        for connection, its_events in zip(self.connections, events, strict=True):
            if news := connection.poll():
                its_events += news
                moved = moved or any(isinstance(event, _MOVES) for event in news)
        return moved


def _gets_frames(connection: ServerConnection) -> bool:
    return connection.client.phase is ClientPhase.PLAYING and connection.client.frame_number > 0


class PrivateGame(ServerGame):
    """Each ship is a client of ours, unless the opponent is the server's robot."""

    def __init__(self) -> None:
        super().__init__(OUR_NICK)
        self.due: ServerTrial | None = None  # a trial that waits for `spawn`
        self._scored = False
        self._hosting: Hosting | None = None
        self.players: list[ServerPilot] = []  # our team, and then the enemies
        self._cleanup = ExitStack()

    def begin(self, trial: ServerTrial) -> None:
        self.due, self._scored, self.attempts = trial, True, []

    def fly_unscored(self, trial: ServerTrial | None) -> None:
        self._scored, self.attempts = False, []
        hosting = self._hosting
        under_way = trial and hosting and trial.setup is hosting.setup and self.pilot.view.map
        self.due = None if under_way else trial
        for place, pilot in enumerate(self.players[: self._team_size]):
            pilot.set_trial(_for_ship(trial, place) if trial and under_way else None)

    def spawn(self) -> None:
        """Start the game that is due."""
        if not (trial := self.due):
            return
        self.due, hosting = None, self._hosting
        if not hosting or hosting.setup is not trial.setup:
            hosting = self._hosting = Hosting(trial.setup)
        trials = [_for_ship(each, place) for place, each in enumerate(_trials_of_ships(trial))]
        self._open(hosting, trial, len(trials))
        self.pilot.view.map_with_rules = not hosting.deals_bases
        self.players = [self.pilot, *(ServerPilot(GameView(False)) for _ in trials[1:])]
        for place, (pilot, its_trial) in enumerate(zip(self.players, trials, strict=True)):
            if self._scored and place < self._team_size:
                self.attempts.append(TrialAttempt(pilot, its_trial))
            else:
                pilot.set_trial(its_trial)
        self._react(self._lockstep.spawn())

    def step(self) -> None:
        self._react(self._lockstep.advance())

    def play(self, trial: ServerTrial) -> Measures:
        """A whole trial, as fast as it goes."""
        for _ in range(MAX_ATTEMPTS):
            self.begin(trial)
            self.spawn()
            with sharing_a_core([self.server.process.pid]):
                while not self.trial_is_over:
                    self.step()
            if measures := self.measures():
                return measures
        raise ServerError(f"a trial broke off {MAX_ATTEMPTS} times: {self.fault}")

    def close(self) -> None:
        for pilot in self.players:
            pilot.set_trial(None)
        self._cleanup.close()

    @property
    def _team_size(self) -> int:
        return self._hosting.setup.conditions.ships if self._hosting else 0

    def _open(self, hosting: Hosting, trial: ServerTrial, clients: int) -> None:
        self.close()
        game_map = hosting.map_file(np.random.default_rng(trial.seed))
        robot = trial.setup.opponent is None
        start = partial(PrivateServer, game_map, robot=robot, stepped=True, options=hosting.options)
        try:
            self.server = self._cleanup.enter_context(start())
        except ServerError:  # once in many thousand starts, another program takes its port first
            self.server = self._cleanup.enter_context(start())
        nicks = [*_nicks(OUR_NICK, self._team_size), *_nicks(ENEMY_NICK, clients - self._team_size)]
        teams = hosting.teams and hosting.teams[:clients]
        self._lockstep = self._cleanup.enter_context(Lockstep(self.server, nicks, teams))

    def _react(self, news: list[list[ClientEvent]]) -> None:
        connections, attempts = self._lockstep.connections, iter(self.attempts)
        for pilot, connection, events in zip(self.players, connections, news, strict=True):
            react(pilot, connection, events, next(attempts, None))


def _trials_of_ships(trial: ServerTrial) -> list[ServerTrial]:
    """Of each ship that a client of ours flies."""
    setup, conditions = trial.setup, trial.setup.conditions
    trials = [trial] * conditions.ships
    if setup.opponent:
        pilot, values = setup.opponent
        theirs = replace(setup, pilot=pilot, conditions=conditions.changed(dict(conditions.enemy)))
        trials += [ServerTrial(theirs, values, trial.seed)] * conditions.enemies
    return trials


def _for_ship(trial: ServerTrial, place: int) -> ServerTrial:
    return trial._replace(seed=trial.seed + place)


def _nicks(stem: str, count: int) -> list[str]:
    return [f"{stem}-{number + 1}" if number else stem for number in range(count)]


def _compile(setup: Game) -> None:
    compile_pilots(setup.pilot, *([setup.opponent.pilot] if setup.opponent else []))


def play(setup: Game, values: Values, seeds: NDArray[np.int64]) -> Measures:
    """As the arena's `play`, but no trial can be repeated: a server seeds itself."""
    _compile(setup)
    with closing(PrivateGame()) as game:
        trials = zip(values, seeds.tolist(), strict=True)
        rows = [game.play(ServerTrial(setup, genes, seed)) for genes, seed in trials]
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


class PrivateArenas(ServerArenas[PrivateGame]):
    def __init__(self, schedule: Schedule[Game], count: int, speed: float) -> None:
        stages = schedule.stages.values()
        for setup in stages:
            _compile(setup)
        super().__init__(schedule, [PrivateGame() for _ in range(count)])
        ships = count * max(stage.conditions.ships + stage.conditions.enemies for stage in stages)
        self.trial_seconds = schedule.at(0).rules.frames / min(FPS * speed, SLOWEST_RATE / ships)
        self._clock = FrameClock(speed, max(1, FRAMES_PER_POLL // ships))

    def poll(self, now: float) -> list[Ended]:
        if waiting := next((game for game in self.games if game.due), None):
            waiting.spawn()  # one a poll, or the other games would stall
        frames, late = self._clock.due(now)
        self.totals.late_frames += late
        for game in self.games:
            for _ in range(frames):
                if game.due or game.trial_is_over or not (game.attempts or game.pilot.trial):
                    break
                game.step()
        return self.collect()

    def poll_again_at(self, now: float) -> float:
        return now if any(game.due for game in self.games) else self._clock.next_at(now)
