"""The real game as part of a task: which settings it can honour, and its trials with no clock.

A setting that a server cannot honour is refused, with the reason.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from agent.arenas.base import Schedule
from agent.xpilot.arenas.private import play
from agent.xpilot.server import Hosting, find_xpilots
from arena.game.conditions import SERVER_ROBOT, Handicaps
from arena.game.setups import Game
from learner.simulator import Measures, Model, Seeds, Simulator
from palpilot.settings import Settings, flatten
from palpilot.tasks.xpilot.games import scheduled
from protocol.genes import Values
from protocol.plumbing.errors import InputError

MAX_SERVERS = 128  # each holds several of a process's usual 1,024 files open
MIN_SPEED = 0.25  # a stepped server plays two frames a second by itself

_ADDRESS = re.compile(r"([^\s:/]+):(\d{1,5})", re.ASCII)
_ON_ANY_SERVER = dict.fromkeys(
    ("shot_speed", "enemy.shot_speed"), "a server gives all ships the same gun"
)
_ON_ANOTHERS_SERVER = {
    **_ON_ANY_SERVER,
    **dict.fromkeys(("map", "walls_only"), "the server chooses the map"),
    **dict.fromkeys(("map_rules", "lives", "respawn"), "the server chooses the rules"),
    "ships": "an agent flies one ship on a server; start more agents, with the same team",
    **dict.fromkeys(
        ("opponent", "style", "enemy", "enemies", "enemy_teams"),
        "the opponent is whoever is on the server",
    ),
}


def addresses(settings: Settings) -> list[tuple[str, int]]:
    """The hosts and ports of `xpilot`, if the other settings suit servers that others run."""
    found: list[tuple[str, int]] = []
    for text in settings.xpilot:
        parts = _ADDRESS.fullmatch(text.strip().lower())
        if not parts or not 0 < int(parts[2]) < 2**16:
            raise InputError(f"--xpilot takes HOST:PORT, such as localhost:15345, not {text!r}")
        if (parts[1], int(parts[2])) in found:
            raise InputError(f"--xpilot {text} is given twice; our ships would fight each other")
        found.append((parts[1], int(parts[2])))
    _refuse_conditions(settings, _ON_ANOTHERS_SERVER)
    _check_count(len(found))
    if settings.speed != 1:
        raise InputError("setting speed: with --xpilot, the server sets the pace")
    if settings.arenas not in (None, len(found)):
        raise InputError("setting arenas: with --xpilot, each server is one arena")
    return found


def on_servers(game: Game, settings: Settings) -> Schedule[Game]:
    """Each round's game, if the servers of `xpilot` can play it, or else those that we start."""
    if settings.xpilot:
        addresses(settings)
    games = scheduled(game, settings)
    if any(stage.conditions.senses != "client" for stage in games.stages.values()):
        raise InputError("setting live.senses: a real server gives only `client` senses")
    if game.rules.fitness == "survival":
        raise InputError(
            "setting fitness: `survival` starts from a fixed base, and a real server draws"
            " one at random; use fitness=combat"
        )
    if not settings.xpilot:
        _check_private(settings, games.stages.values())
    return games


def _check_private(settings: Settings, games: Iterable[Game]) -> None:
    _refuse_conditions(settings, _ON_ANY_SERVER)
    _check_count(settings.arenas or 1)
    if settings.speed < MIN_SPEED:
        raise InputError(f"setting speed: a real server cannot go slower than {MIN_SPEED}")
    for game in games:
        live = game.conditions
        if game.opponent is None and (live.style or live.enemy != Handicaps() or live.enemies != 1):
            raise InputError(
                f"the opponent {SERVER_ROBOT} is one ship, with no genes and no handicaps;"
                " leave out live.style, live.enemy and live.enemies"
            )
        if live.respawn != "home":
            raise InputError(
                "setting live.respawn: a stock server always respawns a ship at its home base"
            )
        if not live.enemies:
            raise InputError("setting live.enemies: a trial on a real server needs an enemy")
        Hosting(game)  # which reports a bad map
    if not find_xpilots():
        raise InputError("the real game needs the Xpilot 4.5.5 server, xpilots, on PATH")


def nick_for(name: str) -> str:
    """The nearest that a server accepts."""
    nick = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")
    if not nick[:1].isalpha():
        nick = f"Pal{nick}"
    return nick[0].upper() + nick[1:15]


def _check_count(servers: int) -> None:
    if servers > MAX_SERVERS:
        raise InputError(f"an agent flies on at most {MAX_SERVERS} real servers, not {servers}")


def _refuse_conditions(settings: Settings, reasons: Mapping[str, str]) -> None:
    tables: dict[str, Mapping[str, Any]] = {"live": settings.live}
    tables |= {f"schedule.{round_}": changes for round_, changes in settings.schedule.items()}
    for table, changes in tables.items():
        for key, reason in reasons.items():
            if changes.get(key) or flatten(changes).get(key):
                raise InputError(f"setting {table}.{key} cannot apply to the real game: {reason}")


class ServerSimulator(Simulator):
    """It uses one core. Its results do not follow from the seeds, since a server seeds itself."""

    def __init__(self, game: Game) -> None:
        self._game = game

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        game = replace(self._game, conditions=self._game.conditions.changed(model))
        return play(game, values, seeds)
