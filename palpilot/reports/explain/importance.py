"""Which genes or inputs matter: the fitness that a pilot loses without each.

A gene is drawn at random from its range, anew for each trial. A network's input is cut off by
setting the weights that carry it to zero. The changed pilot plays from the same seeds as the
whole one, and the interval is that of the paired differences.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import Pilot
from protocol.common.genes import Values
from protocol.common.intervals import Estimate, estimate

MAX_ROW_APART = 32  # a longer row of genes is tested as one


class Importance(NamedTuple):
    name: str
    about: str
    loss: Estimate  # of fitness


class _Factor(NamedTuple):
    name: str
    about: str
    places: NDArray[np.int64]  # among the pilot's values


def measure_importance(
    setup: Setup,
    values: Values,
    seeds: NDArray[np.int64],
    fitness: Values,
    rng: np.random.Generator,
    threads: int,
    on_progress: Callable[[float], None],
) -> list[Importance]:
    """The greatest loss first. `fitness` is what the unchanged pilot scores on these seeds."""
    pilot, found = setup.pilot, []
    factors = list(_factors(pilot))
    changed = np.tile(values, (len(seeds), 1))
    for name, about, places in factors:
        changed[:, places] = 0 if pilot.inputs else _random_values(pilot, places, len(seeds), rng)
        loss = fitness - play(setup, changed, seeds, threads)["fitness"]
        changed[:, places] = values[places]
        found.append(Importance(name, about, estimate(loss)))
        on_progress(len(found) / len(factors))
    return sorted(found, key=lambda it: -it.loss.mean)


def _factors(pilot: Pilot) -> Iterator[_Factor]:
    if pilot.inputs:
        yield from (_Factor(name, "", places) for name, places in pilot.inputs.items())
        return
    first = 0
    for name, gene in pilot.genes.items():
        places = first + np.arange(gene.count or 1)
        first += len(places)
        if gene.count is None or gene.count > MAX_ROW_APART:
            yield _Factor(name, gene.about, places)
        else:
            yield from (_Factor(f"{name}[{n}]", "", places[n : n + 1]) for n in range(gene.count))


def _random_values(
    pilot: Pilot, places: NDArray[np.int64], trials: int, rng: np.random.Generator
) -> Values:
    low, high, whole = (it[places] for it in (pilot.genes.low, pilot.genes.high, pilot.genes.whole))
    drawn: Values = rng.uniform(low, high + whole, (trials, len(places)))
    return np.where(whole, np.floor(drawn), drawn)
