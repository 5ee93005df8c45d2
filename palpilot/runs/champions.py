"""A stored run's champions, made ready to fly again in the built-in arena."""

from collections.abc import Mapping
from typing import Any, Literal

from arena.game.conditions import BUILT_IN_FITNESS, SERVER_ROBOT
from arena.game.setups import Setup
from arena.pilots.loading import Flyer, Pilot, is_built_in, load_pilot
from palpilot.settings import Settings
from palpilot.settings.trees import split_choices
from palpilot.tasks.xpilot.task import side_conditions, trial_rules
from protocol.champions import ChampionFile

Side = Literal["sim", "live"]


def runs_a_file(settings: Settings, side: Side) -> bool:
    """Whether its games would run Python that came with the run. Only a user may ask for that."""
    opponent = str(conditions_of(settings, side).get("opponent", "sel"))
    built_in = is_built_in(settings.pilot) and is_built_in(opponent)
    return not (built_in and settings.fitness.lower() in BUILT_IN_FITNESS)


def conditions_of(settings: Settings, side: Side) -> dict[str, Any]:
    """As settings. Of a list of choices it takes the first, and for a server's robot, ours."""
    conditions, _ = split_choices(getattr(settings, side))
    if str(conditions.get("opponent")).lower() == SERVER_ROBOT:
        return conditions | {"opponent": "robot"}
    return conditions


def stored_champion(settings: Settings, champion: ChampionFile) -> Flyer:
    pilot = load_pilot(champion.pilot if is_built_in(champion.pilot) else settings.pilot)
    return Flyer(pilot, pilot.genes.parse(pilot.from_table(champion.genes)))


def setup_for(pilot: Pilot, settings: Settings, side: Side, conditions: Mapping[str, Any]) -> Setup:
    return Setup(pilot, side_conditions(pilot, side, conditions), trial_rules(settings))
