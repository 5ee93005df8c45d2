"""One attempt at a trial on a real server, scored as the arena scores its own."""

from collections.abc import Iterable
from typing import Any

from agent.xpilot.cockpit import Scoreboard, kernels
from agent.xpilot.events import Cause, Died, Ended, EnemyDied, Event, Kill, Spawned
from agent.xpilot.flyer import Flyer
from agent.xpilot.frames import Frame
from agent.xpilot.missions import Sortie
from arena.physics.state import COLLIDED, CRASHED_FAST, SHOT, SHOT_ITSELF, UNHARMED
from arena.scoring import set_clock, tally_measures
from arena.setups import Measures

# All in seconds of the server's time.
ALONE_SECONDS = 10  # a dead opponent is back in 3
BLIND_SECONDS = 2
WAIT_SECONDS = 60  # for a fresh ship and an opponent

_FATES = {Cause.WALL: CRASHED_FAST, Cause.COLLISION: COLLIDED}


class Attempt:
    """It idles until a fresh ship has a living opponent. Give it events after the flyer.

    It ends with `measures`, or with a `fault` if the game was no fair trial.
    """

    def __init__(self, flyer: Flyer, sortie: Sortie, keep_logbook: bool = True) -> None:
        self.measures: Measures | None = None  # columns of one row
        self.fault = ""
        self.over = False
        self._flyer, self._sortie, self._keep_logbook = flyer, sortie, keep_logbook
        self._kernels = kernels()
        self._boards: Any = Scoreboard.array(1)
        set_clock(self._boards[0].clock, sortie.mission.rules)
        self._fresh = False
        self._counted: int | None = None  # the last frame, once the trial has begun
        self._wait_from = flyer.frames
        flyer.seat(None)

    @property
    def frames_left(self) -> int:
        return max(0, int(self._boards[0].clock.frames_left))

    def hear(self, events: Iterable[Event]) -> None:
        flyer, last_answered = self._flyer, self._counted
        for event in events:
            if isinstance(event, Ended):
                self._break_off(event.message)
            elif last_answered is None:
                if isinstance(event, Spawned | Died):
                    self._fresh = isinstance(event, Spawned)
            elif not isinstance(event, Frame):
                self._count_death(event)
            elif event.number - last_answered > BLIND_SECONDS * flyer.fps:
                self._break_off("the pilot missed too many frames in a row")
            else:
                self._count(event)
            if self.over:
                return
        if last_answered is None:
            self._start_if_fair()
        elif flyer.alone_for > ALONE_SECONDS * flyer.fps:
            self._break_off("the opponent has gone")

    def _start_if_fair(self) -> None:
        flyer, frame = self._flyer, self._flyer.frame
        if self._fresh and frame and frame.own and frame.own.alive and flyer.alone_for == 0:
            self._counted = frame.number
            flyer.seat(self._sortie, self._keep_logbook)
        elif flyer.frames - self._wait_from > WAIT_SECONDS * flyer.fps:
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
            case EnemyDied(_, _, cause, by) if cause is not Cause.SHOT or by in self._flyer.others:
                self._kernels.count_fates(self._boards, UNHARMED, SHOT_ITSELF)  # not our doing

    def _finish(self) -> None:
        if not self._flyer.others:
            self._break_off("the opponent has gone")
            return
        self.over = True
        self.measures = tally_measures(self._boards["tally"], self._sortie.mission.rules)
        if self._keep_logbook:
            self.measures |= self._flyer.logbook()

    def _break_off(self, fault: str) -> None:
        self.over, self.fault = True, fault
