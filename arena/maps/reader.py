"""Maps: blocks, bases and physics options, and the refusal of what the arena cannot play."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from arena import units
from arena.maps.xpfile import read_options
from protocol.common.errors import InputError, explain

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.xp"))}
MAX_FILE_BYTES = 4_000_000

_SHAPES = {"x": units.WALL, "#": units.WALL, **units.SLOPES}
_BASES = "_0123456789"
_MISSING_BLOCKS = {
    "cannons": "rdfc",
    "wormholes": "@()",
    "gravity blocks": "+-><imjk",
    "friction blocks": "z",
    "treasures": "*^",
    "targets": "!",
}
_DEFAULT_HULL = "(sh:15,0-9,8-9,-8)"
_ITEM_OPTION = re.compile(r"item(?!concentrator)\w+prob")


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True)


class Physics(_Options):
    """The options that the arena obeys. The defaults are the server's."""

    ship_mass: float = Field(20, alias="shipmass", gt=0, le=1e4)
    shot_mass: float = Field(0.1, alias="shotmass", ge=0, le=1e3)
    shot_speed: float = Field(21, alias="shotspeed", ge=1, le=1e3)
    shot_life: int = Field(60, alias="shotlife", ge=1, le=100_000)
    fire_repeat: int = Field(2, alias="firerepeatrate", ge=1, le=100_000)
    max_shots: int = Field(256, alias="maxplayershots", ge=0, le=100_000)
    initial_fuel: int = Field(1000, alias="initialfuel", ge=0, le=100_000)
    bounce_speed: float = Field(20, alias="maxunshieldedwallbouncespeed", ge=0)
    bounce_angle: float = Field(30, alias="maxunshieldedplayerwallbounceangle", ge=0, le=360)
    bounce_brake: float = Field(0.89, alias="playerwallbouncebrakefactor", ge=0, le=1)
    bounce_drain: float = Field(1, alias="wallbouncefueldrainmult", ge=0, le=1000)
    edge_bounce: bool = Field(True, alias="edgebounce")
    self_immunity: bool = Field(False, alias="selfimmunity")


class _Extent(_Options):
    mapwidth: int = Field(100, ge=1, le=units.MAX_BLOCKS_A_SIDE)
    mapheight: int = Field(100, ge=1, le=units.MAX_BLOCKS_A_SIDE)
    extraborder: bool = False


class _Extras(_Options):
    """Options that turn on what the arena lacks."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float]  # odds of items, and items that ships start with

    gravity: float = -0.14
    edgewrap: bool = False
    friction: float = 0
    coriolis: float = 0
    shotswallbounce: bool = False
    turnthrust: bool = False
    playerstartsshielded: bool = True
    allowplayercrashes: bool = True
    allowplayerkilling: bool = True
    playersonradar: bool = True
    limitedvisibility: bool = False
    asteroidprob: float = 0
    itemprobmult: float = 1
    defaultshipshape: str = _DEFAULT_HULL

    def in_use(self) -> list[str]:
        items = any(
            amount > 0 and (name.startswith("initial") or self.itemprobmult > 0)
            for name, amount in self.__pydantic_extra__.items()
        )
        used = {
            "gravity": self.gravity != 0,
            "edge wrap": self.edgewrap,
            "friction": self.friction != 0,
            "coriolis force": self.coriolis != 0,
            "bouncing shots": self.shotswallbounce,
            "fuel for turning": self.turnthrust,
            "starting shields": self.playerstartsshielded,
            "harmless collisions": not self.allowplayercrashes,
            "harmless shots": not self.allowplayerkilling,
            "ships hidden from radar": not self.playersonradar,
            "limited visibility": self.limitedvisibility,
            "asteroids": self.asteroidprob > 0,
            "items": items,
            "another hull": _DEFAULT_HULL not in "".join(self.defaultshipshape.lower().split()),
        }
        return [feature for feature, on in used.items() if on]


class Base(NamedTuple):
    column: int
    row: int  # from the bottom
    heading: int = units.NORTH


@dataclass(frozen=True)
class Map:
    shapes: NDArray[np.uint8]  # [row from the bottom, column]
    bases: tuple[Base, ...]  # column by column, as the server numbers them
    physics: Physics


def map_path(name: str) -> Path:
    return BUILT_IN.get(name.lower(), Path(name))


def load_map(name: str, walls_only: bool = False) -> Map:
    """A built-in map or a file. With `walls_only`, its walls and bases under `box`'s physics."""
    path = map_path(name)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over {MAX_FILE_BYTES} bytes")
        # Only names and comments can hold bytes outside ASCII.
        return parse_map(path.read_text("utf-8-sig", errors="replace"), walls_only)
    except OSError as error:
        hint = f"the built-in maps are {', '.join(BUILT_IN)}"
        raise InputError(f"map {name}: {error.strerror}; {hint}") from None
    except InputError as error:
        raise InputError(f"map {name}: {error}") from None


