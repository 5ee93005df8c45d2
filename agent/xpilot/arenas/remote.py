"""Arenas on servers that someone else runs, at their pace and against whoever is there."""

from collections.abc import Sequence

import structlog

from agent.arenas.base import Ended, Schedule
from agent.xpilot.arenas.base import ServerArenas, ServerGame, react
from agent.xpilot.attempt import ALONE_SECONDS, TrialAttempt
from agent.xpilot.kernels import ServerTrial, compile_pilots
from agent.xpilot.server import ServerError
from agent.xpilot.session import events
from agent.xpilot.session.connection import ServerConnection
from arena.game.setups import Game
from arena.units import FPS
from protocol.plumbing.errors import InputError

RESPAWN_FRAMES = 250  # for a fresh ship, where that takes a self-destruct

_USERS_MISTAKES = (
    events.DisconnectReason.NAME_TAKEN,
    events.DisconnectReason.NO_TEAM,
    events.DisconnectReason.WRONG_VERSION,
)

log = structlog.get_logger()


class RemoteGame(ServerGame):
    def __init__(self, host: str, port: int, nick: str, team: int | None) -> None:
        super().__init__(nick)
        self.connection = ServerConnection(host, port, nick, team=team)
        self.has_joined = False
        self.last_disconnect: events.Disconnected | None = None  # why we are out of the game
        self._log = log.bind(server=self.connection.address)
        self._opponent_seen_at = 0  # by the pilot's count of frames
        self._said_alone = False

    @property
    def ready(self) -> bool:
        return self.pilot.view.alone_for <= ALONE_SECONDS * self.pilot.view.fps

    def begin(self, trial: ServerTrial) -> None:
        self.attempts = [TrialAttempt(self.pilot, trial)]
        self.connection.respawn()

    def fly_unscored(self, trial: ServerTrial | None) -> None:
        self.attempts = []
        self.pilot.set_trial(trial)

    def poll(self) -> None:
        news = self.connection.poll()
        try:
            react(self.pilot, self.connection, news, *self.attempts)
        except InputError as error:
            raise InputError(f"on {self.connection.address}: {error}") from error
        for event in news:
            self._report(event)
        self._warn_if_alone()

    def close(self) -> None:
        self.pilot.set_trial(None)
        self.connection.close()

    def _report(self, event: events.ClientEvent) -> None:
        if isinstance(event, events.Joined):
            if self.last_disconnect or not self.has_joined:  # not for each fresh spawn
                server_map = event.server_map
                team = {} if event.me.team is None else {"team": event.me.team}
                self._log.info(
                    "server_joined", nick=self.nick, map=server_map.name, fps=server_map.fps, **team
                )
            self.has_joined, self.last_disconnect = True, None
        elif isinstance(event, events.Disconnected):
            if event != self.last_disconnect:
                self._log.warning("server_lost", reason=event.message, rejoining=event.rejoin)
            self.last_disconnect = event

    def _warn_if_alone(self) -> None:
        view = self.pilot.view
        if view.alone_for == 0:
            self._opponent_seen_at = view.frames
        alone = view.frames - self._opponent_seen_at > ALONE_SECONDS * view.fps
        if alone and not self._said_alone:
            self._log.warning("no_opponent", hint="trials wait for another player or a robot")
        self._said_alone = alone


class RemoteArenas(ServerArenas[RemoteGame]):
    """`poll` raises once every server has turned us away for good."""

    def __init__(
        self,
        schedule: Schedule[Game],
        addresses: Sequence[tuple[str, int]],
        nick: str,
        team: int | None = None,
    ) -> None:
        compile_pilots(schedule.at(0).pilot)
        super().__init__(schedule, [RemoteGame(*address, nick, team) for address in addresses])
        self._frames_a_trial = schedule.at(0).rules.frames + RESPAWN_FRAMES
        self.trial_seconds = self._frames_a_trial / FPS

    @property
    def sockets(self) -> list[int]:
        return [game.connection.fileno() for game in self.games]

    def poll(self, now: float) -> list[Ended]:
        for game in self.games:
            game.poll()
        disconnects = [game.connection.ended for game in self.games]
        if all(disconnects) and (disconnect := disconnects[-1]):
            kind = InputError if disconnect.reason in _USERS_MISTAKES else ServerError
            raise kind(disconnect.message)
        self.totals.late_frames = sum(game.pilot.late_frames for game in self.games)
        self.trial_seconds = self._frames_a_trial / min(game.pilot.view.fps for game in self.games)
        return self.collect()
