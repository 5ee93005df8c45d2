"""Scenes of a match in the built-in arena."""

from collections.abc import Callable
from math import atan2, degrees
from typing import Any

from arena.game.match import ENEMY, LEARNER, Match
from arena.game.setups import Setup
from arena.jit.calling import as_record
from arena.jit.structs import as_array
from arena.physics.state import ship_at, shots_of, state_at
from arena.pilots import sel
from arena.units import CLICKS, DEGREES_PER_HEADING
from protocol.scenes import Scene, ShipView, ShotView, WallMap

# Where a built-in pilot feels for walls, given its genes, its course and its heading.
FEELERS: dict[str, Callable[[Any, float, float], tuple[float, ...]]] = {
    "expert": lambda genes, course, _: _either_side(course, genes.wall_span1, genes.wall_span2),
    "sel": lambda _, course, __: _either_side(course, sel.SPREAD),
    "robot": lambda _, course, __: (course,),
    "rules": lambda _, course, heading: (course, *_either_side(heading, 90)),
}


class Camera:
    def __init__(self, setup: Setup) -> None:
        world = setup.world
        shapes = as_array(world.blocks)[: world.rows * world.columns]["solid"]
        self._wall_map = WallMap.of(shapes.reshape(world.rows, world.columns))
        self._pilots = setup.pilot, setup.opponent.pilot

    def scene(self, match: Match, trial: int | None = None) -> Scene:
        duel, tally = state_at(match.duel_address), match.outcome.tally
        shots = shots_of(duel)[["x", "y", "step_x", "step_y", "owner"]]
        return Scene(
            wall_map=self._wall_map,
            frame=int(duel.frame),
            ships=(
                self._ship(match, LEARNER, int(tally.kills), int(tally.deaths)),
                self._ship(match, ENEMY, None, int(tally.enemy_deaths)),
            ),
            shots=tuple(
                ShotView(x=_pixels(x), y=_pixels(y), vx=_pixels(vx), vy=_pixels(vy), owner=owner)
                for x, y, vx, vy, owner in shots.tolist()
            ),
            frames_left=max(0, int(match.clock.frames_left)),
            trial=trial,
        )

    def _ship(self, match: Match, side: int, kills: int | None, deaths: int) -> ShipView:
        ship, state, pilot = (
            ship_at(state_at(match.duel_address), side),
            match.states[side],
            self._pilots[side],
        )
        heading = float(ship.heading * DEGREES_PER_HEADING)
        course = degrees(atan2(ship.vy, ship.vx)) if ship.vx or ship.vy else heading
        genes = as_record(state.genes, pilot.layouts[0])
        feelers = FEELERS[pilot.name](genes, course, heading) if pilot.name in FEELERS else ()
        return ShipView(
            name=_label(pilot.name),
            alive=bool(ship.alive),
            x=_pixels(ship.x),
            y=_pixels(ship.y),
            heading=heading,
            thrust=bool(ship.controls.thrust),
            kills=kills,
            deaths=deaths,
            rule=_label(pilot.rules[state.rule]) if 0 <= state.rule < len(pilot.rules) else "",
            feelers=tuple(round(float(direction), 1) for direction in feelers),
        )


def _either_side(direction: float, *spans: float) -> tuple[float, ...]:
    return tuple(direction + side * span for span in spans for side in (1, -1))


def _pixels(clicks: int) -> float:
    return round(int(clicks) / CLICKS, 1)


def _label(text: object) -> str:
    """A user's pilot may call itself and its rules anything."""
    return "".join(filter(str.isprintable, str(text)))[:64]
