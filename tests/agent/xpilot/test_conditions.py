"""A private server plays the arena's game, and a client learns that game from the server."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from agent.xpilot.arenas.private import Lockstep, PrivateGame, play
from agent.xpilot.kernels import ServerTrial, compile_pilots
from agent.xpilot.server import PrivateServer, find_xpilots
from agent.xpilot.view import seen_map
from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Game, Setup
from arena.maps.reader import BUILT_IN, load_map, parse_map
from arena.pilots.loading import load_flyer
from arena.units import BLOCK, CLICKS

pytestmark = pytest.mark.skipif(
    not find_xpilots(), reason="needs the Xpilot 4.5.5 server, xpilots, on PATH"
)
EXAMPLES = Path(__file__).parents[3] / "examples" / "maps"
WITHOUT_CHANCE = {"seek_error": 0}
SHIELDER = """
from arena.pilot import Action, Struct, compiled

class Memory(Struct):
    frame: int

@compiled
def fly(senses, genes, memory, rng):
    memory.frame += 1
    return Action(0, False, True, shield=30 < memory.frame <= 40)
"""
REPORTER = """
from arena.pilot import Action, compiled

RULES = tuple(map(str, range(1000)))

@compiled
def fly(senses, genes, memory, rng):
    return Action(0, False, True, 100 * senses.lag + senses.gun_wait)
