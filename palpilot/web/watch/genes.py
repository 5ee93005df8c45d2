"""A champion's genes as the page lists them. Thousands of weights become a picture."""

from typing import Any

import numpy as np

from arena.pilots.loading import is_built_in, load_pilot
from protocol.common.champions import ChampionFile

MAX_LISTED = 32  # numbers of a row; a longer row is drawn
MAX_CELLS = 4096  # of a picture; a longer row is sampled evenly
MAX_ENTRIES = 256

Entry = dict[str, Any]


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
    return {
        "genes": genes,
        "inputs": [{"name": it, "value": sizes[it], "range": span} for it in ranked],
    }


def _shown(value: Any) -> Entry:
    is_long_row = isinstance(value, list) and len(value) > MAX_LISTED
    if not (is_long_row and all(isinstance(it, int | float) for it in value)):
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
