"""What the page plots and lists of a run. A long run is sampled, so the cost is bounded."""

import json
from typing import Any

import numpy as np

from learner.history import History
from learner.intervals import estimate

MAX_GENERATIONS = 1000
MAX_ROUNDS = 200
MAX_TRIALS = 1000
_AMONG = "number IN (SELECT value FROM json_each(?))"


def read_curves(history: History) -> dict[str, Any]:
    history.rows("BEGIN")  # one consistent view of a run that is being written
    generations = history.rows(
        f"SELECT number, mean_fitness, best_fitness FROM generations WHERE {_AMONG}",
        _sample(history.generations_done, MAX_GENERATIONS),
    )
    (last,) = history.rows("SELECT max(number) AS number FROM rounds WHERE finished NOTNULL")
    rounds = history.rows(
        "SELECT number, generation, closing_champion NOTNULL AS closing FROM rounds"
        f" WHERE {_AMONG} ORDER BY number",
        _sample(last["number"] or 0, MAX_ROUNDS),
    )
    return {
        "generations": generations,
        "rounds": [round_ | _live_mean(history, round_["number"]) for round_ in rounds],
        "trials": _latest_trials(history),
    }


def _sample(last: int, most: int) -> str:
    """Up to `most` of the numbers from 1 to `last`, with both ends, as JSON."""
    return json.dumps(np.linspace(1, last, min(last, most)).round().astype(int).tolist())


def _live_mean(history: History, round_: int) -> dict[str, float]:
    trials = history.rows("SELECT fitness FROM trials WHERE round = ?", round_)
    return estimate([trial["fitness"] for trial in trials])._asdict()


def _latest_trials(history: History) -> list[dict[str, Any]]:
    """Of the latest round that tests a population and has a result."""
    return history.rows(
        "SELECT round, agent, fitness, sim_fitness FROM trials WHERE round = ("
        "  SELECT number FROM rounds WHERE closing_champion ISNULL"
        "  AND EXISTS (SELECT 1 FROM trials WHERE round = number) ORDER BY number DESC LIMIT 1"
        ") ORDER BY trial LIMIT ?",
        MAX_TRIALS,
    )
