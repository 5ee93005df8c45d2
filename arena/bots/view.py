"""The frames that a server would send to one ship of the arena."""

from typing import Any

import numpy as np

from arena.bots.lock import Lock
from arena.bots.scoreboard import Scoreboard
from arena.bots.wire import BotStanding, BotWelcome, Frame, shortest
from arena.jit.groups import GROUP
from arena.jit.pointers import address_of, array_at, records_at
from arena.jit.structs import as_array
from arena.maps.world import World
from arena.physics.state import GameState, Shot, ships_of
from arena.units import CLICK_BITS, RADAR_CELLS

_STATE_FIELDS = ["frame", "shot_count", "death_count", "round_began_at"]
_SHIP_FIELDS = ["alive", "x", "y", "heading", "shielded"]


def welcome_to(world: World, seed: int | None) -> BotWelcome:
    shapes = as_array(world.blocks)[: world.rows * world.columns]["solid"]
    rows = (shapes != 0).astype(np.uint8).reshape(world.rows, world.columns)
    settings = int(world.shot_speed), int(world.fire_repeat), int(world.fps)
    return BotWelcome([row.tobytes() for row in rows], bool(world.wraps), *settings, seed)


class BotView:
    """Call `look` after each frame of the game. The arrays here are views of its state."""

    def __init__(self, state: GameState, world: World, own: int) -> None:
        self._own, self._respawn_frames = own, int(world.respawn_frames)
        self._all = ships_of(state)
        self._ship_fields, self._lives = self._all[_SHIP_FIELDS], self._all["lives_left"]
        self._header: Any = array_at(GameState, address_of(state), 1)[_STATE_FIELDS]
        self._velocity = self._all[["vx", "vy"]]
        self._wait_fields = self._all[["x", "y", "home", "respawn_at"]]
        self._bases = as_array(world.bases)[["x", "y"]]
        groups = -(-state.shot_capacity // GROUP)
        shots = records_at(Shot.group, address_of(state) + state.shots_start, groups)
        self._shot_fields = [shots[field].flat for field in ("x", "y", "owner", "team")]
        self.teams: list[int] = self._all["team"].tolist()
        self.lock = Lock(own, self.teams, self._offset)
        self._width, self._height = int(world.width) >> CLICK_BITS, int(world.height) >> CLICK_BITS
        self._radar_height = int(world.radar_rows)
        self._wraps = bool(world.wraps)
        self._immune_to_own = bool(world.self_immunity)
        self._immune_to_team = self.teams[own] if world.team_immunity else None
        self.look()

    def look(self) -> None:
        self._ships: list[Any] = self._ship_fields.tolist()
        self.number, self._shot_count, self.death_count, round_began_at = self._header.item(0)
        self.alive: bool = self._ships[self._own][0]
        self.round_ended: bool = round_began_at == self.number

    def frame(self, board: Scoreboard, standings: list[BotStanding]) -> Frame:
        own, alive, number = self._own, self.alive, self.number
        watched = own if alive else self._watched()
        watched_alive, x, y, heading, shielded = self._ships[watched]
        vx, vy = self._velocity.item(watched)
        if not watched_alive:
            (x, y), vx, vy = self._glide(watched, number), 0, 0
        ships = [
            (ship, it[1] >> CLICK_BITS, it[2] >> CLICK_BITS, it[3], it[4])
            for ship, it in enumerate(self._ships)
            if it[0] and ship != own
        ]
        fields = [field[: self._shot_count].tolist() for field in self._shot_fields]
        shots = [
            (u >> CLICK_BITS, v >> CLICK_BITS)
            for u, v, owner, team in zip(*fields, strict=True)
            if not (self._immune_to_own if owner == own else team == self._immune_to_team)
        ]
        hidden = self.lock.hidden_on_radar(number)
        radar = [
            (it[1] * RADAR_CELLS // self._width, it[2] * self._radar_height // self._height)
            for it in ships
            if it[0] != hidden
        ]
        return Frame(
            *(number, own, alive, x >> CLICK_BITS, y >> CLICK_BITS, int(vx), int(vy)),
            *(heading, shielded, ships, shots, radar, *self.lock.reading()),
            *(standings, *board.take_news()),
        )

    def _watched(self) -> int:
        """A ship that is out of the round watches the one that it has locked, or the nearest."""
        if self._lives[self._own] >= 0:
            return self._own
        if self.lock.target is None or not self._ships[self.lock.target][0]:
            self.lock.take_nearest()
        return self._own if self.lock.target is None else self.lock.target

    def _glide(self, ship: int, frame: int) -> tuple[int, int]:
        """A dead player's view moves to its base while it waits."""
        x, y, home, respawn_at = self._wait_fields.item(ship)
        base_x, base_y = self._bases.item(home)
        left = max(0, respawn_at - frame) / self._respawn_frames
        return int(base_x + left * (x - base_x)), int(base_y + left * (y - base_y))

    def _offset(self, ship: int) -> complex | None:
        alive, x, y, _, _ = self._ships[ship]
        if not alive:
            return None
        _, own_x, own_y, _, _ = self._ships[self._own]
        dx, dy = (
            (x >> CLICK_BITS) - (own_x >> CLICK_BITS),
            (y >> CLICK_BITS) - (own_y >> CLICK_BITS),
        )
        if self._wraps:
            return complex(shortest(dx, self._width), shortest(dy, self._height))
        return complex(dx, dy)
