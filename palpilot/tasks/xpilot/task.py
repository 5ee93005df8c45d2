"""The Xpilot game as a task, and its built-in arena as the learner's simulator.

The settings say where live trials are played: in the built-in arena, on servers that palpilot
starts, or on servers that others run.
"""

import math
from collections.abc import Mapping
from copy import copy
from functools import lru_cache
from secrets import token_hex
from typing import Any, Self, cast

import numpy as np
import structlog

from agent.arenas.base import Arenas, Schedule
from agent.arenas.builtin import BuiltInArenas
from agent.xpilot.arenas.private import PrivateArenas
from agent.xpilot.arenas.remote import RemoteArenas
from arena.game.conditions import SERVER_ROBOT, Conditions
from arena.game.fitness import fitness_name, fitness_range
from arena.game.setups import Game, Setup, world_of
from arena.game.trials import play
from arena.maps.reader import parse_map
from arena.pilots.loading import Flyer, Pilot, is_net, load_flyer, load_net, load_pilot
from arena.senses.flight_stats import HABITS
from arena.units import DEGREES_PER_HEADING
from learner.rounds import FailureLog
from learner.simulator import (
    MAP_TEXT,
    Knob,
    Measures,
    Model,
    Randomised,
    Seeds,
    Setting,
    Simulator,
    StandIn,
)
from palpilot.settings import Settings, Tree, flatten
from palpilot.settings.trees import nest, split_choices
from palpilot.tasks.xpilot.games import Side, new_game, with_settings
from palpilot.tasks.xpilot.imitation import load_teacher, start_weights
from palpilot.tasks.xpilot.real_server import ServerSimulator, addresses, nick_for, on_servers
from protocol.genes import Values
from protocol.plumbing.errors import InputError

OPPONENTS = ("sel", "robot", "expert", "idle")  # the kinds that a live enemy may be taken for
STAND_IN = "standin"
_KEPT_SETUPS, _KEPT_MAPS = 256, 32


class XpilotTask:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.pilot = _evolving_pilot(settings)
        self.name, self.genes = self.pilot.name, self.pilot.genes
        self.source = self.pilot.source if self.pilot.fingerprint else None
        if not self.genes:
            raise InputError(f"the pilot {self.name} has no genes to evolve")
        rules = new_game(self.pilot, settings, "sim", {}).rules
        self.rules: dict[str, int | str] = {"fitness": fitness_name(rules), "frames": rules.frames}
        self.fitness_range = fitness_range(rules)

    def describe(self, values: Values) -> dict[str, Any]:
        return self.pilot.describe(values)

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
        return Schedule(first, self._settings.schedule, changed)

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


class ArenaSimulator(Simulator):
    def __init__(self, setup: Setup, threads: int) -> None:
        self.setup, self._threads = setup, threads
        self._rival: Flyer | None = None
        self._setup_for = lru_cache(_KEPT_SETUPS)(self._new_setup)
        self._on_map = lru_cache(_KEPT_MAPS)(self._new_setup_on_map)
        self.knobs, self.stand_in, self.map_text = _knobs(setup), _stand_in(), setup.map.text

    def is_new_map(self, text: str) -> bool:
        try:
            return not self._on_map(self.setup.conditions.map, text).map.plays_like(self.setup.map)
        except InputError as error:
            structlog.get_logger().warning("reported_map_unusable", reason=str(error))
            return False

    def against(self, values: Values) -> Self:
        other = copy(self)
        other._rival = Flyer(self.setup.pilot, values)
        return other

    def score(self, values: Values, seeds: Seeds, model: Model, detailed: bool = False) -> Measures:
        setup = self._setup_for(tuple(model.items()))
        if self._rival:
            setup = copy(setup)
            setup.opponent = self._rival
        return play(setup, values, seeds, self._threads, flight_stats=detailed)

    def _new_setup(self, model: tuple[tuple[str, Setting], ...]) -> Setup:
        changes = dict(model)
        text = str(changes.pop(MAP_TEXT, ""))
        conditions = self.setup.conditions.changed(changes)
        return self._on_map(conditions.map, text).under(conditions)

    def _new_setup_on_map(self, name: str, text: str) -> Setup:
        """Building a map's tables is slow, so the setups on one map share them."""
        base = self.setup
        setup = base.under(base.conditions.changed({"map": name}))
        if text:
            setup = copy(setup)
            setup.map = parse_map(text)
            setup.world = world_of(setup.conditions, setup.map)
        return setup


def _knobs(setup: Setup) -> dict[str, Knob]:
    now = setup.conditions
    opponent = now.opponent
    shot_speed = now.shot_speed or float(setup.world.shot_speed)
    # A ship turns by whole headings, so only one limit for each is worth trying.
    turn_limits = [math.ceil(steps * DEGREES_PER_HEADING) for steps in range(1, 13)]
    knobs = {
        "lag": Knob.among(now.lag, range(13)),
        "jitter": Knob.among(now.jitter, range(7)),
        "every": Knob.among(now.every, range(1, 7)),
        "drop": Knob.among(now.drop, [share / 20 for share in range(17)]),
        "senses": Knob.among(now.senses, ["exact", "client"]),
        "power": Knob.among(now.power, [power / 2 for power in range(10, 111, 5)]),
        "turn_limit": Knob.among(now.turn_limit, turn_limits),
        "shot_speed": Knob.among(shot_speed, range(5, 46)),
        "opponent": Knob.among(opponent, OPPONENTS),
    }
    for name, gene in load_pilot("sel").genes.items():
        start = now.style.get(name, gene.default) if opponent == "sel" else gene.default
        values = np.linspace(gene.low, gene.high, 22)[1:].tolist()
        knobs[f"style.{name}"] = Knob.among(start, values, only_if=("opponent", "sel"))
    return knobs


def _stand_in() -> StandIn:
    genes = load_pilot(STAND_IN).genes
    ranges = {f"style.{name}": (gene.low, gene.high) for name, gene in genes.items()}
    choice: Model = {"opponent": STAND_IN, "enemy.turn_limit": genes["turn_rate"].high}
    return StandIn(choice, ranges, HABITS)
