"""One arena in which a person flies the first of the enemy's ships."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from agent.arenas.base import Ended, Schedule
from agent.arenas.builtin import BuiltInArenas
from arena.game.setups import Lineup, Setup
from arena.units import DEGREES_PER_HEADING
from protocol.genes import Values
from protocol.plumbing.errors import InputError
from protocol.scenes import Scene

SILENCE_SECONDS = 1.0  # from the page, which speaks four times a second
IDLE_SECONDS = 10.0  # with no key down, after which the person has left
READY_SECONDS = 1.0  # for finding one's ship before a game begins

Key = Literal["left", "right", "thrust", "fire", "shield"]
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


class PlayView(NamedTuple):
    scene: Scene
    phase: Phase
    score: dict[str, int]  # since play began; the enemy is the learning side


class HumanArena(BuiltInArenas):
    """It stands still while the person is away, and a trial that they left is not scored.

    Outside trials the game has no clock, and a new champion takes over in flight.
    """

    def __init__(
        self, schedule: Schedule[Setup], pressed: PressedKeys, show: Callable[[PlayView], None]
    ) -> None:
        super().__init__(schedule, count=1, speed=1)
        self.trial_seconds += READY_SECONDS
        self._pressed, self._show = pressed, show
        self._score = dict.fromkeys(("kills", "deaths", "trials_scored", "trials_dropped"), 0)
        self._turn = self._turn_frames = 0  # the turn key that is held, and for how long
        self._present = False
        self._begins_at: float | None = None  # None until the wait before a game has begun
        self._now = 0.0

    @property
    def free(self) -> int:
        return super().free if self._present else 0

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
        self._score["trials_scored"] += len(scored)
        self._score["trials_dropped"] += len(dropped)
        if scene := self.scene(0):
            theirs = {"enemy_kills": self.totals.kills, "enemy_deaths": self.totals.deaths}
            self._show(PlayView(scene, self._phase, self._score | theirs))
        return dropped + scored

    @property
    def _phase(self) -> Phase:
        if not self._present:
            return "away"
        return "ready" if self._begins_at is None or self._now < self._begins_at else "flying"

    def _begin(self, arena: int, setup: Setup, values: Values, seed: int) -> None:
        super()._begin(arena, setup, values, seed)
        if arena not in self.trials:
            self._playing[arena].games.lift_clock(arena)
        self._begins_at = None

    def _lineup(self, setup: Setup) -> Lineup:
        lineup, person = super()._lineup(setup), setup.conditions.ships
        ships = list(lineup.ships)
        if person == len(ships):
            raise InputError("you fly one of the enemies, so live.enemies must be 1 or more")
        ships[person] = replace(ships[person], pilot=None, values=None, name="person")
        return replace(lineup, ships=tuple(ships))

    def _advance(self, frames: int) -> int:
        played, stage = 0, self._playing.get(0)
        while stage and played < frames and self._phase == "flying" and not stage.games.over[0]:
            person, keys = (0, stage.setup.conditions.ships), self._pressed.take()
            action, before = stage.games.actions[person], stage.games.tallies[person].copy()
            action.turn = self._degrees(("left" in keys) - ("right" in keys))
            action.thrust, action.fire = "thrust" in keys, "fire" in keys
            action.shield, action.refuel = "shield" in keys, True
            played += super()._advance(1)
            for name in ("kills", "deaths"):
                self._score[name] += int(stage.games.tallies[person][name] - before[name])
        return played

    def _degrees(self, turn: int) -> float:
        """A tap turns by one heading, for aiming; a held key gathers speed up to the limit."""
        self._turn_frames = self._turn_frames + 1 if turn == self._turn else 1
        self._turn = turn
        return turn * self._turn_frames * DEGREES_PER_HEADING
