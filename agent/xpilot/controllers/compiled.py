"""A compiled pilot on a real server, flown by the arena's own frame cycle.

The arena lists shots oldest first, whereas a server shuffles them in every frame. Where two trails
fit one shot, the senses take the one at the shot's own place in the list, so a shuffled list would
now and then give a false velocity. `ShotOrder` therefore steadies it first.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # it imports a part at its first use, so only the real game waits for `optimize`
from numpy.typing import NDArray

from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import OwnShip, ServerFrame
from agent.xpilot.kernels import NearestEnemy, ServerShip, ServerTrial, kernels
from agent.xpilot.session.events import ClientEvent, Spawned
from agent.xpilot.view import GameView
from arena.bots.wire import Key
from arena.game.failures import pilot_failure
from arena.game.pilot_state import set_pilot
from arena.jit.pointers import address_of
from arena.maps.world import World
from arena.pilots.loading import Flyer
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS
from arena.units import CLICKS, VIEW_REACH
from protocol.genes import Values

_REACH = 64  # pixels between where a shot is expected and where it may be found
_UNANSWERED = 256  # inputs remembered until the server echoes them
_SHIELD_PRESSED = PlayerInput(shield=True)
_NO_ID = -1


class ShotOrder:
    """Positions are complex numbers here. `size` is the map's, if its edges are joined."""

    def __init__(self, size: tuple[int, int] | None) -> None:
        self._size, self._frame = size, 0
        self._points = self._velocities = np.zeros(0, complex)

    def arrange(self, shots: Sequence[tuple[int, int]], frame: int) -> NDArray[np.float64]:
        """A row of x and y for each shot. Those of the last frame keep their order."""
        points = np.array(shots, float).reshape(-1).view(complex)
        velocities, frames = np.zeros_like(points), max(1, frame - self._frame)
        if len(points) and len(self._points):
            expected = self._points + frames * self._velocities
            misses = self._short_way(points - expected[:, np.newaxis])
            distances = np.minimum(abs(misses), _REACH)
            old, new = scipy.optimize.linear_sum_assignment(distances)
            found = distances[old, new] < _REACH
            old, new = old[found], new[found]
            velocities[new] = self._velocities[old] + misses[old, new] / frames
            places = np.full(len(points), len(self._points))
            places[new] = old
            order = places.argsort(kind="stable")
            points, velocities = points[order], velocities[order]
        self._points, self._velocities, self._frame = points, velocities, frame
        return points.view(float).reshape(-1, 2)

    def _short_way(self, offsets: NDArray[np.complex128]) -> NDArray[np.complex128]:
        if self._size:
            for part, length in zip((offsets.real, offsets.imag), self._size, strict=True):
                part -= np.rint(part / length) * length
        return offsets


