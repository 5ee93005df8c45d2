"""A pilot in a ship on a real server: events go in, inputs come out."""

from collections.abc import Iterable, Sequence

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.controllers import Controller, controller_for
from agent.xpilot.session.events import ClientEvent, Disconnected, Joined
from agent.xpilot.setups import ServerTrial
from agent.xpilot.view import GameView

_IDLE = (PlayerInput(),)


class ServerPilot:
    """`watch` each batch of events, then send what `answer` returns and report it as `sent`."""

    def __init__(self, view: GameView | None = None) -> None:
        self.view = view or GameView()
        self.trial: ServerTrial | None = None
        self.controller: Controller | None = None  # while there is both a trial and a game
        self._skipped_frames = 0
        self._unanswered = False

    @property
    def late_frames(self) -> int:
        """Those that never came, and those that came too fast to be answered."""
        return self.view.missed_frames + self._skipped_frames

    def set_trial(self, trial: ServerTrial | None) -> None:
        """Change the pilot. With none, the ship idles."""
        self.trial = trial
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
        """The inputs for the newest frame, once. A pilot that is behind skips to it."""
        if not (self._unanswered and (frame := self.view.frame)):
            return ()
        self._unanswered = False
        return (self.controller and self.controller.answer(frame)) or _IDLE

    def sent(self, key_sequence: int) -> None:
        if self.controller:
            self.controller.sent(key_sequence)

    def _start_controller(self) -> None:
        if self.controller:
            self.controller.close()
        self.controller = None
        if self.trial and self.view.map:
            self.controller = controller_for(self.trial, self.view, self.view.map.world)
