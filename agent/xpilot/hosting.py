"""How to start a private server so that it plays the arena's game under given conditions.

A server's teams own their bases, whereas in the arena any ship may start on any base unless the
map's rules are kept. So for a game with allies, the bases are dealt to the teams anew each trial.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agent.xpilot.server import ServerOptions, read_map
from agent.xpilot.setups import ServerSetup
from arena.game.setups import rules_of, teams_of, world_of
from arena.maps import blocks
from arena.maps.reader import load_map, map_path
from arena.maps.xpfile import write_map
from arena.physics.setup import share_out_bases
from protocol.common.errors import InputError

MAX_SHIPS = 64  # a server admits one in 7 frames, and drops those who have waited for 640
MAX_TEAMS = 10


@dataclass(frozen=True)
class Hosting:
    """Making one reads the map, and reports bad input."""

    options: ServerOptions
    teams: Sequence[int] | None  # of each ship, ours first; None if each is for itself
    deals_bases: bool
    _map_text: bytes
    _grid: blocks.Grid | None  # in place of the text's own blocks

    def map_file(self, rng: np.random.Generator) -> bytes:
        if self._grid is None:
            return self._map_text
        grid = self._grid.copy()
        if self.deals_bases and self.teams:
            bases = blocks.marked(grid, blocks.BASES)
            grid[bases] = rng.permutation(np.resize(self.teams, bases.sum()))
        rows = ["".join(row) for row in grid[::-1]]
        return write_map({"extraBorder": "no"}, rows, override=True).encode() + self._map_text


def plan_hosting(setup: ServerSetup) -> Hosting:
    it = setup.conditions
    rules, teams = rules_of(it), teams_of(it)
    if len(teams) > MAX_SHIPS:
        raise InputError(f"a private server takes {MAX_SHIPS} ships at most, not {len(teams)}")
    deals_bases = not rules.team_play and len(set(teams)) < len(teams)
    if rules.team_play or deals_bases:
        teams, _ = share_out_bases(world_of(it), teams)
        if len(set(teams)) > MAX_TEAMS:
            raise InputError(f"a server has {MAX_TEAMS} teams at most, not {len(set(teams))}")
    options = rules.model_dump(by_alias=True) | {
        "teamPlay": rules.team_play or deals_bases,
        "robotTeam": teams[-1],
        "reserveRobotTeam": setup.opponent is None,
    }
    return Hosting(
        options,
        teams if options["teamPlay"] else None,
        deals_bases,
        read_map(map_path("box" if it.walls_only else it.map)),
        load_map(it.map, it.walls_only).grid if it.walls_only or deals_bases else None,
    )
