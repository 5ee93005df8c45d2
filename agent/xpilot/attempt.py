"""One attempt at a trial on a real server, scored as the arena scores its own."""

from collections.abc import Iterable
from typing import Any

from agent.xpilot.codec.frames import Frame
from agent.xpilot.pilot import ServerPilot
from agent.xpilot.pilot_state import Scoreboard, kernels
from agent.xpilot.session.events import Cause, Died, Ended, EnemyDied, Event, Kill, Spawned
from agent.xpilot.setups import ServerTrial
from arena.game.scoring import set_clock, tally_measures
from arena.game.setups import Measures
from arena.physics.state import COLLIDED, CRASHED_FAST, SHOT, SHOT_ITSELF, UNHARMED

# All in seconds of the server's time.
ALONE_SECONDS = 10  # a dead opponent is back in 3
BLIND_SECONDS = 2
WAIT_SECONDS = 60  # for a fresh ship and an opponent

_FATES = {Cause.WALL: CRASHED_FAST, Cause.COLLISION: COLLIDED}


class Attempt:
    """It idles until a fresh ship has a living opponent. Give it events after the flyer.

    It ends with `measures`, or with a `fault` if the game was no fair trial.
    """

    def __init__(
        self, server_pilot: ServerPilot, flown: ServerTrial, keep_flight_stats: bool = True
    ) -> None:
        self.measures: Measures | None = None  # columns of one row
        self.fault = ""
        self.over = False
        self._server_pilot, self._flown, self._keep_flight_stats = (
            server_pilot,
            flown,
            keep_flight_stats,
        )
        self._kernels = kernels()
        self._boards: Any = Scoreboard.array(1)
        set_clock(self._boards[0].clock, flown.setup.rules)
        self._fresh = False
        self._counted: int | None = None  # the last frame, once the trial has begun
        self._wait_from = server_pilot.frames
        server_pilot.set_trial(None)

    @property
    def frames_left(self) -> int:
        return max(0, int(self._boards[0].clock.frames_left))

    def hear(self, events: Iterable[Event]) -> None:
        server_pilot, last_answered = self._server_pilot, self._counted
        for event in events:
            if isinstance(event, Ended):
                self._break_off(event.message)
            elif last_answered is None:
                if isinstance(event, Spawned | Died):
                    self._fresh = isinstance(event, Spawned)
            elif not isinstance(event, Frame):
                self._count_death(event)
            elif event.number - last_answered > BLIND_SECONDS * server_pilot.fps:
                self._break_off("the pilot missed too many frames in a row")
            else:
                self._count(event)
            if self.over:
                return
        if last_answered is None:
            self._start_if_fair()
        elif server_pilot.alone_for > ALONE_SECONDS * server_pilot.fps:
            self._break_off("the opponent has gone")

    def _start_if_fair(self) -> None:
        server_pilot, frame = self._server_pilot, self._server_pilot.frame
        if self._fresh and frame and frame.own and frame.own.alive and server_pilot.alone_for == 0:
            self._counted = frame.number
            server_pilot.set_trial(self._flown, self._keep_flight_stats)
        elif server_pilot.frames - self._wait_from > WAIT_SECONDS * server_pilot.fps:
            self._break_off("no opponent came" if self._fresh else "no fresh ship came")

    def _count(self, frame: Frame) -> None:
        """Frames that were lost count as this one does."""
        frames, self._counted = frame.number - (self._counted or 0), frame.number
        alive = frame.own is None or frame.own.alive  # only the living are blinded
        enemy_alive = bool(frame.radar or frame.ships)
        if self._kernels.count_frames(self._boards, frames, alive, enemy_alive):
            self._finish()

    def _count_death(self, event: Event) -> None:
        match event:
            case Died(_, cause):
                self._kernels.count_fates(self._boards, _FATES.get(cause, SHOT), UNHARMED)
            case Kill():
                self._kernels.count_fates(self._boards, UNHARMED, SHOT)
            case EnemyDied(_, _, cause, by) if (
                cause is not Cause.SHOT or by in self._server_pilot.others
            ):
                self._kernels.count_fates(self._boards, UNHARMED, SHOT_ITSELF)  # not our doing

    def _finish(self) -> None:
        if not self._server_pilot.others:
            self._break_off("the opponent has gone")
            return
        self.over = True
        self.measures = tally_measures(self._boards["tally"], self._flown.setup.rules)
        if self._keep_flight_stats:
            self.measures |= self._server_pilot.flight_stats()

    def _break_off(self, fault: str) -> None:
        self.over, self.fault = True, fault
