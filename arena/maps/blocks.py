"""The characters of `mapData`, and the grid that the server makes of them (its `map.c`)."""

from collections.abc import Iterable
from string import ascii_uppercase, digits

import numpy as np
from numpy.typing import NDArray

from arena import units
from arena.maps.options import Extent
from arena.maps.xpfile import Entry, first_few
from protocol.plumbing.errors import InputError

Grid = NDArray[np.str_]  # [row from the bottom, column]

STATION = "#"
SHAPES = {"x": units.WALL, STATION: units.WALL, **units.SLOPES}
BASES = "_" + digits
ATTRACTOR = "$"  # a base beside it faces it
FRICTION = "z"
CANNONS = {"r": units.NORTH, "d": units.WEST, "f": units.EAST, "c": units.SOUTH}
WORMHOLE, WORMHOLE_IN, WORMHOLE_OUT = WORMHOLES = "@", "(", ")"
GRAVITY_SOURCES = "+-><imjk"
TARGETS = "!"
TREASURES = "*^"
CHECKPOINTS = ascii_uppercase
_SCENERY = " .bhgyt%&"  # space, decoration, and where items and asteroids would gather
_KNOWN = [*SHAPES, *BASES, ATTRACTOR, FRICTION, *CANNONS, *WORMHOLES, *GRAVITY_SOURCES]
_KNOWN += [*TARGETS, *TREASURES, *_SCENERY]


def holds(grid: Grid, characters: Iterable[str]) -> bool:
    return bool(marked(grid, characters).any())


def marked(grid: Grid, characters: Iterable[str]) -> NDArray[np.bool_]:
    return np.isin(grid.view(np.uint32), [ord(character) for character in characters])


def places(grid: Grid, characters: Iterable[str]) -> list[tuple[int, int]]:
    """Columns and rows, column by column, as the server numbers them."""
    return [(column, row) for column, row in np.argwhere(marked(grid, characters).T).tolist()]


def read_grid(data: Entry, extent: Extent, is_race: bool, notes: list[str]) -> Grid:
    lines = data.text.split("\n")
    _refuse_ambiguity(lines, data.line, extent)
    _note_what_is_dropped(lines, data.line, extent, notes)
    rows = [line.ljust(extent.columns) for line in (lines + [""] * extent.rows)[: extent.rows]]
    grid = np.array(rows, f"U{extent.columns}").view("U1").reshape(extent.rows, extent.columns)
    _note_unknown_blocks(grid, data.line, is_race, notes)
    if extent.extra_border:
        if max(grid.shape) + 2 > units.MAX_BLOCKS_A_SIDE:
            raise InputError(f"with extraBorder it is over {units.MAX_BLOCKS_A_SIDE} blocks a side")
        grid = np.pad(grid, 1, constant_values="x")
    grid = grid[::-1].copy()
    _remove_idle_wormholes(grid, notes)
    return grid


def _refuse_ambiguity(lines: list[str], first_line: int, extent: Extent) -> None:
    for number, line in enumerate(lines, first_line):
        if "\t" in line:
            raise InputError(
                f"line {number}: mapData holds a tab, which could stand for any number of "
                "blocks; put spaces in its place"
            )
    if any(line.strip() for line in lines[extent.rows :]) and "" in lines[: extent.rows]:
        raise InputError(
            f"line {first_line + lines.index('')}: mapData has an empty line and more than "
            f"mapHeight = {extent.rows} rows; remove the line, or raise mapHeight if it is a row"
        )


def _note_what_is_dropped(lines: list[str], first: int, extent: Extent, notes: list[str]) -> None:
    numbered = list(enumerate(lines, first))
    long = [str(n) for n, line in numbered[: extent.rows] if line[extent.columns :].strip()]
    if long:
        notes.append(
            f"blocks beyond mapWidth = {extent.columns} are dropped: line {first_few(long)}"
        )
    if low := [str(number) for number, line in numbered[extent.rows :] if line.strip()]:
        notes.append(f"rows beyond mapHeight = {extent.rows} are dropped: line {first_few(low)}")


def _note_unknown_blocks(top_down: Grid, first_line: int, is_race: bool, notes: list[str]) -> None:
    unknown = np.argwhere(~marked(top_down, [*_KNOWN, *(CHECKPOINTS if is_race else "")]))
    if len(unknown):
        row, column = unknown[0]
        characters = [repr(str(block)) for block in np.unique(top_down[tuple(unknown.T)])]
        notes.append(
            f"{first_few(characters)} in mapData is open space, not a block (a wall is 'x'): "
            f"{len(unknown)} in all, first at line {first_line + row}, column {column + 1}"
        )


def _remove_idle_wormholes(grid: Grid, notes: list[str]) -> None:
    both_ways, ways_in, ways_out = (int(marked(grid, kind).sum()) for kind in WORMHOLES)
    lead_somewhere = both_ways + ways_out > 1 if both_ways else bool(ways_in) == bool(ways_out)
    if not lead_somewhere:
        grid[marked(grid, WORMHOLES)] = " "
        notes.append("its wormholes are open space, since they lack a way in or a way out")
