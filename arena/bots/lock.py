"""The server's lock on another ship, which gives a bot its bearing and distance at any range."""

from cmath import phase
from collections.abc import Callable, Sequence
from math import tau

from arena.bots.wire import Key
from arena.units import HEADINGS

KEYS = Key.LOCK_CLOSE, Key.LOCK_NEXT_CLOSE, Key.LOCK_NEXT, Key.LOCK_PREVIOUS, Key.COMPASS
_BLINK_PERIOD, _BLINK_SHOWN = 5, 3  # frames


class Lock:
    def __init__(self, own: int, teams: Sequence[int], offset: Callable[[int], complex | None]):
        """`offset` gives a ship's place from this one, in pixels, or None while it is dead."""
        self.target: int | None = None
        self._own, self._teams, self._offset = own, teams, offset
        self._compass = True

    def press(self, key: int) -> None:
        if key == Key.COMPASS:
            self._compass = not self._compass
        elif key == Key.LOCK_CLOSE or self.target is None:
            self.take_nearest()
        elif key == Key.LOCK_NEXT_CLOSE:
            enemies = self._enemies()
            farther = enemies[enemies.index(self.target) + 1 :] if self.target in enemies else []
            self.target = next(iter(farther + enemies), None)
        else:
            others = [ship for ship in range(len(self._teams)) if ship != self._own]
            step = 1 if key == Key.LOCK_NEXT else -1
            self.target = others[(others.index(self.target) + step) % len(others)]

    def take_nearest(self) -> None:
        self.target = next(iter(self._enemies()), None)

    def reading(self) -> tuple[int, int]:
        """The heading and the distance. Both are 0 with no living target."""
        offset = self._offset(self.target) if self.target is not None and self._compass else None
        if offset is None:
            return 0, 0
        return int(phase(offset) % tau / tau * HEADINGS) % HEADINGS, int(abs(offset))

    def hidden_on_radar(self, frame: int) -> int | None:
        """The target's blip blinks."""
        return self.target if self._compass and frame % _BLINK_PERIOD >= _BLINK_SHOWN else None

    def _enemies(self) -> list[int]:
        """The living ones, nearest first."""
        distances = {
            ship: abs(offset)
            for ship, team in enumerate(self._teams)
            if team != self._teams[self._own] and (offset := self._offset(ship)) is not None
        }
        return sorted(distances, key=distances.__getitem__)
