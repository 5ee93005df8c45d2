from pathlib import Path

import numpy as np
import pytest

from arena.pilots.loading import BUILT_IN, load_flyer, load_pilot
from tests.arena.scenes import action

SEL, EXPERT = load_flyer("sel"), load_pilot("expert")
IN_VIEW = {"enemy_in_view": True, "enemy_dx": 300}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (0, False, False, "wait")),
        (IN_VIEW | {"heading": 4}, (-1, False, True, "attack")),
        (IN_VIEW | {"heading": 354}, (2, False, False, "attack")),
        (IN_VIEW | {"shots": [(100, 5, -20, 0)], "heading": 1}, (-32, True, False, "dodge")),
        ({"enemy_dx": 520, "vx": 3}, (0, False, True, "chase")),
        ({"enemy_dx": 520, "vx": 8}, (0, True, True, "chase")),
        ({"x": 1000, "vx": 6, "heading": 160}, (7, True, False, "avoid wall")),
        # The wall on the right is nearer, so thrust should push to the left.
        ({"x": 900, "y": 70, "vx": 12, "heading": 90}, (26, False, False, "avoid wall")),
        (
            {"world": "pinwheel", "x": 380, "enemy_dx": 300, "heading": 1},
            (15, True, False, "way round"),
        ),
    ],
)
def test_sel_follows_its_rules(fields, expected):
    assert action(*SEL, **fields) == expected


def situations():
    rng = np.random.default_rng(1)
    for _ in range(400):
        x, y = rng.uniform(60, 1060, 2)
        vx, vy, enemy_vx, enemy_vy = rng.normal(0, 4, 4)
        shot = rng.normal(0, 150, 2)
        yield {
            "world": rng.choice(["box", "pinwheel"]),
            "x": x,
            "y": y,
            "vx": vx,
            "vy": vy,
            "heading": rng.uniform(0, 360),
            "enemy_in_view": rng.random() < 0.5,
            "enemy_dx": rng.uniform(60, 1060) - x,
            "enemy_dy": rng.uniform(60, 1060) - y,
            "enemy_vx": enemy_vx,
            "enemy_vy": enemy_vy,
            "shots": [(*shot, *(-shot / rng.uniform(3, 20) + rng.normal(0, 1, 2)))][
                : rng.random() < 0.3
            ],
        }


def test_the_expert_has_the_papers_22_parameters_of_6_bits():
    assert EXPERT.genes.widths.tolist() == [6] * 22


@pytest.mark.parametrize("name", EXPERT.genes)
def test_each_of_the_experts_parameters_changes_what_it_does(name):
    genome, gene = EXPERT.genes, EXPERT.genes[name]
    tiers = {"vd_bullet_dist": 50, "d_bullet_dist": 150, "close_wall_speed": 10, "same_spread": 20}
    usual = genome.parse(tiers | {"medium_wall_speed": 35}, genome.defaults)
    low, high = (genome.parse({name: value}, usual) for value in (gene.low, gene.high))
    assert any(
        action(EXPERT, low, **fields)[:3] != action(EXPERT, high, **fields)[:3]
        for fields in situations()
    )


@pytest.mark.parametrize("name", [*BUILT_IN, "net"])
def test_each_built_in_gene_has_a_sentence(name):
    assert all(gene.about.endswith(".") for gene in load_pilot(name).genes.values())


def test_the_manual_gives_the_genes_of_the_default_opponent():
    page = (Path(__file__).parents[2] / "docs/reference/pilots.md").read_text()
    for key, gene in load_pilot("sel").genes.items():
        assert f"| `{key}` | {gene.low:g} to {gene.high:g} | {gene.about} |" in page
