"""What the page's panels show of a run: its curves, its champion's genes, and replays.

A long run is sampled and then averaged, so that it stays legible, and thousands of weights become a
picture. A replay flies a stored champion again, under the run's simulated conditions.
"""

import re
import threading
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from arena.game.scenes import lineup_scenes
from arena.pilots.loading import BUILT_IN, is_built_in, load_pilot
from arena.units import FPS
from learner.store.reader import GenerationFigures, History, RoundSummary
from palpilot.reports import progress
from palpilot.runs.experiment import stored_settings
from palpilot.settings import validated
from palpilot.tasks.xpilot.games import conditions_of, new_game, runs_a_file, stored_champion
from palpilot.web.server import replay_json
from protocol.champions import ChampionFile
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import estimate

T = TypeVar("T")
Entry = dict[str, Any]

# Of each curve: the rows that are read, and the points that they are averaged into.
GENERATION_ROWS, GENERATION_POINTS = 4000, 200
ROUND_ROWS, ROUND_POINTS = 300, 30
MAX_TRIALS = 1000
MAX_LISTED = 32  # numbers of a row; a longer row is drawn
MAX_CELLS = 4096  # of a picture; a longer row is sampled evenly
MAX_ENTRIES = 256
MAX_FRAMES = 300 * FPS
MAX_SHIP_FRAMES = 40_000  # a replay of many ships is shorter, which keeps it to some megabytes
MAX_CHAMPIONS = 200  # to choose from; a longer run's are sampled evenly
OWN_OPPONENT = "the run's own"

_one_at_a_time = threading.Lock()


def read_curves(history: History) -> dict[str, Any]:
    generations, rounds = history.generations(GENERATION_ROWS), history.rounds()
    changes = [change.after_generation for change in history.changes()]
    ended = (round_ for round_ in rounds if round_.finished)
    finished = [round_ for round_ in ended if round_.judged or round_.closing]
    sample = np.linspace(0, len(finished) - 1, min(len(finished), ROUND_ROWS)).round().astype(int)
    tests = [finished[place] for place in sample if not finished[place].closing]
    closings = [[finished[place]] for place in sample if finished[place].closing]
    generations.sort(key=attrgetter("group_number"))
    stretches = _stretches(
        generations, GENERATION_POINTS, lambda g: (g.group_number, bisect_left(changes, g.number))
    )
    return {
        "progress": progress(history),
        "generations": [*map(_means, stretches)],
        "rounds": _live(history, _stretches(tests, ROUND_POINTS, attrgetter("changes_before"))),
        "closings": _live(history, closings),
        "averaged": len(generations) > GENERATION_POINTS or len(tests) > ROUND_POINTS,
        "trials": _latest_trials(history, rounds),
    }


