"""A server's map and physics, rebuilt from what it tells any client.

That is the blocks, and the list of its options. A server may hide its gravity blocks, wormholes
and friction blocks, and then they are missing here too. What the arena lacks is left out, except
that targets and treasures count as walls.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import structlog

from agent.xpilot.codec.server_map import ServerMap
from arena.game.scenes import wall_map_of
from arena.maps import blocks
from arena.maps.options import Gravity, MapRules, Physics
from arena.maps.reader import Map, parse_map
from arena.maps.world import World, build_world
from arena.maps.xpfile import write_map
from arena.units import EAST, NORTH, SOUTH, WEST
from protocol.common.errors import InputError
from protocol.scenes import WallMap

_PHYSICS = [str(it.alias) for model in (Physics, Gravity) for it in model.model_fields.values()]
_RULES = [str(it.alias) for it in MapRules.model_fields.values()]
_AHEAD = {NORTH: (0, 1), EAST: (1, 0), SOUTH: (0, -1), WEST: (-1, 0)}
_SOLID_AS_WALLS = str.maketrans(dict.fromkeys(blocks.TARGETS + blocks.TREASURES, "x"))

_Settings = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SeenMap:
    text: str  # as an .xp file
    world: World
    wall_map: WallMap


def seen_map(server_map: ServerMap, options: Mapping[str, str], with_rules: bool = True) -> SeenMap:
    """Without rules, it has no teams either, and so is the same however bases are dealt."""
    names = [*_PHYSICS, *(_RULES if with_rules else ()), "blockFrictionVisible"]
    settings = tuple((name, options[name]) for name in names if name in options)
    return _seen_map(server_map if with_rules else server_map.without_teams(), settings)


@lru_cache(maxsize=16)  # each trial joins anew
def _seen_map(server_map: ServerMap, settings: _Settings) -> SeenMap:
    options = dict(settings) | {"itemProbMult": "0"}
    shows_friction = options.pop("blockFrictionVisible", "") == "yes"
    decoration = blocks.FRICTION if shows_friction and options.get("blockFriction") != "0" else " "
    rows = [row.translate(_SOLID_AS_WALLS).replace("b", decoration) for row in server_map.rows]
    try:
        game_map = parse_map(write_map(options, rows))
    except InputError as error:
        reason = f"{error}; pilots will feel its walls, and take its physics for those of box"
        structlog.get_logger().warning("server_physics_unknown", reason=reason)
        game_map, options = parse_map(write_map({}, rows), walls_only=True), {}
    if turned := _with_attractors(game_map, server_map):
        game_map, rows = turned, ["".join(row) for row in turned.grid[::-1]]
    world = build_world(game_map)
    return SeenMap(write_map(options, rows) if options else "", world, wall_map_of(world))


def _with_attractors(game_map: Map, server_map: ServerMap) -> Map | None:
    """A server sends the way that each base faces, but not the block that turned it."""
    grid, changed = game_map.grid.copy(), False
    for base, heading in zip(game_map.bases, server_map.base_headings, strict=True):
        dx, dy = _AHEAD[heading]
        ahead = (base.row + dy) % server_map.height, (base.column + dx) % server_map.width
        if base.heading != heading and grid[ahead] == " ":
            grid[ahead], changed = blocks.ATTRACTOR, True
    return replace(game_map, grid=grid) if changed else None
