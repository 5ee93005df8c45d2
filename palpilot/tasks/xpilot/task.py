"""The Xpilot duel as a task."""

from collections.abc import Mapping
from secrets import token_hex
from typing import Any

import numpy as np
from pydantic import ValidationError

from agent.arenas.base import Arenas, Schedule
from agent.arenas.builtin import BuiltInArenas
from agent.xpilot.arenas.private import PrivateArenas
from agent.xpilot.arenas.remote import RemoteArenas
from agent.xpilot.setups import ServerSetup
from arena.game.conditions import SERVER_ROBOT, Conditions, Rules
from arena.game.fitness import fitness_name, fitness_range
from arena.game.setups import Setup
from arena.pilots.loading import Pilot, is_net, load_flyer, load_net, load_pilot
from arena.units import FPS
from learner.mixtures import Randomised
from learner.simulator import Simulator
from palpilot.settings import RunSettings, TaskSettings, Tree, flatten, refuse_unknown
from palpilot.settings.models import home_conditions
from palpilot.settings.trees import nest, split_choices
from palpilot.tasks.xpilot import real_server as checks
from palpilot.tasks.xpilot.imitation import load_teacher, start_weights
from palpilot.tasks.xpilot.real_server import ServerSimulator
from palpilot.tasks.xpilot.simulator import ArenaSimulator
from protocol.genes import Values
from protocol.plumbing.errors import InputError, explain

ON_A_SERVER: Tree = {"respawn": "home"}


class XpilotTask:
    def __init__(self, settings: TaskSettings) -> None:
        self._settings = settings
        self.pilot = evolving_pilot(settings)
        self.name, self.genes = self.pilot.name, self.pilot.genes
        self.source = self.pilot.source if self.pilot.fingerprint else None
        if not self.genes:
            raise InputError(f"the pilot {self.name} has no genes to evolve")
        self._rules = trial_rules(settings)
        self.rules: dict[str, int | str] = {
            "fitness": fitness_name(self._rules),
            "frames": self._rules.frames,
        }
        self.fitness_range = fitness_range(self._rules)

    def describe(self, values: Values) -> dict[str, Any]:
        return self.pilot.describe(values)

    def parse(self, described: Mapping[str, Any]) -> Values:
        return self.genes.parse(self.pilot.from_table(dict(described)))

    def start(self, rng: np.random.Generator) -> Values | None:
        if not is_net(self.name):
            return self.genes.defaults if self.name == "ace" else None
        usual, _ = split_choices(self._settings.sim)
        return start_weights(
            self.pilot,
            load_teacher(self._settings.imitate),
            side_conditions(self.pilot, "sim", usual),
            rng,
        )

    def simulator(self, threads: int) -> Simulator:
        usual, choices = split_choices(self._settings.sim)
        setup = Setup(self.pilot, side_conditions(self.pilot, "sim", usual), self._rules)
        for key, options in choices.items():
            for option in options:  # so that a bad one is refused now
                setup.under(_changed(setup.conditions, "sim", nest([(key, option)])))
        simulator = ArenaSimulator(setup, threads)
        return Randomised(simulator, choices) if choices else simulator

    def oracle(self, threads: int, round_: int) -> Simulator:
        return ArenaSimulator(self.live_schedule().at(round_), threads)

    def unpaced_live(self, threads: int, round_: int) -> Simulator:
        if self._settings.live_arena == "xpilot":
            return ServerSimulator(
                private_setups(self.pilot, self._rules, self._settings).at(round_)
            )
        return self.oracle(threads, round_)

    def usual_conditions(self, side: str) -> Tree:
        on_a_server = side == "live" and self._settings.live_arena == "xpilot"
        usual = side_conditions(self.pilot, side, ON_A_SERVER if on_a_server else {}).model_dump()
        given, _ = split_choices(getattr(self._settings, side))
        if "style" in given:
            opponent, values = load_flyer(str(given.get("opponent", usual["opponent"])))
            usual["style"] = opponent.genes.named(values)
        return flatten(usual)

    def check_live(self) -> None:
        if self._settings.team is not None and not self._settings.xpilot:
            raise InputError("setting team: it is the team to join on the server of --xpilot")
        if self._settings.xpilot:
            checks.addresses(self._settings)
            live_setups(self.pilot, self._rules, self._settings)
        elif self._settings.live_arena == "xpilot":
            private_setups(self.pilot, self._rules, self._settings)
        else:
            self.live_schedule()

    def arena_count(self, usual: int) -> int:
        return len(self._settings.xpilot) or self._settings.arenas or usual

    def arenas(self, count: int) -> Arenas:
        settings = self._settings
        if settings.xpilot:
            setups = live_setups(self.pilot, self._rules, settings)
            nick = checks.nick_for(settings.name or f"Pal-{token_hex(2)}")
            return RemoteArenas(setups, checks.addresses(settings), nick, settings.team)
        if settings.live_arena == "xpilot":
            setups = private_setups(self.pilot, self._rules, settings)
            return PrivateArenas(setups, count, settings.speed)
        return BuiltInArenas(self.live_schedule(), count, settings.speed)

    def live_schedule(self) -> Schedule[Setup]:
        """The built-in arena under the live conditions, or the nearest that it has to them."""
        usual = ON_A_SERVER if self._settings.live_arena == "xpilot" else {}
        conditions = side_conditions(self.pilot, "live", usual | self._settings.live)
        return Schedule(
            Setup(self.pilot, self._imitated(conditions), self._rules),
            self._settings.schedule,
            lambda setup, changes: setup.under(
                self._imitated(_changed(setup.conditions, "schedule", changes))
            ),
        )

    def _imitated(self, conditions: Conditions) -> Conditions:
        if conditions.opponent != SERVER_ROBOT:
            return conditions
        if self._settings.live_arena != "xpilot":
            raise InputError(f"the opponent {SERVER_ROBOT} needs --set live_arena=xpilot")
        return conditions.changed({"opponent": "robot"})


