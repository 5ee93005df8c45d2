"""A map from its file: blocks, bases and options, and notes on what was not taken as written.

A map that needs what the arena lacks is refused, with the change to the map that removes the need.

The pull of gravity in each block, in pixels a frame each frame, is summed in the order and the
32-bit arithmetic of `Compute_gravity` in the server's `map.c`, so that flights agree to the click.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from arena import units
from arena.logs import log_once
from arena.maps import blocks
from arena.maps.catalogue import GROUPS
from arena.maps.options import (
    TRIAL_RULES,
    Entries,
    Extent,
    Gravity,
    MapRules,
    Options,
    Physics,
    read_value,
    read_values,
)
from arena.maps.xpfile import first_few, read_options, write_map
from arena.units import BLOCK_PIXELS
from protocol.plumbing.errors import InputError

Pulls = NDArray[np.float32]  # [row from the bottom, column, axis]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.xp"))}
MAX_FILE_BYTES = 4_000_000
MAX_GRAVITY_BLOCKS = 50_000

_SIDES = {units.NORTH: (0, 1), units.SOUTH: (0, -1), units.EAST: (1, 0), units.WEST: (-1, 0)}
_SOURCE_STRENGTH = np.float32(2.7)  # at one block; it falls with the square of the distance
_SOURCE_REACH = 10  # blocks on each axis

_DEFAULT_HULL = "(sh:15,0-9,8-9,-8)"
_DEFAULT_ITEM_ODDS = 1e-9  # for each kind of item, in each block and frame
_ITEM_ODDS = [name for name in GROUPS["refused"] if re.fullmatch(r"item\w+Prob", name)]
_STARTING_ITEMS = [name for name in GROUPS["refused"] if name.startswith("initial")]


class Base(NamedTuple):
    column: int
    row: int  # from the bottom
    heading: int
    team: int


@dataclass(frozen=True)
class Map:
    grid: blocks.Grid
    physics: Physics
    gravity: Gravity
    rules: MapRules = TRIAL_RULES
    notes: tuple[str, ...] = ()

    @cached_property
    def shapes(self) -> NDArray[np.uint8]:
        shapes = np.zeros(self.grid.shape, np.uint8)
        for character, shape in blocks.SHAPES.items():
            shapes[blocks.marked(self.grid, character)] = shape
        return shapes

    @cached_property
    def pulls(self) -> Pulls:
        return _gravity_table(self.grid, self.gravity, self.physics.wraps)

    @cached_property
    def bases(self) -> tuple[Base, ...]:
        """Column by column, as the server numbers them."""
        return tuple(
            Base(x, y, self._facing(x, y), int(self.grid[y, x].strip("_") or 0))
            for x, y in blocks.places(self.grid, blocks.BASES)
        )

    @cached_property
    def text(self) -> str:
        """Its blocks and options as an .xp file: all that a server tells a player of it."""
        models = self.physics, self.gravity, self.rules
        dumps = (model.model_dump(by_alias=True) for model in models)
        options = {name: _spelled(value) for dump in dumps for name, value in dump.items()}
        return write_map(options | {"itemProbMult": "0"}, ["".join(row) for row in self.grid[::-1]])

    def plays_like(self, other: "Map") -> bool:
        """Whether the two differ at most in their rules, their teams and their decoration."""
        return (
            self.physics == other.physics
            and np.array_equal(self.shapes, other.shapes)
            and np.array_equal(self.pulls, other.pulls)
            and [base[:3] for base in self.bases] == [base[:3] for base in other.bases]
        )

    def overridden(self) -> tuple[str, ...]:
        """The rules of this map that a trial replaces with its own."""
        rules = self.rules
        differs = {
            f"{rules.fps} frames a second": rules.fps != units.FPS,
            "limited lives": rules.limited_lives,
            "timed rounds": rules.round_seconds > 0,
            "teams": rules.team_play,
            "a race": rules.race,
            "a delay before each round": rules.round_delay > 0,
            "a game of fixed length": rules.game_minutes > 0,
        }
        return tuple(phrase for phrase, holds in differs.items() if holds)

    def _facing(self, column: int, row: int) -> int:
        """Against gravity, unless there is an attractor beside the base but not on that side."""
        x, y = self.pulls[row, column].tolist()
        against = int(math.atan2(-y, -x) / math.tau % 1 * units.HEADINGS) if x or y else units.NORTH
        upright = (against + units.NORTH // 2) // units.NORTH * units.NORTH % units.HEADINGS
        beside = {way: self._character(column + dx, row + dy) for way, (dx, dy) in _SIDES.items()}
        attracted = [heading for heading in beside if beside[heading] == blocks.ATTRACTOR]
        return upright if upright in attracted or not attracted else attracted[0]

    def _character(self, column: int, row: int) -> str:
        rows, columns = self.grid.shape
        on_map = self.physics.wraps or (0 <= column < columns and 0 <= row < rows)
        return str(self.grid[row % rows, column % columns]) if on_map else ""


def _spelled(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def map_path(name: str) -> Path:
    return BUILT_IN.get(name.lower(), Path(name))


def load_map(name: str, walls_only: bool = False) -> Map:
    """A built-in map or a file. With `walls_only`, its walls and bases under `box`'s physics."""
    path = map_path(name)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over {MAX_FILE_BYTES} bytes")
        # Only names and comments can hold bytes outside ASCII.
        game_map = parse_map(path.read_text("utf-8-sig", errors="replace"), walls_only)
    except OSError as error:
        hint = f"the built-in maps are {', '.join(BUILT_IN)}"
        raise InputError(f"map {name}: {error.strerror}; {hint}") from None
    except InputError as error:
        raise InputError(f"map {name}: {error}") from None
    for note in game_map.notes:
        log_once("warning", "map_note", map=str(path), note=note)
    return game_map


