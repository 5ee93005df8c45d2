"""The frames that a server would send to one ship of the arena.

`BotView` reads them from the game's state. `Scoreboard` adds the server's score list and
announcements, which bots read and the arena has no other use for. Its ratings, multipliers and
wordings are those of Xpilot 4.5.5 with its default options.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from arena.bots.commands import Lock
from arena.bots.wire import NO_TEAM, BotStanding, BotWelcome, Frame, shortest
from arena.jit.groups import GROUP
from arena.jit.pointers import address_of, records_at
from arena.jit.structs import as_array
from arena.maps.world import World
from arena.physics import fates
from arena.physics.state import NOBODY, GameState, Shot, ships_of
from arena.units import CLICK_BITS, RADAR_CELLS

_WALL_SCORE, _CANNON_SCORE = 2000, -1436  # their ratings, as if they were players
_OWN_FAULT, _COLLISION, _SHOVE, _CANNON_SHOT = 0.5, 0.33, 0.5, 0.25  # shares of a rating
_STATE_FIELDS = ["frame", "shot_count", "death_count", "round_began_at"]
_SHIP_FIELDS = ["alive", "x", "y", "heading", "shielded"]


def rating(winner: float, loser: float) -> float:
    """The points at stake between two scores: 10 when they are level, and 20 at most."""
    points = 10240 / (abs(winner - loser) + 1024)
    return points if winner >= loser else 20 - points


@dataclass
class Player:
    name: str
    team: int
    score: float = 0.0
    deaths: int = 0
    round_kills: int = 0
    round_deaths: int = 0

    @property
    def ratio(self) -> float:
        return self.round_kills / (self.round_deaths + 1)


class Scoreboard:
    """One bot's copy."""

    def __init__(self, own: int, has_teams: bool) -> None:
        """Without teams, a player's `team` is a side of its own, which no client is told of."""
        self.players: list[Player] = []
        self.messages: list[str] = []
        self._awards: list[tuple[str, float]] = []
        self._own, self._has_teams = own, has_teams

    def admit(self, players: list[Player]) -> None:
        self.players = players
        for player in reversed(players):
            who = f"palpilot, team {player.team}" if self._has_teams else "palpilot"
            self.messages.insert(0, f'{player.name} ({who}) has entered "Arena", made by palpilot.')

    def take_news(self) -> tuple[list[str], list[tuple[str, float]]]:
        """The messages, and this bot's points with their labels, since the last call."""
        news, self.messages, self._awards = (self.messages, self._awards), [], []
        return news

    def standings(self, lives_left: Sequence[int] | None) -> list[BotStanding]:
        lives = lives_left or [player.deaths for player in self.players]
        teams = [player.team if self._has_teams else NO_TEAM for player in self.players]
        return [
            BotStanding(number, player.name, teams[number], lives[number], player.score)
            for number, player in enumerate(self.players)
        ]

    def record(self, ship_fates: Sequence[int], killers: Sequence[int]) -> None:
        """One frame's deaths."""
        for number, (fate, killer) in enumerate(zip(ship_fates, killers, strict=True)):
            if fate in (fates.UNHARMED, fates.ROUND_ENDED):
                continue
            victim = self.players[number]
            victim.deaths += 1
            victim.round_deaths += 1
            if fate == fates.COLLIDED and ship_fates[killer] == fate and killers[killer] == number:
                if number < killer:
                    self._crash(victim, self.players[killer])
            elif fate in (fates.SHOT, fates.COLLIDED):
                self._kill(victim, self.players[killer], by_shot=fate == fates.SHOT)
            else:
                self._accident(victim, fate, killer)

    def end_round(self, survivors: Sequence[int]) -> None:
        teams = {self.players[number].team for number in survivors}
        team = teams.pop() if len(teams) == 1 else None
        won = f"Team {team} has won the game by staying alive"
        if survivors and not self._has_teams:
            won = f"{self.players[survivors[0]].name} has won the game"
        self.messages.append(f" < {'We have a draw' if team is None else won}! >")
        mean = fmean(player.score for player in self.players)
        deadliest = self._reward_deadliest(mean)
        for player in self.players:
            if player.team == team and player not in deadliest:
                self._award(player, "[Winner]", player.ratio * rating(player.score, mean))
            player.round_kills = player.round_deaths = 0

    def _reward_deadliest(self, mean: float) -> list[Player]:
        ratio = max(player.ratio for player in self.players)
        best = [player for player in self.players if player.ratio == ratio > 0]
        if not best:
            self.messages.append("There is no Deadly Player")
            return best
        *others, last = best
        record = f"{best[0].round_kills}/{best[0].round_deaths}"
        if others:
            names = f"{', '.join(player.name for player in others)} and {last.name}"
            self.messages.append(f"{names} are the Deadly Players with kill ratios of {record}.")
            for player in best:
                share = rating(player.score, mean) / len(best) + 1
                self._award(player, "[Deadly]", int(ratio * share))
        else:
            self.messages.append(
                f"{last.name} is the Deadliest Player with a kill ratio of {record}."
            )
            self._award(last, "[Deadliest]", ratio * rating(last.score, mean))
        return best

    def _crash(self, first: Player, second: Player) -> None:
        self.messages.append(f"{first.name} and {second.name} crashed.")
        losses = rating(second.score, first.score), rating(first.score, second.score)
        self._award(first, second.name, -_COLLISION * losses[0])
        self._award(second, first.name, -_COLLISION * losses[1])

    def _kill(self, victim: Player, killer: Player, by_shot: bool) -> None:
        if by_shot:
            self.messages.append(f"{victim.name} was killed by a shot from {killer.name}.")
        else:
            self.messages.append(f"{killer.name} ran over {victim.name}.")
        self._transfer(victim, killer, 1 if by_shot else _COLLISION)

    def _transfer(self, victim: Player, killer: Player, share: float) -> None:
        points = share * rating(killer.score, victim.score)
        killer.round_kills += 1
        self._award(killer, victim.name, -points if killer.team == victim.team else points)
        self._award(victim, killer.name, -points)

    def _accident(self, victim: Player, fate: int, killer: int) -> None:
        name = victim.name
        wording, label, rival, share = {
            fates.SHOT_ITSELF: (
                f"was killed by a shot from {name}.  How strange!",
                *(name, 0, _OWN_FAULT),
            ),
            fates.CRASHED_FAST: ("smashed against a wall.", "[Wall]", _WALL_SCORE, 1),
            fates.CRASHED_ASKEW: ("was trashed against a wall.", "[Wall]", _WALL_SCORE, 1),
            fates.HIT_CANNON: ("smashed against a cannon.", "[Cannon]", _WALL_SCORE, 1),
            fates.SHOT_BY_CANNON: ("was hit by cannonfire.", "Cannon", _CANNON_SCORE, _CANNON_SHOT),
            fates.HIT_BY_DEBRIS: (
                "succumbed to an explosion.",
                *("[Explosion]", 0, _OWN_FAULT * _COLLISION),
            ),
            fates.SELF_DESTRUCTED: ("has committed suicide.", "", 0, 0),
        }[fate]
        if killer != NOBODY and (helper := self.players[killer]) is not victim:
            by_debris = fate == fates.HIT_BY_DEBRIS
            wording = f"{wording[:-1]} {'from' if by_debris else 'with help from'} {helper.name}."
            self._transfer(victim, helper, _COLLISION if by_debris else _SHOVE)
        else:
            self._award(victim, label, -share * rating(rival, victim.score))
        self.messages.append(f"{name} {wording}")

    def _award(self, player: Player, label: str, points: float) -> None:
        player.score += points
        if player is self.players[self._own] and points:
            self._awards.append((label, points))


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
        self._header: Any = records_at(GameState.dtype, address_of(state), 1)[_STATE_FIELDS]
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
            (ship, ship_x >> CLICK_BITS, ship_y >> CLICK_BITS, its_heading, its_shield)
            for ship, (living, ship_x, ship_y, its_heading, its_shield) in enumerate(self._ships)
            if living and ship != own
        ]
        fields = [field[: self._shot_count].tolist() for field in self._shot_fields]
        shots = [
            (u >> CLICK_BITS, v >> CLICK_BITS)
            for u, v, owner, team in zip(*fields, strict=True)
            if not (self._immune_to_own if owner == own else team == self._immune_to_team)
        ]
        hidden = self.lock.hidden_on_radar(number)
        radar = [
            (ship_x * RADAR_CELLS // self._width, ship_y * self._radar_height // self._height)
            for ship, ship_x, ship_y, _, _ in ships
            if ship != hidden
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
        dx = (x >> CLICK_BITS) - (own_x >> CLICK_BITS)
        dy = (y >> CLICK_BITS) - (own_y >> CLICK_BITS)
        if self._wraps:
            return complex(shortest(dx, self._width), shortest(dy, self._height))
        return complex(dx, dy)
