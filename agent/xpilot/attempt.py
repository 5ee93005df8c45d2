"""One ship's attempt at a trial on a real server, scored as the arena scores its own."""

from collections.abc import Iterable
from typing import Any

from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.kernels import ServerScore, kernels
from agent.xpilot.pilot import ServerPilot
from agent.xpilot.session.events import (
    ClientEvent,
    DeathCause,
    Died,
    Disconnected,
    OtherDied,
    Spawned,
)
from agent.xpilot.setups import ServerTrial
from arena.game.fitness import Measures, load_fitness, tally_measures
from arena.game.scoring import set_clock
from arena.physics.state import COLLIDED, CRASHED_FAST, SHOT

# All in seconds of the server's time.
ALONE_SECONDS = 10  # a dead opponent is back in 3
BLIND_SECONDS = 2
WAIT_SECONDS = 60  # for a fresh ship and an opponent

_FATES = {DeathCause.WALL: CRASHED_FAST, DeathCause.COLLISION: COLLIDED}


class TrialAttempt:
    """It idles until a fresh ship has a living opponent. Give it events after the pilot.

    It ends with `measures`, or with a `fault` if the game was no fair trial.
    """

    def __init__(self, pilot: ServerPilot, trial: ServerTrial) -> None:
        self.measures: Measures | None = None  # columns of one row
        self.fault = ""
        self.over = False
        self._pilot, self._view, self._trial = pilot, pilot.view, trial
        self._kernels = kernels()
        self._scores: Any = ServerScore.array(1)
        set_clock(self._scores[0].clock, trial.setup.rules)
        self._fresh = False
        self._counted: int | None = None  # the last frame, once the trial has begun
        self._wait_from = pilot.view.frames
        pilot.set_trial(None)

    @property
    def frames_left(self) -> int:
        return max(0, int(self._scores[0].clock.frames_left))

    def handle(self, events: Iterable[ClientEvent]) -> None:
        view, last_answered = self._view, self._counted
        for event in events:
            if isinstance(event, Disconnected):
                self._break_off(event.message)
            elif last_answered is None:
                if isinstance(event, Spawned | Died):
                    self._fresh = isinstance(event, Spawned)
            elif not isinstance(event, ServerFrame):
                self._count_death(event)
            elif event.number - last_answered > BLIND_SECONDS * view.fps:
                self._break_off("the pilot missed too many frames in a row")
            else:
                self._count(event)
            if self.over:
                return
        if last_answered is None:
            self._start_if_fair()
        elif view.alone_for > ALONE_SECONDS * view.fps:
            self._break_off("the opponent has gone")

    def _start_if_fair(self) -> None:
        view, frame = self._view, self._view.frame
        if self._fresh and frame and frame.own and frame.own.alive and view.alone_for == 0:
            self._counted = frame.number
            self._pilot.set_trial(self._trial)
        elif view.frames - self._wait_from > WAIT_SECONDS * view.fps:
            self._break_off("no opponent came" if self._fresh else "no fresh ship came")

    def _count(self, frame: ServerFrame) -> None:
        """Frames that were lost count as this one does."""
        frames, self._counted = frame.number - (self._counted or 0), frame.number
        alive = frame.own is None or frame.own.alive  # only the living are blinded
        if self._kernels.count_frames(self._scores, frames, alive, self._view.enemy_alive(frame)):
            self._finish()

    def _count_death(self, event: ClientEvent) -> None:
        match event:
            case Died(_, cause):
                self._kernels.count_death(self._scores, _FATES.get(cause, SHOT))
            case OtherDied(_, victim, cause, by) if victim in self._view.enemies:
                ours = self._view.me is not None and by == self._view.me.id
                self._kernels.count_enemy_death(self._scores, ours and cause is DeathCause.SHOT)

    def _finish(self) -> None:
        if not (self._view.enemies and (controller := self._pilot.controller)):
            self._break_off("the opponent has gone")
            return
        self.over = True
        self.measures = tally_measures(self._scores["tally"], load_fitness(self._trial.setup.rules))
        if self._trial.flight_stats:
            self.measures |= controller.flight_stats()

    def _break_off(self, fault: str) -> None:
        self.over, self.fault = True, fault