def parse_map(text: str, walls_only: bool = False) -> Map:
    if "<xpilotmap" in text[:2000].lower():
        raise InputError("it is an XPilot NG map (.xp2, polygons); the arena reads .xp block maps")
    notes: list[str] = []
    entries = read_options(text, notes)
    if "mapData" not in entries:
        raise InputError("it has no mapData, so it is not an Xpilot .xp map")
    if ignored := [name for name in GROUPS["not from maps"] if name in entries]:
        notes.append(f"the server does not let a map set {first_few(ignored)}")
    rules = TRIAL_RULES if walls_only else read_values(MapRules, entries, notes)
    extent = read_values(Extent, entries, notes)
    grid = blocks.read_grid(entries["mapData"], extent, rules.race, notes)
    _check_count(grid, "bases", blocks.BASES, 1, units.MAX_BASES)
    if walls_only:
        box = load_map("box")
        grid[~blocks.marked(grid, [*blocks.SHAPES, *blocks.BASES, blocks.ATTRACTOR])] = " "
        grid[blocks.marked(grid, blocks.STATION)] = "x"
        return Map(grid, box.physics, box.gravity, notes=tuple(notes))
    physics, gravity = read_values(Physics, entries, notes), read_values(Gravity, entries, notes)
    _refuse_what_is_missing(entries, grid, notes)
    _check_count(grid, "cannons", blocks.CANNONS, 0, units.MAX_FIXTURES)
    _check_count(grid, "wormholes", blocks.WORMHOLES, 0, units.MAX_FIXTURES)
    _check_count(grid, "fuel stations", blocks.STATION, 0, units.MAX_FIXTURES)
    _check_count(grid, "gravity blocks", blocks.GRAVITY_SOURCES, 0, MAX_GRAVITY_BLOCKS)
    # The server holds no race without checkpoints, and has no teams in a race.
    race = rules.race and blocks.holds(grid, blocks.CHECKPOINTS)
    rules = rules.model_copy(update={"race": race, "team_play": rules.team_play and not rules.race})
    return Map(grid, physics, gravity, rules, tuple(notes))


def _check_count(grid: blocks.Grid, what: str, kinds: Iterable[str], least: int, most: int) -> None:
    count = int(blocks.marked(grid, kinds).sum())
    if not least <= count <= most:
        raise InputError(f"it has {count} {what} within its size; a map takes {least} to {most}")


class _Extras(Options):
    turn_thrust: bool = Field(False, alias="turnThrust")
    on_radar: bool = Field(True, alias="playersOnRadar")
    limited_visibility: bool = Field(False, alias="limitedVisibility")
    visible_objects: int = Field(1000, alias="maxVisibleObject")
    asteroid_odds: float = Field(5e-7, alias="asteroidProb")
    asteroid_density: float = Field(0, alias="maxAsteroidDensity")
    item_factor: float = Field(1, alias="itemProbMult")
    item_density: float = Field(0.00012, alias="maxItemDensity")
    cannons_use_items: bool = Field(False, alias="cannonsUseItems")
    sparks_bounce: bool = Field(False, alias="sparksWallBounce")


def _refuse_what_is_missing(entries: Entries, grid: blocks.Grid, notes: list[str]) -> None:
    extras = read_values(_Extras, entries, notes)
    odds = [read_value(name, entries, _DEFAULT_ITEM_ODDS, notes, float) for name in _ITEM_ODDS]
    item_odds = np.max(odds) * extras.item_factor * (extras.item_density > 0)
    starting = _starting_items(entries, notes)
    armed_cannons = extras.cannons_use_items and blocks.holds(grid, blocks.CANNONS)
    hull = entries["defaultShipShape"].text if "defaultShipShape" in entries else _DEFAULT_HULL
    needs = {
        "items (set itemProbMult: 0)": item_odds > _DEFAULT_ITEM_ODDS,
        f"starting items (set {first_few([f'{name}: 0' for name in starting], 20)})": starting,
        "cannons with items (set cannonsUseItems: no)": armed_cannons and item_odds > 0,
        "asteroids (set maxAsteroidDensity: 0)": (
            min(extras.asteroid_odds, extras.asteroid_density) > 0
        ),
        "targets (remove each '!')": blocks.holds(grid, blocks.TARGETS),
        "balls (remove each '*' and '^')": blocks.holds(grid, blocks.TREASURES),
        "fuel for turning (set turnThrust: no)": extras.turn_thrust,
        "ships hidden from radar (set playersOnRadar: yes)": not extras.on_radar,
        "limited visibility (set limitedVisibility: no)": extras.limited_visibility,
        "hidden shots (set maxVisibleObject: 1000)": extras.visible_objects < 1000,
        "another hull (remove defaultShipShape)": _DEFAULT_HULL
        not in "".join(hull.lower().split()),
    }
    if missing := [feature for feature, needed in needs.items() if needed]:
        raise InputError(
            f"it needs {', '.join(missing)}, which the arena lacks. Change the map, or play its "
            "walls and bases under box's physics with --walls-only (the setting walls_only)"
        )
    if item_odds > 0:
        notes.append(
            "a server scatters a few items by default and the arena has none; "
            "with itemProbMult: 0 the two agree"
        )
    if extras.sparks_bounce:
        notes.append("sparksWallBounce has no effect, since the arena has no exhaust sparks")


