import json

import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Setup
from arena.game.trials import play
from arena.jit.rng import Rng
from arena.pilots.loading import load_flyer, load_pilot
from arena.pilots.net.layout import EVEN_COUNT, INPUT_COUNT, INPUT_LIMIT, Input
from arena.pilots.net.network import MOMENTS
from arena.senses.queries import Senses, follow_enemy
from palpilot.settings import validated
from palpilot.tasks.xpilot.imitation import (
    _error,
    _gradient,
    load_teacher,
    random_weights,
    start_weights,
)
from palpilot.tasks.xpilot.task import XpilotTask
from protocol.plumbing.errors import InputError
from tests.arena.scenes import situation

NET = load_pilot("net")
COUNT = len(NET.genes.defaults)


def answer(values, **fields):
    """The network's action and its inputs."""
    genes, memory = values.view(NET.layouts[0])[0], np.zeros(1, NET.layouts[1])[0]
    assert NET.address
    senses = situation(Senses.new(), **fields)
    senses.trend.frames_followed, senses.trend.frame = 9, -1  # it was at rest, and faced east
    return NET.fly(senses, genes, memory, Rng.new()), memory.inputs


def situations(speed=5):
    rng = np.random.default_rng(0)
    for _ in range(300):
        x, y, enemy_x, enemy_y = rng.integers(60, 1060, 4) + 0.5
        shot = rng.normal(0, 150, 2)
        fields = {"x": x, "y": y, "gun_wait": rng.integers(5), "enemy_in_view": rng.random() < 0.8}
        fields |= {name: rng.normal(0, speed) for name in ("vx", "vy", "enemy_vx", "enemy_vy")}
        fields |= {name: rng.integers(-63, 64) * 360 / 128 for name in ("heading", "enemy_heading")}
        fields["shots"] = [(*shot, *(-shot / rng.uniform(3, 20) + rng.normal(0, 2, 2)))]
        if rng.random() < 0.9:
            fields |= {"enemy_dx": enemy_x - x, "enemy_dy": enemy_y - y}
        yield fields


def mirrored(fields):
    """Top to bottom, in the box."""
    flipped = {"vy", "enemy_vy", "enemy_dy", "heading", "enemy_heading"}
    fields = {name: -value if name in flipped else value for name, value in fields.items()}
    shots = [(dx, -dy, vx, -vy) for dx, dy, vx, vy in fields["shots"]]
    return fields | {"y": 1120 - fields["y"], "shots": shots}


def test_in_a_mirror_only_the_odd_inputs_and_the_turn_change_sign():
    values = random_weights(COUNT, np.random.default_rng(0))
    signs = np.where(np.arange(INPUT_COUNT) < EVEN_COUNT, 1, -1)
    for fields in situations():
        (action, inputs), (image, image_inputs) = (
            answer(values, **it) for it in (fields, mirrored(fields))
        )
        assert image_inputs == pytest.approx(inputs * signs, abs=0.05)
        assert image.turn == pytest.approx(-action.turn, abs=0.5)


def test_every_input_is_used_and_stays_within_the_limit():
    cases = [*situations(), *situations(speed=60), {}, {"enemy_dx": 0, "enemy_in_view": True}]
    rows = np.array([answer(NET.genes.defaults, world="pinwheel", **it)[1] for it in cases])
    assert abs(rows).max() <= INPUT_LIMIT
    assert [it.name for it in Input if abs(rows[:, it]).max() < 0.3] == []


def test_the_weights_named_for_an_input_carry_it():
    values = NET.genes.defaults
    values[NET.inputs["aim turn"][0]] = 1  # straight to the turn
    assert answer(values, enemy_dx=300, heading=354)[0].turn == pytest.approx(6, abs=0.1)


def test_imitation_descends_the_error_of_the_network_that_flies():
    rng = np.random.default_rng(0)
    values, nudge = 0.5 * random_weights(COUNT, rng), rng.normal(0, 1e-7, COUNT)
    fields = next(situations())
    action, inputs = answer(values, **fields)
    row, keys = inputs[None].astype(float), np.ones((1, 2))
    # The errors of the keys cancel, which leaves the slope of the turn itself.
    straight, turning = (
        _gradient(values, (row, np.full(1, to), keys), [0], _error) for to in (0, 0.5)
    )
    slope = straight - turning
    moved = (answer(values + nudge, **fields)[0].turn - action.turn) / 15
    assert moved != 0
    assert 2 * slope @ nudge == pytest.approx(moved, rel=1e-3)


def test_imitating_the_expert_gives_a_start_that_fights_and_the_same_one_again():
    conditions = Conditions(senses="client")
    taught, again, untaught = (
        start_weights(NET, load_teacher(name), conditions, np.random.default_rng(0))
        for name in (None, "expert", "none")
    )
    assert taught.tolist() == again.tolist()
    setup = Setup(NET, conditions, Rules())
    kills = [play(setup, it, np.arange(100))["kills"].mean() for it in (taught, untaught)]
    assert kills[0] > 1 > 0.3 > kills[1]


