"""Games in the built-in arena as the scenes that viewers draw.

A `Camera` takes a scene of one game at any frame. `lineup_scenes` plays a whole trial before one.
"""

from collections.abc import Callable, Iterator
from math import atan2, degrees
from typing import Any

from arena.game.games import Games, OnFailure
from arena.game.setups import Lineup
from arena.jit.structs import as_array
from arena.maps import world as worlds
from arena.physics.state import NOBODY, shots_of
from arena.pilots import sel
from arena.units import CLICKS, DEGREES_PER_HEADING
from protocol.plumbing.errors import printable
from protocol.scenes import MAX_SHOTS, Feature, Scene, ShipView, ShotView, WallMap

# Where a built-in pilot feels for walls, given its genes, its course and its heading.
FEELERS: dict[str, Callable[[Any, float, float], tuple[float, ...]]] = {
    "expert": lambda genes, course, _: _either_side(course, genes.wall_span1, genes.wall_span2),
    "sel": lambda _, course, __: _either_side(course, sel.SPREAD),
    "robot": lambda _, course, __: (course,),
    "rules": lambda _, course, heading: (course, *_either_side(heading, 90)),
}


_FEATURE_OF: dict[int, Feature] = {
    worlds.STATION: "fuel",
    worlds.CANNON: "cannon",
    worlds.WORMHOLE: "wormhole",
    worlds.WORMHOLE_EXIT: "wormhole",
    worlds.FRICTION: "friction",
}


def wall_map_of(world: worlds.World) -> WallMap:
    blocks = as_array(world.blocks)[: world.rows * world.columns].reshape(world.rows, world.columns)
    features = [(feature, blocks["holds"] == kind) for kind, feature in _FEATURE_OF.items()]
    return WallMap.of(blocks["solid"], bool(world.wraps), features)


class Camera:
    def __init__(self, lineup: Lineup) -> None:
        self._wall_map = wall_map_of(lineup.world)
        self._pilots = [ship.flyer.pilot for ship in lineup.ships]
        self._names = [label(ship.name or ship.flyer.pilot.name) for ship in lineup.ships]
        self._rules = [list(map(label, pilot.rules)) for pilot in self._pilots]
        teams = list(dict.fromkeys(ship.team for ship in lineup.ships))
        self._teams = [teams.index(ship.team) for ship in lineup.ships]

    def scene(self, games: Games, game: int, trial: int | None = None) -> Scene:
        # Whole columns become Python's numbers many times faster than single fields do.
        state, ships = games.state(game), games.ships(game)
        shots = shots_of(state, "x", "y", "step_x", "step_y", "owner")[-MAX_SHOTS:]
        columns = (
            ships[["alive", "shielded", "x", "y", "vx", "vy", "heading"]].tolist(),
            ships["controls"]["thrust"].tolist(),
            games.tallies[game][["kills", "deaths"]].tolist(),
            games.rules[game].tolist(),
        )
        return Scene(
            wall_map=self._wall_map,
            frame=int(state.frame),
            ships=tuple(
                self._ship(games, game, index, *fields)
                for index, fields in enumerate(zip(*columns, strict=True))
            ),
            shots=tuple(_shot(*fields) for fields in shots.tolist()),
            frames_left=games.frames_left(game),
            trial=trial,
        )

    def _ship(
        self, games: Games, game: int, index: int, ship: Any, thrust: bool, score: Any, rule: int
    ) -> ShipView:
        (alive, shielded, x, y, vx, vy, heading), (kills, deaths) = ship, score
        pilot, heading = self._pilots[index], heading * DEGREES_PER_HEADING
        feelers: tuple[float, ...] = ()
        if pilot.name in FEELERS:
            course = degrees(atan2(vy, vx)) if vx or vy else heading
            genes = games.genes(index)[game].view(pilot.layouts[0])[0] if pilot.genes else None
            feelers = FEELERS[pilot.name](genes, course, heading)
        rules = self._rules[index]
        return ShipView(
            name=self._names[index],
            team=self._teams[index],
            alive=alive,
            x=_pixels(x),
            y=_pixels(y),
            heading=heading,
            thrust=thrust,
            shielded=shielded,
            kills=int(kills),
            deaths=int(deaths),
            rule=rules[rule] if 0 <= rule < len(rules) else "",
            feelers=tuple(round(float(direction), 1) for direction in feelers),
        )


def _shot(x: int, y: int, step_x: int, step_y: int, owner: int) -> ShotView:
    return ShotView(
        x=_pixels(x),
        y=_pixels(y),
        vx=_pixels(step_x),
        vy=_pixels(step_y),
        owner=None if owner == NOBODY else owner,
    )


def _either_side(direction: float, *spans: float) -> tuple[float, ...]:
    return tuple(direction + side * span for span in spans for side in (1, -1))


def _pixels(clicks: int) -> float:
    return round(clicks / CLICKS, 1)


def label(text: object) -> str:
    """A user's pilot may call itself and its rules anything, and so may a player."""
    return printable(str(text), "")[:64]


def lineup_scenes(
    lineup: Lineup, seed: int, on_failure: OnFailure | None = None
) -> Iterator[Scene]:
    games, camera = Games(lineup, 1, on_failure), Camera(lineup)
    try:
        games.reset(0, seed)
        yield camera.scene(games, 0)
        while not games.over[0]:
            games.step()
            yield camera.scene(games, 0)
    finally:
        games.stop()
