"""The Xpilot game as a task.

The settings say where live trials are played: in the built-in arena, on servers that palpilot
starts, or on servers that others run.
"""

from collections.abc import Mapping
from pathlib import Path
from secrets import token_hex
from typing import Any, cast

import numpy as np

from agent.arenas.base import Arenas, Schedule
from agent.arenas.builtin import BuiltInArenas
from agent.xpilot.arenas.private import PrivateArenas
from agent.xpilot.arenas.remote import RemoteArenas
from arena.bots.marks import Marks
from arena.game.conditions import SERVER_ROBOT, Conditions
from arena.game.fitness import fitness_name, fitness_range
from arena.game.setups import Game, Setup
from arena.pilots.loading import ACES, Pilot, is_net, load_flyer, load_net, load_pilot
from learner.beliefs import Estimator
from learner.rounds import FailureLog
from learner.simulator import Randomised, Simulator
from palpilot.settings import Settings, Tree, flatten
from palpilot.settings.files import names_a_bot
from palpilot.settings.trees import nest, split_choices
from palpilot.tasks.xpilot.estimator import FlightEstimator
from palpilot.tasks.xpilot.games import Side, new_game, with_settings
from palpilot.tasks.xpilot.imitation import load_teacher, start_weights
from palpilot.tasks.xpilot.real_server import ServerSimulator, addresses, nick_for, on_servers
from palpilot.tasks.xpilot.simulator import ArenaSimulator
from protocol.genes import Values
from protocol.plumbing.errors import InputError


class XpilotTask:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.pilot = _evolving_pilot(settings)
        self.name, self.genes = self.pilot.name, self.pilot.genes
        self.source = Path(settings.pilot) if self.pilot.fingerprint else None
        if self.pilot.bot and not self.genes:
            Marks(self.pilot.bot.sources)  # which says what is wrong with them
        if not self.genes:
            raise InputError(f"the pilot {self.name} has no genes to evolve")
        rules = new_game(self.pilot, settings, "sim", {}).rules
        self.rules: dict[str, int | str] = {"fitness": fitness_name(rules), "frames": rules.frames}
        self.fitness_range = fitness_range(rules)
        self.describe = self.pilot.describe

    def parse(self, described: Mapping[str, Any]) -> Values:
        return self.genes.parse(self.pilot.from_table(dict(described)))

    def start(self, rng: np.random.Generator) -> Values | None:
        if not is_net(self.name):
            return self.genes.defaults if self.name == "ace" else None
        teacher = load_teacher(self._settings.imitate)
        return start_weights(self.pilot, teacher, self._simulated().conditions, rng)

    def simulator(self, threads: int) -> Simulator:
        setup, (_, choices) = self._simulated().in_arena(), split_choices(self._settings.sim)
        for key, options in choices.items():
            for option in options:  # so that a bad one is refused now
                setup.under(with_settings(setup.conditions, "sim", nest([(key, option)])))
        simulator = ArenaSimulator(setup, threads)
        return Randomised(simulator, choices) if choices else simulator

    def estimator(self, simulator: Simulator) -> Estimator:
        return FlightEstimator(ArenaSimulator(self._simulated().in_arena(), 1), simulator.knobs)

    def repertoire(self) -> dict[str, Values]:
        aces = {name: load_pilot(name) for name in ACES}
        return {name: ace.genes.defaults for name, ace in aces.items() if ace.fly is self.pilot.fly}

    def oracle(self, threads: int, round_: int) -> Simulator:
        return ArenaSimulator(self.live_schedule().at(round_), threads)

    def unpaced_live(self, threads: int, round_: int, failures: FailureLog) -> Simulator:
        if self._settings.live_arena == "xpilot":
            return ServerSimulator(self._on_servers().at(round_))
        return self.oracle(threads, round_)

    def usual_conditions(self, side: str) -> Tree:
        unset = self._settings.model_copy(update={side: {}})
        usual = new_game(self.pilot, unset, cast(Side, side)).conditions.model_dump()
        given, _ = split_choices(getattr(self._settings, side))
        if "style" in given:
            opponent, values = load_flyer(str(given.get("opponent", usual["opponent"])))
            usual["style"] = opponent.genes.named(values)
        return flatten(usual)

    def check_live(self) -> None:
        if self._settings.team is not None and not self._settings.xpilot:
            raise InputError("setting team: it is the team to join on the server of --xpilot")
        if self._settings.xpilot or self._settings.live_arena == "xpilot":
            self._on_servers()
        else:
            self.live_schedule()

    def arena_count(self, usual: int) -> int:
        usual = 4 if names_a_bot(self._settings.live) else usual  # each starts a process
        return len(self._settings.xpilot) or self._settings.arenas or usual

    def arenas(self, count: int) -> Arenas:
        settings = self._settings
        if settings.xpilot:
            nick = nick_for(settings.name or f"Pal-{token_hex(2)}")
            return RemoteArenas(self._on_servers(), addresses(settings), nick, settings.team)
        if settings.live_arena == "xpilot":
            return PrivateArenas(self._on_servers(), count, settings.speed)
        return BuiltInArenas(self.live_schedule(), count, settings.speed)

    def live_schedule(self) -> Schedule[Setup]:
        """The built-in arena under the live conditions, or the nearest that it has to them."""
        game = new_game(self.pilot, self._settings, "live")

        def changed(last: Setup, changes: Mapping[str, Any]) -> Setup:
            return last.under(self._imitated(with_settings(last.conditions, "schedule", changes)))

        first = Setup(self.pilot, self._imitated(game.conditions), game.rules)
        return Schedule(first, self._settings.stages, changed)

    def _simulated(self) -> Game:
        return new_game(self.pilot, self._settings, "sim", split_choices(self._settings.sim)[0])

    def _on_servers(self) -> Schedule[Game]:
        return on_servers(new_game(self.pilot, self._settings, "live"), self._settings)

    def _imitated(self, conditions: Conditions) -> Conditions:
        if conditions.opponent != SERVER_ROBOT:
            return conditions
        if self._settings.live_arena != "xpilot":
            raise InputError(f"the opponent {SERVER_ROBOT} needs --set live_arena=xpilot")
        return conditions.changed({"opponent": "robot"})


def _evolving_pilot(settings: Settings) -> Pilot:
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