def _stretches(rows: list[T], points: int, kind: Callable[[T], Any]) -> list[list[T]]:
    """None spans an accepted change, or two groups of agents."""
    length = max(1, -(-len(rows) // points))
    parts = [list(part) for _, part in groupby(rows, kind)]
    return [part[first : first + length] for part in parts for first in range(0, len(part), length)]


def _means(rows: list[GenerationFigures]) -> dict[str, float]:
    names = "number", "mean_fitness", "best_fitness", "group_number"
    return {name: fmean([getattr(row, name) for row in rows]) for name in names}


def _live(history: History, stretches: Sequence[list[RoundSummary]]) -> list[dict[str, float]]:
    """For each stretch of rounds, the mean of all its trials."""
    points = []
    for rounds in stretches:
        figures = [history.trial_figures(round_.number) for round_ in rounds]
        fitness = np.concatenate([trials.fitness for trials in figures])
        if len(fitness) > 1:
            generation = fmean(round_.generation for round_ in rounds)
            points.append({"generation": generation} | estimate(fitness)._asdict())
    return points


def _latest_trials(history: History, rounds: list[RoundSummary]) -> list[dict[str, Any]]:
    """Of the latest round that tests a population and has a result."""
    for round_ in reversed(rounds):
        agents, fitness, simulated, _ = history.trial_figures(round_.number)
        if agents and not round_.closing:
            return [
                {"round": round_.number, "agent": agent, "fitness": live, "sim_fitness": sim}
                for agent, live, sim in zip(agents[:MAX_TRIALS], fitness, simulated, strict=False)
            ]
    return []


def gene_view(champion: ChampionFile) -> dict[str, list[Entry]]:
    """Ranges and sentences are a built-in pilot's. A user's file would have to be run for them."""
    pilot = load_pilot(champion.pilot) if is_built_in(champion.pilot) else None
    genes = []
    for name, value in list(champion.genes.items())[:MAX_ENTRIES]:
        entry = {"name": name} | _shown(value)
        if pilot and (gene := pilot.genes.get(name)):
            entry |= {"about": gene.about, "range": (gene.low, gene.high)}
        genes.append(entry)
    if not (pilot and pilot.inputs):
        return {"genes": genes, "inputs": []}
    values = pilot.genes.parse(pilot.from_table(champion.genes))
    sizes = {name: float(np.sqrt(np.mean(values[at] ** 2))) for name, at in pilot.inputs.items()}
    span = 0, max(sizes.values()) or 1
    ranked = sorted(sizes, key=lambda name: -sizes[name])
    inputs = [{"name": name, "value": sizes[name], "range": span} for name in ranked]
    return {"genes": genes, "inputs": inputs}


def _shown(value: Any) -> Entry:
    is_long_row = isinstance(value, list) and len(value) > MAX_LISTED
    if not (is_long_row and all(isinstance(cell, int | float) for cell in value)):
        return {"value": value}
    row = np.array(value, np.float64)
    cells = row[:: -(-len(row) // MAX_CELLS)]
    # A few large weights would leave all the others too faint to see.
    scale = np.quantile(np.abs(row), 0.98) or np.abs(row).max() or 1
    return {
        "count": len(row),
        "lowest": row.min(),
        "highest": row.max(),
        "cells": np.clip(cells / scale, -1, 1).round(2).tolist(),
    }


def replay_choices(history: History) -> dict[str, Any] | None:
    """None for a user's own task, which has no arena."""
    settings = validated(history.settings)
    if settings.task:
        return None
    champions = history.champion_rounds()
    spread = np.linspace(0, len(champions) - 1, min(len(champions), MAX_CHAMPIONS))
    return {
        "champions": [champions[round(place)] for place in spread],
        "opponents": [OWN_OPPONENT, *BUILT_IN],
        "runs_a_file": runs_a_file(settings, "sim"),
    }


def replay(directory: Path, round_: int, opponent: str, seed: int) -> str:
    """As JSON. `opponent` is one of the choices or `round N`, and never a path."""
    with History.of(directory) as history:
        if history.settings.get("task"):
            raise InputError("this run's task has no arena to show")
        settings = validated(stored_settings(history, directory))
        champion, rival = _champion(history, round_), None
        if found := re.fullmatch(r"round (\d{1,18})", opponent):
            rival = _champion(history, int(found[1]))
        elif opponent not in (OWN_OPPONENT, *BUILT_IN):
            raise InputError(f"there is no opponent {opponent!r}")
    conditions = conditions_of(settings, "sim")
    if opponent != OWN_OPPONENT:
        conditions |= {"opponent": "idle" if rival else opponent, "style": {}}
    with _one_at_a_time:
        pilot, values = stored_champion(settings, champion)
        setup = new_game(pilot, settings, "sim", conditions).in_arena()
        if rival:
            setup.opponent = stored_champion(settings, rival)
        ships = setup.conditions.ships + setup.conditions.enemies
        frames = min(MAX_FRAMES, MAX_SHIP_FRAMES // ships)
        return replay_json(islice(lineup_scenes(setup.lineup(values), seed), frames))


def _champion(history: History, round_: int) -> ChampionFile:
    if champion := history.champion(round_):
        return champion
    raise InputError("this run has no champion yet")