def test_its_name_says_its_size():
    assert (NET.name, load_flyer("NET32").pilot.name) == ("net16", "net32")
    assert len(load_pilot("net1024").genes.defaults) > 30_000
    for name in ("net0", "net7", "net1026"):
        with pytest.raises(InputError, match="even number of hidden units, 2 to 1024"):
            load_pilot(name)


def test_the_size_is_a_setting():
    assert XpilotTask(validated({"pilot": "net", "hidden": 32})).name == "net32"


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"hidden": 32}, "hidden: it is for pilot=net, and the pilot is expert"),
        ({"imitate": "sel"}, "imitate: it is for pilot=net"),
        ({"pilot": "net8", "hidden": 32}, "net8 does not have 32"),
        ({"pilot": "net", "hidden": -2}, "even number of hidden units"),
        ({"pilot": "net", "imitate": "nobody"}, "imitate: there is no pilot 'nobody'"),
        ({"pilot": "net", "imitate": "sel", "start": "a.json"}, "only one of the two"),
    ],
)
def test_a_setting_of_the_network_is_never_ignored(settings, error):
    with pytest.raises(InputError, match=error):
        XpilotTask(validated(settings)).start(np.random.default_rng(0))


def test_it_sees_the_enemy_turn_and_thrust():
    senses = Senses.new()
    trend, senses.enemy_in_view = senses.trend, True

    def follow(frame, gap, vx, heading):
        senses.sent.frame, senses.enemy_vx, senses.enemy_heading = frame, vx, heading
        follow_enemy(senses, gap)

    for frame in range(12):
        follow(frame, 1, 1.8 * frame, 0.0)
    assert (trend.push, trend.turn) == pytest.approx((1.8, 0), abs=0.01)
    follow(12, 1, 1.8 * 11, 350.0)
    assert trend.turn == -10
    follow(14, 2, 1.8 * 11, 0.0)  # the client missed a frame
    assert trend.turn == 5
    follow(17, 1, 0.0, 90.0)  # it missed none, so this is another life
    assert (trend.push, trend.turn) == (0, 0)


@pytest.mark.parametrize(
    ("map_name", "opponent", "least_ratio"),
    [("box", "sel", 4), ("box", "expert", 1.8), ("pinwheel", "sel", 1.8), ("bar", "robot", 3)],
)
def test_ace_kills_more_often_than_it_dies(map_name, opponent, least_ratio):
    ace, values = load_flyer("ACE")
    setup = Setup(ace, Conditions(map=map_name, opponent=opponent, senses="client"), Rules())
    measures = play(setup, values, np.arange(100))
    assert measures["kills"].sum() > least_ratio * measures["deaths"].sum()


def test_a_run_of_ace_starts_from_ace():
    start = XpilotTask(validated({"pilot": "ace"})).start(np.random.default_rng(0))
    assert start.tolist() == load_flyer("ace").values.tolist() != NET.genes.defaults.tolist()


def measured_moments():
    """What `moments.json` holds: the inputs of `ace1` against itself, on two maps."""
    (ace, values), rng, rows = load_flyer("ace1"), np.random.default_rng(0), []
    for map_name in ("box", "pinwheel"):
        setup = Setup(ace, Conditions(map=map_name, opponent="ace1", senses="client"), Rules())
        games = Games(setup.lineup(values), 8)
        games.reset(np.arange(8), rng.integers(1 << 62, size=8))
        while not games.over.all():
            games.step(7)
            rows.append(games.memory(0)["inputs"][games.events["alive"][:, 0] & ~games.over])
    halves = np.hsplit(np.concatenate(rows).astype(float), [EVEN_COUNT])
    even, odd = (np.round(half.T @ half / len(half), 5).tolist() for half in halves)
    return {"even": even, "odd": odd}


def test_the_optimiser_is_told_the_true_moments_of_the_inputs():
    stored = json.loads(MOMENTS.read_text())
    for name, measured in measured_moments().items():
        assert np.array(stored[name]) == pytest.approx(np.array(measured), abs=0.05)
    for (places, moments), first in zip(NET.genes.layers, ("one", "velocity left"), strict=True):
        by_input = np.arange(COUNT)[places].reshape(len(moments), -1)
        assert by_input[0].tolist() == NET.inputs[first].tolist()


def ace_fitness(seeds, **link):
    ace, values = load_flyer("ace1")
    return play(Setup(ace, Conditions(senses="client", **link), Rules()), values, seeds)["fitness"]


@pytest.mark.parametrize(
    ("link", "least_share"), [({"jitter": 1}, 0.5), ({"every": 2}, 0.25), ({"drop": 0.25}, 0.6)]
)
def test_ace_keeps_much_of_its_fitness_on_an_uneven_link(link, least_share):
    seeds = np.arange(200)
    assert ace_fitness(seeds, **link).mean() > least_share * ace_fitness(seeds).mean()


def test_what_it_found_of_the_link_in_one_trial_does_not_reach_the_next():
    seeds = np.arange(8)
    forwards, backwards = (ace_fitness(order, lag=1, jitter=1) for order in (seeds, seeds[::-1]))
    assert forwards.tolist() == backwards[::-1].tolist()
