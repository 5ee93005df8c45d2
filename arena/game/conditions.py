"""Conditions, which may differ between two arenas, and a trial's rules, which may not."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from arena.pilots.loading import BUILT_IN
from arena.units import FPS, MAX_POWER, MAX_SHIPS, MIN_POWER
from protocol.plumbing.models import AnyCase, Strict

MAX_LAG = 32
MAX_JITTER = 15
KILL_POINTS = 1000
DEATH_FRAMES = 20 * FPS  # taken off the clock
SERVER_ROBOT = "server-robot"  # as an opponent: a real server's own, not the arena's `robot`
BUILT_IN_FITNESS = ("combat", "survival")

SensesKind = Annotated[Literal["exact", "client"], AnyCase]
Respawn = Annotated[Literal["random", "home"], AnyCase]


def _word_or_file(*words: str) -> AfterValidator:
    """One of these words counts in any letter case. A file's name is left as it is."""
    return AfterValidator(lambda name: word if (word := name.strip().lower()) in words else name)


class Handicaps(Strict):
    """What holds one ship back."""

    lag: int = Field(0, ge=0, le=MAX_LAG)
    jitter: int = Field(0, ge=0, le=MAX_JITTER)
    every: int = Field(1, ge=1, le=FPS)
    drop: float = Field(0, ge=0, lt=1)
    power: float = Field(45, ge=MIN_POWER, le=MAX_POWER)
    turn_limit: float = Field(15, ge=0, le=180)
    shot_speed: float | None = Field(None, ge=1, le=1000)  # None: the map's


class Conditions(Handicaps):
    """A game as the learning side meets it. The handicaps are those of its own ships."""

    map: str = "box"
    walls_only: bool = False
    map_rules: bool = False  # keep the map's frame rate, lives and team bases
    respawn: Respawn = "random"
    lives: int = Field(0, ge=0, le=1000)  # in a round; 0 sets no limit of its own
    senses: SensesKind = "exact"
    ships: int = Field(1, ge=1, le=MAX_SHIPS)  # on our team, each with the same genes
    opponent: Annotated[str, _word_or_file(*BUILT_IN, SERVER_ROBOT)] = "sel"
    style: dict[str, float] = {}  # values for the opponent's genes
    enemies: int = Field(1, ge=0, lt=MAX_SHIPS)  # ships that the opponent flies
    enemy_teams: int = Field(1, ge=1, lt=MAX_SHIPS)  # among which they are dealt
    enemy: Handicaps = Handicaps()

    @model_validator(mode="after")
    def _count_ships(self) -> Self:
        if (total := self.ships + self.enemies) > MAX_SHIPS:
            raise ValueError(f"ships and enemies make {total}, and a game holds {MAX_SHIPS}")
        if self.enemy_teams > max(1, self.enemies):
            raise ValueError(f"enemy_teams is {self.enemy_teams}, with {self.enemies} enemies")
        return self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With keys such as `lag` or `style.aim_error` set anew. A new opponent drops the style."""
        fields = self.model_dump()
        opponent = changes.get("opponent", self.opponent)
        if opponent != self.opponent and type(self)(opponent=opponent).opponent != self.opponent:
            fields["style"] = {}
        for key, value in changes.items():
            table, dot, name = key.partition(".")
            if dot and table in ("style", "enemy"):
                fields[table] = fields[table] | {name: value}
            else:
                fields[key] = value
        return self.model_validate(fields)


class Rules(Strict):
    """`combat`: a point a frame alive and 1,000 a kill, on a clock that deaths shorten.

    `survival`: one life from a fixed base, scored as its frames squared.
    A file: the game of `combat`, scored by the file's function.
    """

    fitness: Annotated[str, _word_or_file(*BUILT_IN_FITNESS)] = "combat"
    frames: int = Field(120 * FPS, ge=1, le=1_000_000)
