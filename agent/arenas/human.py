"""One arena whose opponent is a person."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from agent.arenas.base import Ended
from agent.arenas.builtin import BuiltInArenas
from agent.arenas.schedule import Schedule
from arena.game.match import ENEMY, LEARNER
from arena.game.setups import Setup
from arena.jit.structs import as_array
from arena.physics.state import SHOT, UNHARMED, ship_at, state_at
from protocol.common.genes import Values
from protocol.scenes import Scene

KEYBOARD = str(Path(__file__).with_name("keyboard.py"))  # give this as the opponent
SILENCE_SECONDS = 1.0  # from the page, which speaks four times a second
IDLE_SECONDS = 10.0  # with no key down, after which the person has left
READY_SECONDS = 1.0  # for finding one's ship before a game begins

Key = Literal["left", "right", "thrust", "fire"]
Phase = Literal["away", "ready", "flying"]


class PressedKeys:
    """The person's keys. The page's thread writes, and the game's reads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: frozenset[Key] = frozenset()
        self._tapped: frozenset[Key] = frozenset()  # so that no tap falls between two frames
        self._heard_at = self._touched_at = -float("inf")
        self._left = False

    def hold(self, keys: frozenset[Key], now: float) -> None:
        with self._lock:
            self._left |= self._is_away(now)
            self._tapped |= keys - self._held
            self._held, self._heard_at = keys, now
            if keys:
                self._touched_at = now

    def leave(self) -> None:
        with self._lock:
            self._held = self._tapped = frozenset()
            self._touched_at = -float("inf")

    def stayed(self, now: float) -> bool:
        """Whether the person has been there ever since this was last asked."""
        with self._lock:
            left, self._left = self._left, False
            return not left and not self._is_away(now)

    def take(self) -> frozenset[Key]:
        """The keys for one frame."""
        with self._lock:
            keys, self._tapped = self._held | self._tapped, frozenset()
            return keys

    def _is_away(self, now: float) -> bool:
        return now - self._heard_at > SILENCE_SECONDS or now - self._touched_at > IDLE_SECONDS


@dataclass(frozen=True)
class Score:
    """Of the whole sitting. A kill is a ship shot by the other."""

    kills: int = 0
    deaths: int = 0
    enemy_kills: int = 0
    enemy_deaths: int = 0
    trials_scored: int = 0
    trials_dropped: int = 0


class Sight(NamedTuple):
    scene: Scene
    phase: Phase
    score: Score


class HumanArena(BuiltInArenas):
    """It stands still while the person is away, and a trial that they left is not scored."""

    def __init__(
        self, schedule: Schedule[Setup], pressed: PressedKeys, show: Callable[[Sight], None]
    ) -> None:
        super().__init__(schedule, count=1, speed=1)
        self.trial_seconds += READY_SECONDS
        self._pressed, self._show = pressed, show
        self._score = Score()
        self._present = False
        self._begins_at: float | None = None  # None until the wait before a game has begun
        self._now = 0.0

    @property
    def free(self) -> int:
        return super().free if self._present else 0

    def spar(self, values: Values) -> None:
        """Fly these genes between trials."""
        self._champion = self._schedule.at(0), values

    def poll(self, now: float) -> list[Ended]:
        self._now, self._present = now, self._pressed.stayed(now)
        dropped = []
        if not self._present:
            self._begins_at = None
            if key := self.trials.get(0):
                self.cancel(key)
                dropped.append(Ended(key, None))
        elif self._begins_at is None:
            self._begins_at = now + READY_SECONDS
        scored = super().poll(now)
        self._add(trials_scored=len(scored), trials_dropped=len(dropped))
        if scene := self.scene(0):
            self._show(Sight(scene, self._phase, self._score))
        return dropped + scored

    def scene(self, arena: int) -> Scene | None:
        if (scene := super().scene(arena)) is None:
            return None
        person = scene.ships[ENEMY].model_copy(update={"name": "person"})
        return scene.model_copy(update={"ships": (scene.ships[LEARNER], person)})

    @property
    def _phase(self) -> Phase:
        if not self._present:
            return "away"
        return "ready" if self._begins_at is None or self._now < self._begins_at else "flying"

    def _begin(self, arena: int, setup: Setup, values: Values, seed: int) -> None:
        super()._begin(arena, setup, values, seed)
        self._begins_at = None

    def _advance(self, frames: int) -> int:
        match, played = self.matches[0], 0
        while played < frames and self._phase == "flying" and match.clock.frames_left > 0:
            keys = self._pressed.take()
            turn = ("left" in keys) - ("right" in keys)
            as_array(match.states[ENEMY].genes)[:3] = turn, "thrust" in keys, "fire" in keys
            played += super()._advance(1)
            ours, theirs = (
                int(ship_at(state_at(match.duel_address), side).fate) for side in (ENEMY, LEARNER)
            )
            self._add(kills=theirs == SHOT, enemy_deaths=theirs != UNHARMED)
            self._add(enemy_kills=ours == SHOT, deaths=ours != UNHARMED)
        return played

    def _add(self, **counts: int) -> None:
        sums = {name: getattr(self._score, name) + count for name, count in counts.items()}
        self._score = replace(self._score, **sums)
