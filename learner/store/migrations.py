"""Bringing the database of an earlier release up to today's format, one format at a time.

A step speaks only of its own two formats, and calls nothing that a later release may change.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learner.store.database import Database, floats, pack_arrays, to_blob
from protocol.common.errors import InputError
from protocol.common.intervals import standard_error

FORMAT = 2


def migrate(database: Database) -> None:
    """Each step is one transaction, so an interrupted one leaves the older format whole."""
    if (found := database.format) > FORMAT:
        raise InputError(f"{database.path} has format {found}; this palpilot reads up to {FORMAT}")
    for version in range(found, FORMAT):
        _STEPS[version](database)
        database.rows(f"PRAGMA user_version = {version + 1}")
        database.commit()


def _from_1(database: Database) -> None:
    """Format 1 had no checkpoint, and worked out a round's trials from its generation."""
    database.begin_with("""
        ALTER TABLE run ADD seconds REAL NOT NULL DEFAULT 0;
        ALTER TABLE run ADD round_seconds_left REAL;
        ALTER TABLE agents ADD activity TEXT NOT NULL DEFAULT '';
        ALTER TABLE generations ADD standard_error REAL NOT NULL DEFAULT 0;
        ALTER TABLE trials ADD map TEXT NOT NULL DEFAULT '';
        ALTER TABLE rounds ADD runner_up BLOB;
        ALTER TABLE rounds ADD maps TEXT;
        ALTER TABLE rounds ADD taken_in_at INTEGER;
        ALTER TABLE rounds ADD chromosomes BLOB;
        ALTER TABLE rounds ADD places BLOB;
        ALTER TABLE rounds ADD sim_fitness BLOB;
        ALTER TABLE rounds ADD seeds BLOB;
        ALTER TABLE rounds ADD dealing_order BLOB;
        CREATE INDEX trial_figures ON trials (round, agent, fitness, sim_fitness);
        CREATE TABLE checkpoint (
            generation INTEGER NOT NULL, stale INTEGER NOT NULL, arrays BLOB NOT NULL);
        CREATE TABLE changes (after_round INTEGER NOT NULL, after_generation INTEGER NOT NULL,
            time REAL NOT NULL, description TEXT NOT NULL);
        CREATE TABLE failures (round INTEGER NOT NULL, trial INTEGER NOT NULL, agent TEXT NOT NULL,
            chromosome TEXT NOT NULL, genes TEXT NOT NULL, cause TEXT NOT NULL,
            vetoed INTEGER NOT NULL, PRIMARY KEY (round, trial));
        CREATE TABLE maps (id TEXT PRIMARY KEY, text TEXT NOT NULL);
        UPDATE rounds SET maps = '[]', taken_in_at = generation WHERE champion NOTNULL;
    """)
    for row in database.rows("SELECT number, fitness FROM generations"):
        query = "UPDATE generations SET standard_error = ? WHERE number = ?"
        database.rows(query, standard_error(floats(row["fitness"])), row["number"])
    _spell_out_rounds(database)
    _make_checkpoint(database)


def _spell_out_rounds(database: Database) -> None:
    seed = json.loads(database.value("SELECT settings FROM run"))["seed"]
    live_trials, closing_trials, dealing = 2, 3, 4  # the numbers of their random streams
    for round_ in database.rows("SELECT number, generation, size, closing_champion FROM rounds"):
        size, generation, closing = round_["size"], round_["generation"], round_["closing_champion"]
        (tested,) = database.rows("SELECT * FROM generations WHERE number = ?", generation)
        seeds = np.random.default_rng(
            [closing_trials if closing else live_trials, generation, seed]
        )
        order = np.random.default_rng([dealing, generation, seed])
        database.update_round(
            round_["number"],
            chromosomes=closing or tested["chromosomes"],
            places=to_blob(np.zeros(size, int) if closing else np.arange(size)),
            sim_fitness=to_blob(np.zeros(size)) if closing else tested["fitness"],
            seeds=to_blob(seeds.integers(2**63, size=size, dtype=np.int64)),
            dealing_order=to_blob(order.permutation(size)),
        )


def _make_checkpoint(database: Database) -> None:
    for last in database.rows("SELECT * FROM generations ORDER BY number DESC LIMIT 1"):
        query = "SELECT biases FROM rounds WHERE generation = ? AND champion NOTNULL"
        new_biases = database.value(query, last["number"])
        population = np.frombuffer(last["chromosomes"], np.uint8)
        arrays: dict[str, NDArray[Any]] = {
            "chromosomes": population,
            "fitness": floats(last["fitness"]),
            "biases": floats(new_biases or last["biases"]),
            "league": population[:0],
            "newcomers_due": np.array(new_biases is not None),
            "optimiser.population": population,
        }
        database.insert(
            "checkpoint", generation=last["number"], stale=False, arrays=pack_arrays(arrays)
        )


_STEPS: dict[int, Callable[[Database], None]] = {1: _from_1}
