"""One attempt at a trial on a real server, scored as the arena scores its own."""

from collections.abc import Iterable
from typing import Any

from agent.xpilot.codec.frames import Frame
from agent.xpilot.pilot import ServerPilot
from agent.xpilot.pilot_state import Scoreboard, kernels
from agent.xpilot.session.events import (
    ClientEvent,
    DeathCause,
    Died,
    Disconnected,
    Kill,
    OtherDied,
    Spawned,
)
from agent.xpilot.setups import ServerTrial
from arena.game.fitness import Measures, load_fitness, tally_measures
from arena.game.scoring import set_clock
from arena.physics.state import COLLIDED, CRASHED_FAST, SHOT, SHOT_ITSELF, UNHARMED

# All in seconds of the server's time.
ALONE_SECONDS = 10  # a dead opponent is back in 3
BLIND_SECONDS = 2
WAIT_SECONDS = 60  # for a fresh ship and an opponent

_FATES = {DeathCause.WALL: CRASHED_FAST, DeathCause.COLLISION: COLLIDED}


class TrialAttempt:
    """It idles until a fresh ship has a living opponent. Give it events after the pilot.

    It ends with `measures`, or with a `fault` if the game was no fair trial.
    """

    def __init__(
        self, pilot: ServerPilot, trial: ServerTrial, keep_flight_stats: bool = True
    ) -> None:
        self.measures: Measures | None = None  # columns of one row
        self.fault = ""
        self.over = False
        self._pilot, self._trial, self._keep_flight_stats = (
            pilot,
            trial,
            keep_flight_stats,
        )
        self._kernels = kernels()
        self._boards: Any = Scoreboard.array(1)
        set_clock(self._boards[0].clock, trial.setup.rules)
        self._fresh = False
        self._counted: int | None = None  # the last frame, once the trial has begun
        self._wait_from = pilot.frames
        pilot.set_trial(None)

    @property
    def frames_left(self) -> int:
        return max(0, int(self._boards[0].clock.frames_left))

    def handle(self, events: Iterable[ClientEvent]) -> None:
        pilot, last_answered = self._pilot, self._counted
        for event in events:
            if isinstance(event, Disconnected):
                self._break_off(event.message)
            elif last_answered is None:
                if isinstance(event, Spawned | Died):
                    self._fresh = isinstance(event, Spawned)
            elif not isinstance(event, Frame):
                self._count_death(event)
            elif event.number - last_answered > BLIND_SECONDS * pilot.fps:
                self._break_off("the pilot missed too many frames in a row")
            else:
                self._count(event)
            if self.over:
                return
        if last_answered is None:
            self._start_if_fair()
        elif pilot.alone_for > ALONE_SECONDS * pilot.fps:
            self._break_off("the opponent has gone")

    def _start_if_fair(self) -> None:
        pilot, frame = self._pilot, self._pilot.frame
        if self._fresh and frame and frame.own and frame.own.alive and pilot.alone_for == 0:
            self._counted = frame.number
            pilot.set_trial(self._trial, self._keep_flight_stats)
        elif pilot.frames - self._wait_from > WAIT_SECONDS * pilot.fps:
            self._break_off("no opponent came" if self._fresh else "no fresh ship came")

    def _count(self, frame: Frame) -> None:
        """Frames that were lost count as this one does."""
        frames, self._counted = frame.number - (self._counted or 0), frame.number
        alive = frame.own is None or frame.own.alive  # only the living are blinded
        enemy_alive = bool(frame.radar or frame.ships)
        if self._kernels.count_frames(self._boards, frames, alive, enemy_alive):
            self._finish()

    def _count_death(self, event: ClientEvent) -> None:
        match event:
            case Died(_, cause):
                self._kernels.count_fates(self._boards, _FATES.get(cause, SHOT), UNHARMED)
            case Kill():
                self._kernels.count_fates(self._boards, UNHARMED, SHOT)
            case OtherDied(_, _, cause, by) if (
                cause is not DeathCause.SHOT or by in self._pilot.others
            ):
                self._kernels.count_fates(self._boards, UNHARMED, SHOT_ITSELF)  # not our doing

    def _finish(self) -> None:
        if not self._pilot.others:
            self._break_off("the opponent has gone")
            return
        self.over = True
        self.measures = tally_measures(self._boards["tally"], load_fitness(self._trial.setup.rules))
        if self._keep_flight_stats:
            self.measures |= self._pilot.flight_stats()

    def _break_off(self, fault: str) -> None:
        self.over, self.fault = True, fault
