"""A bot's handicaps: the frames that it misses, and how late its commands arrive."""

import random
from collections import deque
from collections.abc import Sequence
from typing import Any

from arena.bots.wire import Command
from protocol.common.errors import InputError

_SET_BY_THE_BOT = ("power", "turn_limit")


class BotLink:
    def __init__(self, bot: str, handicaps: Any, seed: int) -> None:
        """`handicaps` are the `Handicaps` of `arena.game.conditions`."""
        for name in _SET_BY_THE_BOT:
            if name in handicaps.model_dump(exclude_defaults=True):
                raise InputError(f"{bot} is a bot, and sets its own {name}")
        self._lag, self._jitter = handicaps.lag, handicaps.jitter
        self._every, self._drop = handicaps.every, handicaps.drop
        self._rng = random.Random(f"link {seed}")
        self._in_flight: deque[tuple[int, Sequence[Command]]] = deque()  # with when each is due

    def sees(self, frame: int) -> bool:
        return bool(frame % self._every == 0 and self._rng.random() >= self._drop)

    def send(self, frame: int, commands: Sequence[Command]) -> None:
        late = self._rng.randint(0, self._jitter) if self._jitter else 0
        self._in_flight.append((frame + self._lag + late, commands))

    def deliver(self, frame: int) -> list[Command]:
        """Commands arrive in the order in which they were sent."""
        commands: list[Command] = []
        while self._in_flight and self._in_flight[0][0] <= frame:
            commands += self._in_flight.popleft()[1]
        return commands