def evolving_pilot(settings: RunSettings) -> Pilot:
    name, hidden = settings.pilot, settings.hidden
    for key in ("hidden", "imitate"):
        if getattr(settings, key) is not None and not is_net(name):
            raise InputError(f"setting {key}: it is for pilot=net, and the pilot is {name}")
    if settings.imitate is not None and settings.start:
        raise InputError("setting imitate: the run begins from `start`; give only one of the two")
    if hidden is None:
        return load_pilot(name)
    if name.lower() not in ("net", f"net{hidden}"):
        raise InputError(f"setting hidden: the pilot {name} does not have {hidden} hidden units")
    return load_net(hidden)


def live_setups(pilot: Pilot, rules: Rules, settings: TaskSettings) -> Schedule[ServerSetup]:
    """For any real server."""
    setups = Schedule(
        ServerSetup(pilot, side_conditions(pilot, "live", ON_A_SERVER | settings.live), rules),
        settings.schedule,
        lambda last, changes: ServerSetup(
            pilot, _changed(last.conditions, "schedule", changes), rules
        ),
    )
    checks.check_setups(setups.stages.values())
    return setups


def private_setups(pilot: Pilot, rules: Rules, settings: TaskSettings) -> Schedule[ServerSetup]:
    """For servers that palpilot starts."""
    setups = live_setups(pilot, rules, settings)
    checks.check_private(settings, setups.stages.values())
    return setups


def trial_rules(settings: RunSettings) -> Rules:
    return Rules(fitness=settings.fitness, frames=round(settings.trial_seconds * FPS))


def side_conditions(pilot: Pilot, side: str, given: Mapping[str, Any]) -> Conditions:
    """The conditions of the `sim` or the `live` side."""
    usual = Conditions(senses="client" if side == "live" else "exact")
    return _changed(usual.changed(home_conditions(pilot.name)), side, given)


def _changed(conditions: Conditions, table: str, changes: Mapping[str, Any]) -> Conditions:
    refuse_unknown(changes, Conditions.model_fields, f"{table}.")
    try:
        return conditions.changed(flatten(changes))
    except ValidationError as error:
        raise InputError(f"setting {explain(error, f'{table}.')}") from None
