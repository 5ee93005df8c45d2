"""A pilot in a ship on a real server, and its attempt at a trial.

A `ServerPilot` turns a client's events into inputs, through a controller for its kind of pilot. A
`TrialAttempt` watches the same events, and scores them as the arena scores its own.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.controllers.bot import BotController
from agent.xpilot.controllers.compiled import CompiledController
from agent.xpilot.kernels import ServerScore, ServerTrial, kernels
from agent.xpilot.session.events import (
    ClientEvent,
    Death,
    DeathCause,
    Disconnected,
    Joined,
    Spawned,
)
from agent.xpilot.view import GameView
from arena.game.fitness import Measures, load_fitness, tally_measures
from arena.game.scoring import set_clock
from arena.physics import fates

_IDLE = (PlayerInput(),)

# All in seconds of the server's time.
ALONE_SECONDS = 10  # a dead opponent is back in 3
BLIND_SECONDS = 2
WAIT_SECONDS = 60  # for a fresh ship and an opponent

_FATES = {DeathCause.WALL: fates.CRASHED_FAST, DeathCause.COLLISION: fates.COLLIDED}


class ServerPilot:
    """`watch` each batch of events, then send what `answer` returns and report it as `sent`."""

    def __init__(self, view: GameView | None = None) -> None:
        self.view = view or GameView()
        self.trial: ServerTrial | None = None
        self.controller: CompiledController | BotController | None = None  # for a trial in a game
        self._skipped_frames = 0
        self._unanswered = False

    @property
    def late_frames(self) -> int:
        """Those that never came, and those that came too fast to be answered."""
        return self.view.missed_frames + self._skipped_frames

    def set_trial(self, trial: ServerTrial | None) -> None:
        """Change the pilot. With none, the ship idles."""
        before, self.trial = self.trial, trial
        flies_on = before and trial and before.setup is trial.setup
        if trial and flies_on and isinstance(self.controller, CompiledController):
            self.controller.take_genes(trial.values)
        else:
            self._start_controller()

    def watch(self, events: Iterable[ClientEvent]) -> None:
        for event in events:
            self.view.handle(event)
            if isinstance(event, ServerFrame):
                self._skipped_frames += self._unanswered and self.trial is not None
                self._unanswered = True
            elif isinstance(event, Joined | Disconnected):
                self._unanswered = False
                self._start_controller()
            elif self.controller:
                self.controller.handle(event)

    def answer(self) -> Sequence[PlayerInput]:
        """The inputs for the newest frame, once. A pilot that is behind skips to it.

        Each goes in its own datagram, and a server reads two a frame.
        """
        if not (self._unanswered and (frame := self.view.frame)):
            return ()
        self._unanswered = False
        return (self.controller and self.controller.answer(frame)) or _IDLE

    def sent(self, key_sequence: int) -> None:
        """The number under which the last of the inputs went."""
        if isinstance(self.controller, CompiledController):
            self.controller.sent(key_sequence)

    def _start_controller(self) -> None:
        if isinstance(self.controller, BotController):
            self.controller.close()
        self.controller = None
        if self.trial and self.view.map:
            kind = BotController if self.trial.setup.pilot.bot else CompiledController
            self.controller = kind(self.trial, self.view, self.view.map.world)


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
                if isinstance(event, Spawned):
                    self._fresh = True
                elif isinstance(event, Death) and view.is_me(event.player):
                    self._fresh = False
            elif isinstance(event, Death):
                self._count_death(event)
            elif not isinstance(event, ServerFrame):
                continue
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

    def _count_death(self, death: Death) -> None:
        if self._view.is_me(death.player):
            self._kernels.count_death(self._scores, _FATES.get(death.cause, fates.SHOT))
        elif death.player in self._view.enemies:
            ours = self._view.is_me(death.by) and death.cause is DeathCause.SHOT
            self._kernels.count_enemy_death(self._scores, ours)

    def _finish(self) -> None:
        if not (self._view.enemies and self._pilot.controller):
            self._break_off("the opponent has gone")
            return
        self.over = True
        self.measures = tally_measures(self._scores["tally"], load_fitness(self._trial.setup.rules))

    def _break_off(self, fault: str) -> None:
        self.over, self.fault = True, fault
