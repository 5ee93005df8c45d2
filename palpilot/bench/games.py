"""Probes of the arena itself: maps and senses, crowds, networks and tournaments."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from arena.game.conditions import Conditions, Rules
from arena.game.lineups import Lineup
from arena.game.setups import Setup
from arena.game.trials import play_lineup
from arena.maps.reader import parse_map
from arena.pilots.loading import load_pilot
from palpilot import api
from palpilot.bench import maps
from palpilot.launch.pool import cpu_seconds
from palpilot.tasks.xpilot.imitation import load_teacher, start_weights

Figures = dict[str, float]

CROWDS = 2, 12, 120
NET_SIZES = 16, 64, 256
_TURNS = 5


def variants(seconds: float, other_map: str) -> Figures:
    with TemporaryDirectory() as folder:
        copy = str(shutil.copy(load_pilot("expert").source, Path(folder, "copy.py")))
        lineups = {
            "box": _against_sel(),
            "with live senses": _against_sel(senses="client"),
            "with live senses and a shot every other frame": _against_sel(
                map_text=maps.rapid_fire(), senses="client"
            ),
            f"on {other_map}": _against_sel(map=other_map),
            "on a walled map of 128 by 128": _against_sel(map_text=maps.maze()),
            "with expert as a user's file": _against_sel(copy),
        }
        return _rates(lineups, seconds)


def crowds(seconds: float, senses: str) -> Figures:
    """Two equal teams. All play for the whole time, so that every frame has as many ships."""
    lineups = {}
    for ships in CROWDS:
        sides: dict[str, Any] = {"ships": ships // 2, "enemies": ships // 2, "senses": senses}
        lineup = _against_sel(map_text=maps.field(ships), **sides)
        untimed = tuple(replace(ship, timed=False) for ship in lineup.ships)
        lineups[str(ships)] = replace(lineup, ships=untimed)
    return _rates(lineups, seconds)


def networks(seconds: float) -> Figures:
    """With the weights that a run starts from, since a ship that is dead costs nothing."""
    lineups, conditions = {"expert": _against_sel(senses="client")}, Conditions(senses="client")
    for pilot in (load_pilot(f"net{hidden}") for hidden in NET_SIZES):
        weights = start_weights(pilot, load_teacher(None), conditions, np.random.default_rng(0))
        lineups[pilot.name] = Setup(pilot, conditions, Rules()).lineup(weights)
    return _rates(lineups, seconds)


def tournament(trials: int) -> Figures:
    pilots = "expert", "sel", "robot", "rules", "idle"
    api.tournament(*pilots, trials=2, threads=1)
    before = cpu_seconds()
    api.tournament(*pilots, trials=trials, threads=1)
    games = trials * len(pilots) * (len(pilots) - 1) // 2
    return {"games_per_cpu_second": games / (cpu_seconds() - before)}


def whole_trials(count: int, threads: int) -> Figures:
    lineup = _against_sel()
    play_lineup(replace(lineup, rules=Rules(frames=1)), np.arange(1))
    wall, cpu = time.perf_counter(), time.process_time()
    measures = play_lineup(lineup, np.arange(count), threads)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    frames, fitness = measures["frames"][:, 0].sum(), measures["fitness"][:, 0]
    return {
        "per_second": frames / wall,
        "per_cpu_second": frames / cpu,
        "both_alive": measures["frames_both_alive"][:, 0].sum() / frames,
        "first_fitness": fitness[0],
        "total_fitness": fitness.sum(),
    }


def _against_sel(name: str = "expert", map_text: str = "", **conditions: object) -> Lineup:
    pilot, game_map = load_pilot(name), parse_map(map_text) if map_text else None
    setup = Setup(pilot, Conditions.model_validate(conditions), Rules(), game_map=game_map)
    return setup.lineup(pilot.genes.defaults)


def _rates(lineups: Mapping[str, Lineup], seconds: float) -> Figures:
    """Frames a CPU-second. The cases take turns, so that a busy moment slows them alike."""
    rates: dict[str, list[float]] = {name: [] for name in lineups}
    trials = dict.fromkeys(lineups, 1)
    for turn in range(-2, _TURNS):  # the first compiles, and the second finds how many to play
        for name, lineup in lineups.items():
            before = time.process_time()
            seeds = np.arange(trials[name]) + (turn + 2) * 2**32
            frames = play_lineup(lineup, seeds)["frames"].max(axis=1).sum()
            spent = time.process_time() - before
            rates[name].append(frames / spent)
            trials[name] = max(1, round(trials[name] * seconds / _TURNS / spent))
    return {name: float(np.median(it[-_TURNS:])) for name, it in rates.items()}