"""


def trial(pilot="sel", frames=400, seed=0, **conditions):
    pilot, values = load_flyer(pilot, WITHOUT_CHANCE if pilot == "sel" else None)
    compile_pilots(pilot)
    conditions = Conditions(senses="client", respawn="home", **conditions)
    return ServerTrial(Game(pilot, conditions, Rules(frames=frames)), values, seed)


def told_by_a_server(path):
    with PrivateServer(path, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        client = game.connections[0].client
        return seen_map(client.server_map, client.options)


@pytest.mark.parametrize(
    "path", [*BUILT_IN.values(), *sorted(EXAMPLES.glob("*.xp"))], ids=lambda path: path.stem
)
def test_a_client_rebuilds_the_map_and_its_physics(path):
    seen, written = parse_map(told_by_a_server(path).text), load_map(str(path))
    assert (seen.physics, seen.gravity) == (written.physics, written.gravity)
    assert [base[:3] for base in seen.bases] == [base[:3] for base in written.bases]
    np.testing.assert_array_equal(seen.shapes, written.shapes)
    assert seen.plays_like(written)


def test_a_client_keeps_the_way_that_bases_face_and_takes_a_target_for_a_wall(write_map):
    seen = parse_map(told_by_a_server(write_map(["xxxxxxx", "x$_ _!x", "xxxxxxx"])).text)
    assert [base.heading for base in seen.bases] == [64, 32]
    assert "".join(seen.grid[1]) == "x$0 0xx"


@pytest.mark.parametrize("conditions", [{}, {"ships": 2, "enemies": 2, "enemy": {"lag": 2}}])
def test_ships_fly_as_in_the_arena_to_the_pixel(write_map, conditions):
    """A few games differ, since a server has its own chance and may play a frame unasked."""
    rows = [" " * 40] * 34
    rows[3], rows[30], rows[16] = (
        "  _".ljust(37) + "_  ",
        " " * 30 + "_   _     ",
        "xx" * 5 + " " * 30,
    )
    path = write_map(rows)
    path.write_text("edgeWrap: yes\nfriction: 0.01\n" + path.read_text())
    flown = trial(map=str(path), style=WITHOUT_CHANCE, **conditions)
    games = Games(Setup(flown.setup.pilot, flown.setup.conditions, Rules()).lineup(flown.values), 1)

    def frames_alike(game):
        game.begin(flown)
        game.spawn()

        def real():
            return [(*it.view.frame.own[:2], it.view.frame.own.heading) for it in game.players]

        def arena():
            return [(it.x // CLICKS, it.y // CLICKS, it.heading) for it in games.ships(0)]

        bases = [(x * CLICKS // BLOCK, y * CLICKS // BLOCK) for x, y, _ in real()]
        for seed in range(1000):
            games.reset(0, seed)
            if [(it.x // BLOCK, it.y // BLOCK) for it in games.ships(0)] == bases:
                break
        while real() == arena() and games.ships(0)["alive"].all() and games.state(0).frame < 300:
            game.step()
            games.step()
        return games.state(0).frame > 10 and (
            real() == arena() or not games.ships(0)["alive"].all()
        )

    with closing(PrivateGame()) as game:
        assert sum(frames_alike(game) for _ in range(40)) >= 27


def test_team_mates_are_no_enemies_and_start_anywhere(box):
    starts = set()
    with closing(PrivateGame()) as game:
        for seed in range(8):
            game.begin(trial(ships=2, enemies=3, enemy_teams=2, seed=seed))
            game.spawn()
            view = game.pilot.view
            sides = {player.nick: view.side_of(player.id) for player in view.others.values()}
            assert (
                sides["Pal-2"]
                == 0
                < sides["Opponent"]
                == sides["Opponent-3"]
                != sides["Opponent-2"]
            )
            assert (len(view.frame.radar), len(view.frame.ally_radar)) == (3, 1)
            starts.add(view.frame.own[:2])
    assert len(starts) > 3


def test_shields_go_up_and_down_as_asked_and_the_gun_fires_after_them(box, tmp_path):
    box.write_text(box.read_text() + "allowShields: yes\nplayerStartsShielded: yes\n")
    (tmp_path / "shielder.py").write_text(SHIELDER)
    frames = []
    with closing(PrivateGame()) as game:
        game.begin(trial(str(tmp_path / "shielder.py"), map=str(box), opponent="idle"))
        game.spawn()
        for _ in range(60):
            frames.append(game.pilot.view.frame)
            game.step()
    assert [frames[at].shielded for at in (0, 4, 25, 35, 45)] == [True, False, False, True, False]
    assert [bool(frames[at].shots) for at in (8, 18, 48, 58)] == [False, True, False, True]


def test_limited_lives_and_walls_only_reach_the_server(write_map):
    path = write_map(["xxxxxxxxx", "x _ + _ x", "xxxx#xxxx"])
    with closing(PrivateGame()) as game:
        game.begin(trial(map=str(path), walls_only=True, lives=2))
        game.spawn()
        options, seen = game.pilot.view.options, parse_map(game.pilot.view.map.text)
    assert (options["limitedLives"], options["worldLives"]) == ("yes", "1")
    assert seen.physics == load_map("box").physics
    assert ["".join(row) for row in seen.grid[:2]] == ["xxxxxxxxx", "x 0   0 x"]


def test_a_teams_measures_are_the_mean_of_its_ships():
    flown = trial("idle", frames=30, ships=3, opponent="server-robot")
    measures = play(flown.setup, flown.values[None], np.arange(1))
    assert measures["frames"].shape == (1,)
    assert 20 < measures["frames_both_alive"][0] <= 30


def test_a_pilot_measures_its_lag_and_its_guns_wait_as_in_the_arena(box, tmp_path):
    """These are what foresight and `net` rest on."""
    (tmp_path / "reporter.py").write_text(REPORTER)
    flown = trial(str(tmp_path / "reporter.py"), map=str(box), opponent="idle", lag=3)
    games = Games(Setup(flown.setup.pilot, flown.setup.conditions, Rules()).lineup(flown.values), 1)
    games.reset(0, 0)
    alike = 0
    with closing(PrivateGame()) as game:
        game.begin(flown)
        game.spawn()
        for _ in range(60):
            game.step()
            games.step()
            alike += game.pilot.controller.rule == str(games.rules[0, 0])
    assert games.rules[0, 0] // 100 == 3
    assert alike > 50
