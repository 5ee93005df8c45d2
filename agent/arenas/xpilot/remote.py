"""Arenas on servers that someone else runs, at their pace and against whoever is there."""

from collections.abc import Sequence
from contextlib import ExitStack

import structlog

from agent.arenas.base import Ended
from agent.arenas.schedule import Schedule
from agent.arenas.xpilot.base import Game, RealArenas, react
from agent.xpilot.attempt import ALONE_SECONDS, Attempt
from agent.xpilot.server import ServerError
from agent.xpilot.session import events
from agent.xpilot.session.connection import Connection
from agent.xpilot.setups import ServerSetup, ServerTrial, compile_pilots
from protocol.common.errors import InputError

POLL_SECONDS = 0.1  # with no datagram to wake for, a handshake still has to be repeated
RESPAWN_FRAMES = 250  # for a fresh ship, where that takes a self-destruct

_USERS_MISTAKES = (events.Reason.NAME_TAKEN, events.Reason.WRONG_VERSION)

log = structlog.get_logger()


class RemoteGame(Game):
    def __init__(self, host: str, port: int, nick: str) -> None:
        super().__init__(nick)
        try:
            self.connection = Connection(host, port, nick)
        except ValueError as error:
            raise InputError(str(error)) from None
        self.has_joined = False
        self.trouble: events.Ended | None = None  # why we are out of the game
        self._log = log.bind(server=self.connection.address)
        self._accompanied_at = 0  # by the flyer's count of frames
        self._said_alone = False

    @property
    def ready(self) -> bool:
        return self.server_pilot.alone_for <= ALONE_SECONDS * self.server_pilot.fps

    def begin(self, flown: ServerTrial) -> None:
        self.attempt = Attempt(self.server_pilot, flown)
        self.connection.respawn()

    def poll(self) -> None:
        news = self.connection.poll()
        try:
            react(self.server_pilot, self.connection, news, self.attempt)
        except InputError as error:
            raise InputError(f"on {self.connection.address}: {error}") from None
        for event in news:
            self._report(event)
        self._notice_solitude()

    def close(self) -> None:
        self.connection.close()

    def _report(self, event: events.Event) -> None:
        if isinstance(event, events.Joined):
            if self.trouble or not self.has_joined:  # not for each fresh spawn
                world = event.world
                self._log.info("server_joined", nick=self.nick, map=world.name, fps=world.fps)
            self.has_joined, self.trouble = True, None
        elif isinstance(event, events.Ended):
            if event != self.trouble:
                self._log.warning("server_lost", reason=event.message, rejoining=event.rejoin)
            self.trouble = event

    def _notice_solitude(self) -> None:
        server_pilot = self.server_pilot
        if server_pilot.alone_for == 0:
            self._accompanied_at = server_pilot.frames
        alone = server_pilot.frames - self._accompanied_at > ALONE_SECONDS * server_pilot.fps
        if alone and not self._said_alone:
            self._log.warning("no_opponent", hint="trials wait for another player or a robot")
        self._said_alone = alone


class RemoteArenas(RealArenas[RemoteGame]):
    """`poll` raises once every server has turned us away for good."""

    def __init__(
        self, schedule: Schedule[ServerSetup], addresses: Sequence[tuple[str, int]], nick: str
    ) -> None:
        compile_pilots(schedule.at(0).pilot)
        games = []
        with ExitStack() as cleanup:
            for host, port in addresses:
                games.append(RemoteGame(host, port, nick))
                cleanup.callback(games[-1].close)
            cleanup.pop_all()
        super().__init__(schedule, games)

    @property
    def trial_seconds(self) -> float:
        frames = self._schedule.at(0).rules.frames + RESPAWN_FRAMES
        return frames / min(game.server_pilot.fps for game in self.games)

    @property
    def sockets(self) -> list[int]:
        return [game.connection.fileno() for game in self.games]

    def poll(self, now: float) -> list[Ended]:
        for game in self.games:
            game.poll()
        endings = [game.connection.ended for game in self.games]
        if all(endings) and (ending := endings[-1]):
            raise (InputError if ending.reason in _USERS_MISTAKES else ServerError)(ending.message)
        self.totals.late_frames = sum(game.server_pilot.late_frames for game in self.games)
        return self.collect()

    def poll_again_at(self, now: float) -> float:
        return now + POLL_SECONDS
