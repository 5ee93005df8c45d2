"""What the page plots of a run. A long one is sampled, then averaged so that it stays legible."""

import json
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from learner.store.reader import History
from protocol.common.intervals import estimate


class Limit(NamedTuple):
    rows: int  # that are read
    points: int  # that they are averaged into


GENERATIONS = Limit(rows=4000, points=200)
ROUNDS = Limit(rows=300, points=30)
MAX_TRIALS = 1000
_AMONG = "number IN (SELECT value FROM json_each(?))"

Rows = list[dict[str, Any]]


def read_curves(history: History) -> dict[str, Any]:
    history.rows("BEGIN")  # one consistent view of a run that is being written
    generations = history.rows(
        f"SELECT number, mean_fitness, best_fitness FROM generations WHERE {_AMONG}"
        " ORDER BY number",
        _sample(history.generations_done, GENERATIONS),
    )
    (last,) = history.rows("SELECT max(number) AS number FROM rounds WHERE finished NOTNULL")
    rounds = history.rows(
        "SELECT number, generation, closing_champion NOTNULL AS closing FROM rounds"
        f" WHERE {_AMONG} ORDER BY number",
        _sample(last["number"] or 0, ROUNDS),
    )
    tests = [round_ for round_ in rounds if not round_["closing"]]
    return {
        "generations": [_means(stretch) for stretch in _stretches(generations, GENERATIONS)],
        "rounds": [_live(history, stretch) for stretch in _stretches(tests, ROUNDS)],
        "closings": [_live(history, [round_]) for round_ in rounds if round_["closing"]],
        "averaged": len(generations) > GENERATIONS.points or len(tests) > ROUNDS.points,
        "trials": _latest_trials(history),
    }


def _sample(last: int, limit: Limit) -> str:
    """Evenly among the numbers from 1 to `last`, with both ends, as JSON."""
    return json.dumps(np.linspace(1, last, min(last, limit.rows)).round().astype(int).tolist())


def _stretches(rows: Rows, limit: Limit) -> list[Rows]:
    length = max(1, -(-len(rows) // limit.points))
    return [rows[first : first + length] for first in range(0, len(rows), length)]


def _means(rows: Rows) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def _live(history: History, rounds: Rows) -> dict[str, float]:
    """The mean of all these rounds' trials."""
    query = "SELECT fitness FROM trials WHERE round = ?"
    fitness = [row["fitness"] for it in rounds for row in history.rows(query, it["number"])]
    return {"generation": _means(rounds)["generation"]} | estimate(fitness)._asdict()


def _latest_trials(history: History) -> Rows:
    """Of the latest round that tests a population and has a result."""
    return history.rows(
        "SELECT round, agent, fitness, sim_fitness FROM trials WHERE round = ("
        "  SELECT number FROM rounds WHERE closing_champion ISNULL"
        "  AND EXISTS (SELECT 1 FROM trials WHERE round = number) ORDER BY number DESC LIMIT 1"
        ") ORDER BY trial LIMIT ?",
        MAX_TRIALS,
    )