class CompiledController:
    def __init__(self, trial: ServerTrial, view: GameView, world: World) -> None:
        self._pilot, self._power = trial.setup.pilot, trial.setup.conditions.power
        self._view, self._world, self._kernels = view, world, kernels()
        self._width, self._height = int(world.width) // CLICKS, int(world.height) // CLICKS
        self._wraps, self._allows_shields = bool(world.wraps), bool(world.allow_shields)
        self._ships: Any = ServerShip.array(1)
        self._shots = self._ships["shots"][0].view(self._ships["shots"].dtype["x"]).reshape(-1, 2)
        self._shot_order = ShotOrder((self._width, self._height) if self._wraps else None)
        self._others = self._ships["others"][0]
        states, flyer = self._ships["state"], Flyer(self._pilot, trial.values)
        self._storage = set_pilot(states, flyer, trial.setup.conditions, world, True)
        self._state = states[0]
        self._state.logbook_address = address_of(view.logbook)
        seeds = np.random.SeedSequence(trial.seed).generate_state(2, np.uint64)
        self._state.pilot_rng.state, self._state.link_rng.state = seeds
        self._life_begins = True
        self._echo = self._decided = 0  # frames
        self._in_flight: deque[tuple[int, int]] = deque(maxlen=_UNANSWERED)
        self._shield_key_down = self._releasing_shield = False
        self._shield_released_at = 0  # a key sequence number

    @property
    def rule(self) -> str:
        """The one that the pilot follows now, if it names its rules."""
        names, index = self._pilot.rules, int(self._state.rule)
        return names[index] if 0 <= index < len(names) else ""

    def take_genes(self, values: Values) -> None:
        """In mid-flight, with all that it knows of the game."""
        self._storage.genes[0] = self._pilot.stored(values)

    def handle(self, event: ClientEvent) -> None:
        self._life_begins |= isinstance(event, Spawned)

    def answer(self, frame: ServerFrame) -> Sequence[PlayerInput]:
        own = frame.own
        # The kernels trust a position to be on the map.
        if not (own and own.alive and 0 <= own.x < self._width and 0 <= own.y < self._height):
            self._shield_key_down = False
            return ()
        if self._life_begins:
            self._life_begins, self._echo = False, frame.number
            self._in_flight.clear()
            self._kernels.begin(self._ships, frame.number)
        while self._in_flight and self._in_flight[0][0] <= frame.key_echo:
            _, self._echo = self._in_flight.popleft()
        shots = self._shot_order.arrange(frame.shots[:MAX_SEEN_SHOTS], frame.number)
        self._shots[: len(shots)] = shots
        enemy = self._nearest_enemy(frame, own)
        counts = len(shots), self._list_others(frame, own, enemy)
        seen = self._kernels.look(
            self._ships, frame.number, self._echo, own, frame.shielded, enemy, *counts
        )
        if seen and (policy := self._pilot.policy):
            decision, inputs = self._state.decision, self._storage.memory["inputs"][0]
            decision.turn, decision.thrust, decision.fire = policy.decide(inputs)
        turn, thrust, fire, shield, refuel, self._decided, failed = self._kernels.act(self._ships)
        if failed:
            raise pilot_failure(self._pilot, self._state)
        press_first = self._work_shield(frame, shield)
        # A fire key that goes down behind a shield is ignored even after the shield has gone.
        blocked = frame.shielded and not (self._releasing_shield or self._release_in_flight(frame))
        keys = (Key.REFUEL,) if refuel else ()
        answer = PlayerInput(turn, thrust, fire and not blocked, self._power, shield, keys)
        if refuel and not press_first:  # a server lets go of both keys when they cannot work
            return replace(answer, turn=0, thrust=False, other_keys=()), answer
        return (_SHIELD_PRESSED, answer) if press_first else (answer,)

    def sent(self, key_sequence: int) -> None:
        self._in_flight.append((key_sequence, self._decided))
        if self._releasing_shield:
            self._shield_released_at, self._releasing_shield = key_sequence, False

    def _work_shield(self, frame: ServerFrame, wanted: bool) -> bool:
        """Whether to press the key first: the shield of a new ship drops only on a release."""
        unasked = self._allows_shields and frame.shielded and not self._shield_key_down
        press_first = unasked and not wanted and not self._release_in_flight(frame)
        self._releasing_shield = press_first or (self._shield_key_down and not wanted)
        self._shield_key_down = wanted
        return press_first

    def _release_in_flight(self, frame: ServerFrame) -> bool:
        return frame.key_echo < self._shield_released_at

    def _nearest_enemy(self, frame: ServerFrame, own: OwnShip) -> NearestEnemy:
        nearest, least = NearestEnemy(False, False, _NO_ID, own.x, own.y, 0, False), math.inf
        for player, ship in frame.ships.items():
            distance = math.hypot(*self._offset(own, ship.x, ship.y))
            if distance < least and player in self._view.enemies:
                nearest, least = NearestEnemy(True, True, player, *ship), distance
        # The view is a square, so a ship in its corner may be farther than one outside it.
        for x, y in frame.radar if least > VIEW_REACH else ():
            dx, dy = self._offset(own, x, y)
            unseen = not nearest.in_view or max(abs(dx), abs(dy)) >= VIEW_REACH
            if (distance := math.hypot(dx, dy)) < least and unseen and self._may_be_another(frame):
                nearest = NearestEnemy(True, False, _NO_ID, int(x), int(y), 0, False)
                least = distance
        return nearest

    def _may_be_another(self, frame: ServerFrame) -> bool:
        """Whether the radar shows more enemies than are in view."""
        return len(frame.radar) > len(self._view.enemies.intersection(frame.ships))

    def _list_others(self, frame: ServerFrame, own: OwnShip, enemy: NearestEnemy) -> int:
        """Fill the row of the other ships in view, nearest first. Returns their number."""
        if len(frame.ships) == enemy.in_view:
            return 0
        others = [
            (player, ship.x, ship.y, ship.heading, player not in self._view.enemies, ship.shielded)
            for player, ship in frame.ships.items()
            if player != enemy.id
        ]
        others.sort(key=lambda other: math.hypot(*self._offset(own, *other[1:3])))
        del others[MAX_OTHERS:]
        self._others[: len(others)] = others
        return len(others)

    def _offset(self, own: OwnShip, x: float, y: float) -> tuple[float, float]:
        if self._wraps:
            return math.remainder(x - own.x, self._width), math.remainder(y - own.y, self._height)
        return x - own.x, y - own.y
