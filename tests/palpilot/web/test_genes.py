"""A champion's genes, as the page is sent them."""

import json

import numpy as np

from arena.pilots.loading import load_pilot
from palpilot.web.panels import gene_view
from protocol.champions import ChampionFile


def view_of(pilot, values):
    return gene_view(ChampionFile(pilot=pilot.name, genes=pilot.describe(values)))


def test_each_built_in_gene_has_its_sentence_and_range():
    pilot = load_pilot("expert")
    entries = view_of(pilot, pilot.genes.defaults)["genes"]
    assert [it["name"] for it in entries] == [*pilot.genes]
    assert all(it["about"] and it["range"][0] <= it["value"] <= it["range"][1] for it in entries)


def test_a_large_network_is_sent_as_small_pictures_with_its_heaviest_input_first():
    pilot = load_pilot("net1024")
    values = np.random.default_rng(0).uniform(-0.1, 0.1, len(pilot.genes.defaults))
    values[pilot.inputs["speed"]] = 1
    view = view_of(pilot, values)
    assert sum(it["count"] for it in view["genes"]) == len(values) > 30_000
    assert len(json.dumps(view)) < 100_000
    assert (view["inputs"][0]["name"], view["inputs"][0]["value"]) == ("speed", 1)


def test_a_users_genes_are_shown_without_loading_their_file():
    view = gene_view(ChampionFile(pilot="missing.py", genes={"gain": 2, "row": [0.0] * 40}))
    assert view["genes"][0] == {"name": "gain", "value": 2}
    assert view["genes"][1]["cells"] == [0] * 40
