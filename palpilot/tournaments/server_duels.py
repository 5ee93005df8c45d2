"""One pilot against another in the real game."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent.arenas.xpilot.private import play
from agent.xpilot.setups import ServerSetup
from arena.game.conditions import Handicaps
from arena.game.fitness import Measures
from arena.pilots.loading import load_entrant
from palpilot.settings import Settings, merge
from palpilot.tasks.xpilot.task import private_setups, trial_rules
from protocol.common.genes import Values


class Leg(NamedTuple):
    """Trials on one side's clock. Each side's measures are the means of its ships."""

    own: Measures
    other: Measures  # in the same frames

    @property
    def lead(self) -> Values:
        own, other = (side["kills"] - side["deaths"] for side in self)
        return own - other


def real_legs(first: str, second: str, settings: Settings, seeds: NDArray[np.int64]) -> list[Leg]:
    """There is no return leg for the server's robot, or for enemies in several teams."""
    pilot, values = load_entrant(first)
    changes = {"pilot": pilot.name, "live": merge(settings.live, {"opponent": second})}
    settings = settings.model_copy(update=changes).with_presets()
    setup = private_setups(pilot, trial_rules(settings), settings).at(0)
    legs, usual = [_play_leg(setup, values, seeds)], setup.conditions
    if setup.opponent and usual.enemy_teams == 1:
        places = {"opponent": first, "style": {}, "ships": usual.enemies, "enemies": usual.ships}
        handicaps = dict(usual.enemy) | {
            "enemy": usual.model_dump(include={*Handicaps.model_fields})
        }
        changed = ServerSetup(setup.opponent.pilot, usual.changed(places | handicaps), setup.rules)
        legs.append(_play_leg(changed, setup.opponent.values, seeds))
    return legs


def _play_leg(setup: ServerSetup, values: Values, seeds: NDArray[np.int64]) -> Leg:
    """The other side's measures are what our clients saw."""
    own = play(setup, np.broadcast_to(values, (len(seeds), len(values))), seeds, False)
    ships, enemies = setup.conditions.ships, setup.conditions.enemies
    shot_down = ships * (own["deaths"] - own["wall_deaths"] - own["collisions"])
    return Leg(own, {"kills": shot_down / enemies, "deaths": own["enemy_deaths"] / enemies})
