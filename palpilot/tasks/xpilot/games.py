"""From settings to a game: a pilot, conditions and rules. `new_game` is the one way there.

A side's conditions are the usual ones, then the pilot's own, and then those of the settings. The
rest of this module finds the pilot for it: one that is named, or a stored run's champion.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import ValidationError

from agent.arenas.base import Schedule
from arena.game.conditions import BUILT_IN_FITNESS, SERVER_ROBOT, Conditions, Rules
from arena.game.setups import Game
from arena.pilots.loading import Flyer, Pilot, is_built_in, load_flyer, load_pilot
from arena.units import FPS
from palpilot.settings import Settings, Tree, flatten, merge, refuse_unknown
from palpilot.settings.models import home_conditions
from palpilot.settings.trees import split_choices
from protocol.champions import ChampionFile
from protocol.genes import Values
from protocol.plumbing.errors import InputError, explain

Side = Literal["sim", "live"]


def new_game(pilot: Pilot, settings: Settings, side: Side, given: Tree | None = None) -> Game:
    """`given` takes the place of the side's conditions in the settings. No file is read yet."""
    if given is None:
        on_a_server = side == "live" and settings.live_arena == "xpilot"
        given = ({"respawn": "home"} if on_a_server else {}) | getattr(settings, side)
    usual = Conditions(senses="client" if side == "live" else "exact")
    conditions = with_settings(usual.changed(home_conditions(pilot.name)), side, given)
    rules = Rules(fitness=settings.fitness, frames=round(settings.trial_seconds * FPS))
    return Game(pilot, conditions, rules)


def with_settings(conditions: Conditions, table: str, changes: Mapping[str, Any]) -> Conditions:
    """An error names the setting, as a key of `table`."""
    refuse_unknown(changes, Conditions.model_fields, f"{table}.")
    try:
        return conditions.changed(flatten(changes))
    except ValidationError as error:
        raise InputError(f"setting {explain(error, f'{table}.')}") from None


def scheduled(game: Game, settings: Settings) -> Schedule[Game]:
    def changed(last: Game, changes: Mapping[str, Any]) -> Game:
        return replace(last, conditions=with_settings(last.conditions, "schedule", changes))

    return Schedule(game, settings.stages, changed)


def named_game(
    name: str, settings: Settings, side: Side, opponent: str | None = None
) -> tuple[Game, Values]:
    """Of a pilot or a champion file, by the rules that it is meant for, with its gene values."""
    pilot, values = load_flyer(name)
    given = merge(getattr(settings, side), {} if opponent is None else {"opponent": opponent})
    its_own = settings.model_copy(update={"pilot": pilot.name}).with_presets()
    return new_game(pilot, its_own.model_copy(update={side: given}), side), values


def stored_champion(settings: Settings, champion: ChampionFile) -> Flyer:
    pilot = load_pilot(champion.pilot if is_built_in(champion.pilot) else settings.pilot)
    return Flyer(pilot, pilot.genes.parse(pilot.from_table(champion.genes)))


def conditions_of(settings: Settings, side: Side) -> Tree:
    """For flying a champion again: of a list of choices the first, and our robot for a server's."""
    conditions, _ = split_choices(getattr(settings, side))
    is_servers = str(conditions.get("opponent")).lower() == SERVER_ROBOT
    return conditions | {"opponent": "robot"} if is_servers else conditions


def runs_a_file(settings: Settings, side: Side) -> bool:
    """Whether its games would run Python that came with the run. Only a user may ask for that."""
    opponent = str(conditions_of(settings, side).get("opponent", "sel"))
    built_in = is_built_in(settings.pilot) and is_built_in(opponent)
    return not (built_in and settings.fitness.lower() in BUILT_IN_FITNESS)