def parse_map(text: str, walls_only: bool = False) -> Map:
    options = read_options(text)
    if "mapdata" not in options:
        raise InputError("it has no mapData, so it is not an Xpilot .xp map")
    try:
        grid = _grid(options["mapdata"], _Extent.model_validate(options))
        physics = load_map("box").physics if walls_only else playable_physics(options, grid)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    shapes = np.zeros(grid.shape, np.uint8)
    for character, shape in _SHAPES.items():
        shapes[grid == character] = shape
    return Map(shapes, _bases(grid), physics)


def playable_physics(options: dict[str, str], grid: NDArray[np.str_]) -> Physics:
    extras = {
        name: value
        for name, value in options.items()
        if name in _Extras.model_fields
        or _ITEM_OPTION.fullmatch(name)
        or (name.startswith("initial") and name != "initialfuel")
    }
    missing = _Extras.model_validate(extras).in_use()
    missing += [name for name, marks in _MISSING_BLOCKS.items() if np.isin(grid, [*marks]).any()]
    if missing:
        raise InputError(
            f"it needs {', '.join(missing)}, which the arena lacks; "
            "--walls-only plays its walls and bases under the default physics"
        )
    physics = Physics.model_validate(options)
    in_flight = min(physics.max_shots, math.ceil(physics.shot_life / physics.fire_repeat))
    if 2 * in_flight > units.MAX_SHOTS:
        raise InputError(f"a ship may have {in_flight} shots in flight; {units.MAX_SHOTS // 2} fit")
    return physics


def _grid(data: str, extent: _Extent) -> NDArray[np.str_]:
    width, height = extent.mapwidth, extent.mapheight
    rows = data.split("\n")
    if "\t" in data:
        raise InputError("mapData holds a tab, which could stand for any number of blocks")
    # The server would cut the map silently, though a stray blank line is the usual cause.
    if any(row.strip() for row in rows[height:]) and "" in rows[:height]:
        raise InputError(f"mapData has an empty line and more than mapHeight = {height} rows")
    rows = (rows + [""] * height)[:height]
    grid = np.array([[*row[:width].ljust(width)] for row in reversed(rows)])
    if extent.extraborder:
        if max(width, height) + 2 > units.MAX_BLOCKS_A_SIDE:
            raise InputError(f"with extraBorder it is over {units.MAX_BLOCKS_A_SIDE} blocks a side")
        grid = np.pad(grid, 1, constant_values="x")
    return grid


def _bases(grid: NDArray[np.str_]) -> tuple[Base, ...]:
    places = np.argwhere(np.isin(grid.T, [*_BASES])).tolist()
    if not 2 <= len(places) <= units.MAX_BASES:
        raise InputError(f"it has {len(places)} bases; a duel takes 2 to {units.MAX_BASES}")
    attractors = {(column, row) for column, row in np.argwhere(grid.T == "$").tolist()}
    sides = {units.NORTH: (0, 1), units.SOUTH: (0, -1), units.EAST: (1, 0), units.WEST: (-1, 0)}

    def base(column: int, row: int) -> Base:
        facing = (h for h, (dx, dy) in sides.items() if (column + dx, row + dy) in attractors)
        return Base(column, row, next(facing, units.NORTH))

    return tuple(base(column, row) for column, row in places)
