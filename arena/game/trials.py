"""Whole trials in batches, as fast as the cores allow.

Each thread takes the next trial when it has finished its last, so none waits for another. A
trial depends on its seed and its genes alone, and never on the thread that played it.
"""

import os
import time
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache, lru_cache
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import Handicaps
from arena.game.failures import PilotError
from arena.game.fitness import Measures
from arena.game.games import Games, OnFailure
from arena.game.loop import OVER, STARTING, TrialBatch
from arena.game.scoring import Tally
from arena.game.setups import Lineup, Setup
from arena.jit.pointers import address_of
from protocol.genes import Values
from protocol.plumbing.processes import sharing_a_core

Seeds = NDArray[np.int64]

# A compiled call cannot be interrupted, so each is kept to about this long.
_CALL_SECONDS = 0.02
_FIRST_FRAMES, _GROWTH = 64, 16
_ROLE = attrgetter("team", "senses", "control", "timed")
_HANDICAPS = attrgetter(*Handicaps.model_fields)


def play(setup: Setup, values: Values, seeds: Seeds, threads: int = 1) -> Measures:
    """One trial for each row of `values` and its seed, as measured on the learning side."""
    trials = _Trials(setup.lineup(values), seeds, None)
    return setup.our_measures(trials.play(threads, setup.our_ships))


def play_lineup(
    lineup: Lineup, seeds: Seeds, threads: int = 1, on_failure: OnFailure | None = None
) -> Measures:
    """One trial for each seed. A column has a row for each trial, and in it each ship's value.

    `on_failure` is as for `Games`, and an error's `game` is the number of its trial.
    """
    return _Trials(lineup, seeds, on_failure).play(threads, slice(None))


class _Trials:
    def __init__(self, lineup: Lineup, seeds: Seeds, on_failure: OnFailure | None) -> None:
        self._lineup, self._on_failure = lineup, on_failure
        self._seeds = np.ascontiguousarray(seeds, np.int64)
        flyers = [ship.flyer for ship in lineup.ships]
        self._genes = [_rows(pilot.stored(values), len(seeds)) for pilot, values in flyers]
        self._tallies = np.zeros((len(seeds), len(lineup.ships)), Tally.dtype)
        self._batch = TrialBatch.new()
        self._batch.count, self._batch.seeds_address = len(seeds), address_of(self._seeds)
        self._batch.tallies_address = address_of(self._tallies)
        self._stopped = False

    def play(self, threads: int, ships: slice) -> Measures:
        threads = self._batch.taken.value = min(threads, len(self._seeds))
        self._untaken = count(threads)
        # Made here, so that whatever must be compiled is compiled where Ctrl-C is heard.
        idle = [] if self._lineup.has_drivers else _idle(_layout_of(self._lineup))
        shares = [(self._take_games(idle), first) for first in range(threads)]
        others = [_helpers(threads - 1).submit(self._play_share, *share) for share in shares[1:]]
        try:
            for share in shares[:1]:
                self._play_share(*share)
            for other in others:
                other.result()
        finally:
            self._stopped = True
            wait(others)
        for games, _ in shares:
            games.on_failure = None
            idle.append(games)
        return self._lineup.measures(self._tallies[:, ships])

    def _take_games(self, idle: list[Games]) -> Games:
        def on_failure(error: PilotError) -> None:
            error.game = int(games.matches[0].trial)
            if self._on_failure is None:
                raise error from error.cause
            self._on_failure(error)

        try:
            games = idle.pop()
        except IndexError:
            games = Games(_for_one_trial(self._lineup), 1)
        games.on_failure = on_failure
        return games

    def _play_share(self, games: Games, first: int) -> None:
        try:
            (self._drive if self._lineup.has_drivers else self._run)(games, first)
        except BaseException:
            self._stopped = True
            raise
        finally:
            games.stop()

    def _run(self, games: Games, first: int) -> None:
        """The kernel goes on from each trial to the next."""
        match = games.matches[0]
        match.batch_address = address_of(self._batch)
        match.phase, match.trial, match.seed = STARTING, first, self._seeds[first]
        for plan, genes in zip(games.plans, self._genes, strict=True):
            plan.trial_genes_address, plan.trial_genes_step = address_of(genes), genes.strides[0]
        frames = _FIRST_FRAMES
        while match.phase != OVER and not self._stopped:
            started = time.perf_counter()
            games.run(frames)
            growth = _CALL_SECONDS / (time.perf_counter() - started + 1e-9)
            frames = min(int(frames * min(growth, _GROWTH)) + 1, 1 << 20)

    def _drive(self, games: Games, trial: int) -> None:
        """Python takes part in every frame."""
        match = games.matches[0]
        while trial < len(self._seeds) and not self._stopped:
            match.trial = trial
            for ship, genes in enumerate(self._genes):
                games.genes(ship)[0] = genes[trial]
            games.reset(0, self._seeds[trial])
            with sharing_a_core(games.process_ids):
                while match.phase != OVER and not self._stopped:
                    games.step(_FIRST_FRAMES)
            self._tallies[trial] = games.tallies[0]
            trial = next(self._untaken)


def _for_one_trial(lineup: Lineup) -> Lineup:
    """An idle game keeps its lineup, and must not keep the genes of a whole batch with it."""
    ships = (
        replace(ship, values=np.atleast_2d(ship.flyer.values)[0].copy()) for ship in lineup.ships
    )
    return replace(lineup, ships=tuple(ships))


def _layout_of(lineup: Lineup) -> Hashable:
    """All of it but the genes. An idle game keeps its world and pilots alive, so ids are safe."""
    ships = [(id(ship.pilot), _ROLE(ship), _HANDICAPS(ship.handicaps)) for ship in lineup.ships]
    return id(lineup.world), lineup.rules, lineup.respawn, *ships


@lru_cache(64)  # a simulator may draw among that many conditions in each generation
def _idle(_: Hashable) -> list[Games]:
    """Left from earlier calls, since laying out a game takes as long as playing it."""
    return []


def _rows(values: Values, trials: int) -> NDArray[Any]:
    """A row for each trial. Rows that are all the same take the memory of one."""
    values = np.asarray(values, np.float64)
    if values.strides[-1] != values.itemsize:
        values = np.ascontiguousarray(values)
    return np.broadcast_to(values, (trials, values.shape[-1]))


@cache
def _helpers(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "trials")


os.register_at_fork(after_in_child=_helpers.cache_clear)  # a fork has none of their threads
