"""What the server does with a client's commands, applied to a ship of the arena.

The server acts on changes of keys. It forgets them all when a ship respawns, and learns again of
those that the client holds from its next key command of any kind. Some keys work its `Lock` on
another ship, which gives a bot that ship's bearing and distance at any range.
"""

from cmath import phase
from collections.abc import Callable, Iterable, Sequence
from math import tau
from typing import Any

import numpy as np

from arena.bots import wire
from arena.bots.wire import PRESS, RELEASE, SETTING_UNIT, Command, Key, clamp
from arena.maps.world import World
from arena.physics.state import NOBODY, GameState, base_user_at, ship_at, ships_of
from arena.units import BLOCK, HEADINGS

_LOCK_KEYS = Key.LOCK_CLOSE, Key.LOCK_NEXT_CLOSE, Key.LOCK_NEXT, Key.LOCK_PREVIOUS, Key.COMPASS
_BLINK_PERIOD, _BLINK_SHOWN = 5, 3  # frames
SELF_DESTRUCT_FRAMES = 150
_CONTROLS = ["fire", "thrust", "turn_key", "shield", "refuel", "self_destruct"]
_FULL_TURN_SPEED = wire.TURN_SPEEDS[1]

# Plain numbers, because looking up an enum's member costs as much as the rest of a command.
_THRUST, _LEFT, _RIGHT, _FIRE = map(int, (Key.THRUST, Key.TURN_LEFT, Key.TURN_RIGHT, Key.FIRE))
_SHIELD, _REFUEL, _SELF_DESTRUCT = map(int, (Key.SHIELD, Key.REFUEL, Key.SELF_DESTRUCT))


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
        rivals = (ship for ship, team in enumerate(self._teams) if team != self._teams[self._own])
        offsets = {ship: self._offset(ship) for ship in rivals}
        distances = {ship: abs(offset) for ship, offset in offsets.items() if offset is not None}
        return sorted(distances, key=distances.__getitem__)


class ShipControls:
    def __init__(self, state: GameState, world: World, index: int, lock: Lock) -> None:
        self._state, self._world, self._index, self._lock = state, world, index, lock
        ships = ships_of(state)
        self._ship: Any = ships.view((np.void, ships.dtype))[index]  # quicker than a record
        self._controls = ships["controls"][_CONTROLS][index : index + 1]
        self._power = 0
        self._held: set[int] = set()
        self._turn_speed, self._resistance = _FULL_TURN_SPEED, 0.0
        self.respawn()

    def respawn(self) -> None:
        self._known: set[int] = set()  # the keys that the server knows to be down
        self._forgotten = True
        self._key_turn_speed = 0.0  # the turn speed when a turn key last changed
        self._shield = bool(self._world.allow_shields)  # up from birth until the key is let go
        self._countdown = 0
        self._applied: tuple[object, ...] = ()

    def apply(self, commands: Iterable[Command], alive: bool, frame: int) -> None:
        """Set the ship's controls for the frame after `frame`."""
        fire = False
        for operation, value in commands:
            if operation > RELEASE:
                self._adjust(operation, value, alive)
                continue
            (self._held.add if operation == PRESS else self._held.discard)(value)
            if self._forgotten:
                self._forgotten = False
                for key in sorted(self._held - {value}):
                    self._change(key, True, alive)
            if (operation == PRESS) != (value in self._known):
                self._change(value, operation == PRESS, alive)
                fire |= value == _FIRE and not self._ship["shielded"]
        if alive:
            self._steer(fire and frame + 1 >= self._ship["gun_ready_at"])

    def _change(self, key: int, down: bool, alive: bool) -> None:
        (self._known.add if down else self._known.discard)(key)
        if key in (_LEFT, _RIGHT):
            self._key_turn_speed = self._turn_speed
        elif key == _SHIELD:
            self._shield = down
            if self._ship["shielded"] and not down:  # the gun waits, even if it is raised again
                self._ship["shielded"] = False
                self._ship["gun_ready_at"] = self._state.frame + 1 + self._world.fire_repeat
        elif down and key == _SELF_DESTRUCT and alive:
            self._countdown = 0 if self._countdown else SELF_DESTRUCT_FRAMES
        elif down and key in _LOCK_KEYS:
            self._lock.press(key)
        elif down and key == Key.HOME:
            self._change_home()

    def _change_home(self) -> None:
        """To the base under the ship, if it is free and may be its team's."""
        ship, world = ship_at(self._state, self._index), self._world
        for number in range(world.base_count):
            base, user = world.bases[number], base_user_at(self._state, number)
            beneath = (base.x // BLOCK, base.y // BLOCK) == (ship.x // BLOCK, ship.y // BLOCK)
            if beneath and user.value == NOBODY and (base.team == ship.team or not world.team_play):
                base_user_at(self._state, ship.home).value = NOBODY
                ship.home, user.value = number, self._index

    def _adjust(self, operation: int, value: int, alive: bool) -> None:
        if operation == wire.POWER:
            self._power = value
        elif operation == wire.TURN_SPEED:
            self._turn_speed = clamp(value / SETTING_UNIT, wire.TURN_SPEEDS)
        elif operation == wire.RESISTANCE:
            self._resistance = clamp(value / SETTING_UNIT, wire.RESISTANCES)
            self._ship["turn_resistance"] = self._resistance
        elif alive:
            self._push(value)

    def _push(self, move: int) -> None:
        """Each pointer move is scaled and limited by itself. One of 0 counts as clockwise."""
        size, side = abs(move) * self._turn_speed / _FULL_TURN_SPEED, 1 if move < 0 else -1
        if self._resistance:
            self._ship["turn_rate"] += side * clamp(size, wire.TURN_SPEEDS)
        else:
            self._ship["fine_heading"] = (self._ship["fine_heading"] + side * size) % HEADINGS

    def _steer(self, fire: bool) -> None:
        known = self._known
        destructs = self._countdown == 1
        self._countdown -= self._countdown > 0
        turn = (_LEFT in known) - (_RIGHT in known)
        shield = self._shield and not fire
        state = fire, _THRUST in known, turn, shield, _REFUEL in known, destructs
        if (state, self._key_turn_speed, self._power) != self._applied:
            self._applied = state, self._key_turn_speed, self._power
            self._ship["turn_speed"] = self._key_turn_speed
            self._ship["power"] = clamp(self._power / SETTING_UNIT, wire.POWERS)
            self._controls[0] = state
