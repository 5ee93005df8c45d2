from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play
from arena.jit.pointers import address_of
from arena.jit.rng import Rng
from arena.maps.reader import load_map
from arena.maps.world import build_world
from arena.pilots import rules
from arena.pilots.loading import load_flyer, load_pilot
from arena.senses.queries import Senses
from protocol.champions import ChampionFile, write_champion
from protocol.genomes import BitGenome
from protocol.plumbing.errors import InputError

PILOT = load_pilot("rules")
WORLD = build_world(load_map("bar"))
EAST_WALL, NORTH_WALL, OPEN = 2065, 2065, 600
BLANK = PILOT.describe(np.zeros(16))


def sense(x=OPEN, y=OPEN, vx=4, vy=0, heading=0, enemy=None, enemy_vx=0, shot=None):
    """`enemy` is that far to the north-east, and `shot` that far north and coming."""
    senses = Senses.new()
    senses.world_address, senses.shot_speed = address_of(WORLD), 21
    senses.x, senses.y, senses.vx, senses.vy = x, y, vx, vy
    senses.speed, senses.heading = np.hypot(vx, vy), heading
    if enemy:
        senses.enemy_in_view = senses.enemy_on_radar = True
        senses.enemy_dx, senses.enemy_dy, senses.enemy_vx = 0.6 * enemy, 0.8 * enemy, enemy_vx
    if shot:
        senses.shot_count, senses.shots[0].dy, senses.shots[0].vy = 1, shot, -21
    return senses


def values_of(changes):
    table = {name: line | changes.get(name, {}) for name, line in BLANK.items()}
    return PILOT.genes.parse(PILOT.from_table(table))


def act(changes, *frames, seed=0):
    """The action in the last of these frames."""
    genes = PILOT.stored(values_of(changes)).view(PILOT.layouts[0])[0]
    memory, rng = rules.Memory.new(), Rng.new()
    rng.state = seed
    return [rules.fly(senses, genes, memory, rng) for senses in frames][-1]


def holding(*frames):
    """The rules that win when given the highest priority."""
    wins = {name: act({name: {"priority": 31}}, *frames).rule for name in rules.ANTECEDENTS}
    return {name for name, rule in wins.items() if rules.RULES[rule] == name}


def near_wall(distance, **rest):
    return sense(x=EAST_WALL - distance, **rest)


TO_EAST = sense(x=EAST_WALL - 120, y=NORTH_WALL - 120, vx=4, vy=1, heading=45)
TO_NORTH = sense(x=EAST_WALL - 120, y=NORTH_WALL - 120, vx=1, vy=4, heading=45)
MODERATE = "wall at a moderate distance"


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([sense()], {"all clear"}),
        ([sense(enemy=160, shot=160)], {"all clear"}),
        ([near_wall(40)], {"wall very close"}),
        ([near_wall(70)], {"wall somewhat close"}),
        ([near_wall(140)], {MODERATE}),
        ([near_wall(140, shot=120)], {MODERATE, "wall and shot"}),
        ([near_wall(140, enemy=60)], {MODERATE, "enemy close", "wall and closing enemy"}),
        (
            [near_wall(140, enemy=60, enemy_vx=9)],
            {MODERATE, "enemy close", "wall and enemy not closing"},
        ),
        ([sense(shot=60)], {"shot very close"}),
        ([sense(shot=120, enemy=60)], {"shot and close enemy", "enemy close"}),
        ([sense(shot=120, enemy=120)], {"shot and far enemy", "enemy far"}),
        ([TO_NORTH, TO_EAST], {MODERATE, "corner clockwise"}),
        ([TO_EAST, TO_NORTH], {MODERATE, "corner anticlockwise"}),
        ([TO_EAST, TO_EAST], {MODERATE}),
        ([near_wall(90, vx=-4, heading=270)], {"wall to the left"}),
        ([near_wall(90, vx=-4, heading=90)], {"wall to the right"}),
        ([sense(shot=120)], set()),
    ],
)
def test_which_rules_hold(frames, expected):
    assert holding(*frames) == expected