def refuse_missing_rules(rules: MapRules) -> None:
    """For a game that keeps the map's rules."""
    needs = {
        "a race (set timing: no)": rules.race,
        "a delay before each round (set roundDelay: 0)": rules.round_delay > 0,
        "rounds that never end (set gameDuration: 0)": rules.game_minutes < 0,
    }
    if missing := [feature for feature, needed in needs.items() if needed]:
        raise InputError(
            f"the map's own rules need {', '.join(missing)}, which the arena lacks. "
            "Change the map, or play it by a trial's rules"
        )


def _starting_items(entries: Entries, notes: list[str]) -> list[str]:
    def has_any(name: str, default: int) -> bool:
        return bool(read_value(name, entries, default, notes, int) > 0)

    limits = {name: name.replace("initial", "max") for name in _STARTING_ITEMS}
    return [name for name, limit in limits.items() if has_any(name, 0) and has_any(limit, 1)]


def _gravity_table(grid: blocks.Grid, gravity: Gravity, wraps: bool) -> Pulls:
    rows, columns = grid.shape
    table = np.empty((rows, columns, 2), np.float32)
    angle, strength = float(np.float32(gravity.angle)), float(np.float32(gravity.strength))
    even = math.cos(angle * math.pi / 180) * strength, math.sin(angle * math.pi / 180) * strength
    table[:] = _around_point(rows, columns, gravity, wraps) if gravity.from_point else even
    sources = _source_pulls()
    for column, row in blocks.places(grid, blocks.GRAVITY_SOURCES):
        xs, ys = _within_reach(column, columns, wraps), _within_reach(row, rows, wraps)
        within = np.ix_(ys - row + _SOURCE_REACH, xs - column + _SOURCE_REACH)
        pulls = sources[grid[row, column]][within]
        # On a small wrapped map a source reaches one block from both sides.
        np.add.at(table, np.ix_(ys % rows, xs % columns), pulls)
    return table


def _around_point(rows: int, columns: int, gravity: Gravity, wraps: bool) -> Pulls:
    width = columns * BLOCK_PIXELS
    offsets = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1)
    offsets = (offsets - np.array(gravity.point, float).clip(-1e6, 1e6)) * BLOCK_PIXELS
    if wraps:  # the server wraps both axes by the width
        offsets -= np.sign(offsets) * width * (abs(offsets) > width // 2)
    distances = np.hypot(offsets[..., :1], offsets[..., 1:])
    scale = np.float32(gravity.strength) / np.maximum(distances, 1)
    if gravity.clockwise:
        offsets = offsets[..., ::-1] * (1, -1)
    elif gravity.anticlockwise:
        offsets = offsets[..., ::-1] * (-1, 1)
    pulls: Pulls = offsets.astype(np.float32) * scale.astype(np.float32)
    return pulls


def _within_reach(source: int, size: int, wraps: bool) -> NDArray[np.int64]:
    beyond = min(_SOURCE_REACH, size) if wraps else 0
    first, last = max(source - _SOURCE_REACH, -beyond), source + _SOURCE_REACH
    return np.arange(first, min(last, size - 1 + beyond) + 1)


def _source_pulls() -> dict[str, Pulls]:
    """What each kind of gravity block adds to the square of blocks around it."""
    span = np.arange(-_SOURCE_REACH, _SOURCE_REACH + 1)
    dx, dy = np.meshgrid(span, span)
    falloff = np.maximum(dx * dx + dy * dy, 1) ** -1.5
    x, y = ((offset * falloff).astype(np.float32) * _SOURCE_STRENGTH for offset in (dx, dy))
    centre, none = ((dx == 0) & (dy == 0)) * _SOURCE_STRENGTH, np.zeros_like(x)
    pairs = {
        "+-": (x, y),
        "><": (y, -x),
        "im": (none, abs(x) + centre),
        "kj": (abs(y) + centre, none),
    }
    return {
        character: sign * np.stack(pull, -1).astype(np.float32)
        for characters, pull in pairs.items()
        for character, sign in zip(characters, (1, -1), strict=True)
    }
