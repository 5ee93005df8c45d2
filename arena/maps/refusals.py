"""What a map may need that the arena lacks, each with the change to the map that removes it."""

import re

import numpy as np
from pydantic import Field

from arena.maps import blocks
from arena.maps.catalogue import GROUPS
from arena.maps.options import MapRules, Options, read_value, read_values
from arena.maps.xpfile import Entry, first_few
from protocol.plumbing.errors import InputError

_DEFAULT_HULL = "(sh:15,0-9,8-9,-8)"
_DEFAULT_ITEM_ODDS = 1e-9  # for each kind of item, in each block and frame
_ITEM_ODDS = [name for name in GROUPS["refused"] if re.fullmatch(r"item\w+Prob", name)]
_STARTING_ITEMS = [name for name in GROUPS["refused"] if name.startswith("initial")]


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


def refuse_what_is_missing(entries: dict[str, Entry], grid: blocks.Grid, notes: list[str]) -> None:
    extras = read_values(_Extras, entries, notes)
    item_odds = _likeliest_item(entries, notes) * extras.item_factor * (extras.item_density > 0)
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


def _likeliest_item(entries: dict[str, Entry], notes: list[str]) -> float:
    odds = [
        read_value(name, entries[name], _DEFAULT_ITEM_ODDS, notes)
        if name in entries
        else _DEFAULT_ITEM_ODDS
        for name in _ITEM_ODDS
    ]
    return float(np.max(odds))


def _starting_items(entries: dict[str, Entry], notes: list[str]) -> list[str]:
    def count(name: str, default: int) -> int:
        return read_value(name, entries[name], default, notes, int) if name in entries else default

    return [
        name
        for name in _STARTING_ITEMS
        if count(name, 0) > 0 and count(name.replace("initial", "max"), 1) > 0
    ]