def test_flying_along_one_wall_is_never_a_corner():
    eager = {name: {"priority": 31} for name in ("corner clockwise", "corner anticlockwise")}
    frames = [near_wall(80, y=OPEN + step, vx=4, vy=3) for step in range(72)]
    acted = {rules.RULES[act(eager, *frames[:last]).rule] for last in range(2, len(frames))}
    assert acted <= {"wall somewhat close", MODERATE}


def test_ties_fall_at_random():
    senses = sense(shot=60, enemy=60)
    wins = Counter(act({}, senses, seed=seed).rule for seed in range(300))
    assert len(wins) == 3
    assert min(wins.values()) > 70


@pytest.mark.parametrize(
    ("rule", "steer", "turn"),
    [
        ("wall very close", "turn left", 9),
        ("wall very close", "turn right", -9),
        ("wall very close", "turn the easier way", -9),
        ("wall very close", "face along the wall, to the left", 110),
        ("wall very close", "face along the wall, to the right", -70),
        ("wall very close", "face away from the wall", -160),
        ("shot very close", "face left of the shot", 119),
        ("shot very close", "face right of straight away from the shot", -79),
        ("enemy close", "face right of the enemy", 20 + 53.13 - 9),
    ],
)
def test_steering(rule, steer, turn):
    senses = near_wall(40, heading=340, shot=60, enemy=60, enemy_vx=4)
    action = act({rule: {"priority": 1, "steer": steer, "degrees": 9, "fire": True}}, senses)
    assert (action.turn, action.fire, action.thrust) == (pytest.approx(turn, abs=0.1), True, False)


def test_a_ship_at_rest_must_thrust():
    assert act({}, sense(vx=0)).thrust
    assert act({}, sense(vx=0, shot=120)).thrust
    assert not act({}, sense(vx=1)).thrust


def test_a_gene_is_laid_out_as_in_the_paper():
    chromosome = np.zeros(224, np.uint8)
    chromosome[28:42] = [*map(int, "10011" + "0101" + "1" + "0" + "110")]
    name, line = next(iter(PILOT.describe(BitGenome(PILOT.genes).decode(chromosome)).items()))
    assert (name, *line.values()) == (MODERATE, 19, "face away from the wall", 5, False, True)


@settings(max_examples=20)
@given(st.lists(st.integers(0, 2**14 - 1), min_size=16, max_size=16))
def test_a_champion_file_lists_rules_by_priority_and_flies_the_same(tmp_path_factory, genes):
    values, path = np.array(genes, float), tmp_path_factory.getbasetemp() / "rules.json"
    table = PILOT.describe(values)
    priorities = [line["priority"] for line in table.values()]
    assert priorities == sorted(priorities, reverse=True)
    write_champion(path, ChampionFile(pilot="rules", genes=table))
    setup = Setup(PILOT, Conditions(map="bar", opponent="robot"), Rules(), WORLD)
    first, second = (
        play(setup, np.tile(it, (4, 1)), np.arange(4))["fitness"].tolist()
        for it in (values, load_flyer(str(path)).values)
    )
    assert first == second


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (BLANK | {"all clear": BLANK["all clear"] | {"priority": 32}}, "all clear.priority"),
        (BLANK | {"all clear": BLANK["all clear"] | {"steer": "up"}}, "turn left; turn right"),
        (BLANK | {"all cleer": BLANK["all clear"]}, "'all cleer' is unknown"),
        (BLANK | {"ALL CLEAR": BLANK["all clear"]}, "twice"),
        ({}, "missing"),
    ],
)
def test_a_bad_table_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        PILOT.from_table(table)


def test_the_bar_map_is_the_papers():
    wall_map = load_map("bar")
    inside = np.argwhere(wall_map.shapes[1:-1, 1:-1]) + 1
    assert wall_map.shapes.shape == (60, 60)
    assert inside.tolist() == [[32, column] for column in range(21, 38)]
    assert [base[:2] for base in wall_map.bases] == [(5, 5), (54, 5)]
    assert wall_map.physics.bounce_speed == 0
