"""The arena against recordings of the real server: every scenario, frame by frame."""

import csv
import json
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from arena import units
from arena.physics import fates
from arena.physics.state import NEVER, NOBODY, cannon_at, shot_at, shots_of, wormhole_at
from tests.arena.physics.games import Game, walled

RECORDINGS = Path(__file__).parent / "recordings"
SCENARIOS = json.loads((RECORDINGS / "scenarios.json").read_text())
FATES = {
    "die_wall_speed": fates.CRASHED_FAST,
    "die_wall_fuel": fates.CRASHED_FAST,
    "die_wall_angle": fates.CRASHED_ASKEW,
    "die_shot": fates.SHOT,
    "die_own_shot": fates.SHOT_ITSELF,
    "die_ram": fates.COLLIDED,
    "die_round_end": fates.ROUND_ENDED,
    "die_cannon_shot": fates.SHOT_BY_CANNON,
    "die_cannon": fates.HIT_CANNON,
}
# How far a cannon's shot may be from the recorded one, in headings, at each smartness.
AIM_SCATTER = (0, 41, 6, 0)


def recorded_game(scenario, rows):
    options, blocks = scenario["options"], scenario.get("map")
    if not blocks:
        options = {"limitedLives": True, "framesPerSecond": 14} | options
        grid = np.array([[*row] for row in walled(*[" " * 30] * 30)])
        bases = [(*ship["base"], "_") for ship in scenario["ships"]]
        for column, row, character in scenario["extra_blocks"] + bases:
            grid[-1 - row, column] = character
        blocks = ["".join(row) for row in grid]
    teams = [ship.get("team", index) for index, ship in enumerate(scenario["ships"])]
    game = Game(blocks, teams, **options)
    game.state.has_debris = False
    bases = (game.world.bases[["x", "y"]][: game.world.base_count]).tolist()
    places = [[x // units.BLOCK, y // units.BLOCK] for x, y in bases]
    game.ships["home"] = [places.index(ship["base"]) for ship in scenario["ships"]]
    game.start()
    for index, way_out in enumerate(scenario.get("wormhole_exits", ())):
        wormhole_at(game.state, index).exit = way_out
    for ship, row, setup in zip(game.ships, rows, scenario["ships"], strict=True):
        ship.turn_speed = setup.get("turnspeed", 64)
        ship.turn_resistance = setup.get("turnresistance", 0)
        if "map" not in scenario:  # these ships were put in place; the others start on their bases
            ship.x, ship.y = clicks(row["x"]), clicks(row["y"])
            ship.vx, ship.vy = float(row["vx"]), float(row["vy"])
            ship.heading, ship.fine_heading = int(row["heading"]), float(row["fheading"])
    return game


def clicks(pixels):
    return round(float(pixels) * units.CLICKS)


def press_keys(ship, row):
    controls = ship.controls
    for key in ("thrust", "fire", "shield", "refuel", "pointer"):
        controls[key] = int(row.get(key, 0))
    controls.turn_key = int(row.get("left", 0)) - int(row.get("right", 0))
    ship.power = float(row.get("power", 45))


def listed(text):
    return [[float(number) for number in item.split(":")] for item in text.split(";") if item]


def play_as_recorded(game, rows):
    """Cannons look when the server's fired, and a warp is drawn until it is the recorded one."""
    launches = listed(rows[0].get("launched", ""))
    firing = {(x // 35, y // 35) for x, y, *_, from_cannon in launches if from_cannon}
    for index, site in enumerate(game.world.cannons[: game.world.cannon_count]):
        fires = (site.x // units.BLOCK, site.y // units.BLOCK) in firing
        cannon_at(game.state, index).looks_at = 0 if fires else NEVER
    warping = np.flatnonzero(game.ships["alive"] & (game.ships["wormhole_entered"] != NOBODY))
    memory = game.state.base.view(np.uint8)
    before = memory.copy() if len(warping) else None
    for seed in range(1000):
        game.play()
        ships = [(game.ships[index], rows[index]) for index in warping if rows[index]["x"]]
        if all((ship.x, ship.y) == (clicks(row["x"]), clicks(row["y"])) for ship, row in ships):
            break
        memory[:] = before
        game.state.rng.state = seed
    copy_launches(game, launches)


def copy_launches(game, launches):
    shots = shots_of(game.state)
    newest = np.flatnonzero(shots["owner"] == NOBODY)[::-1][: len(launches)]
    new = [shot_at(game.state, index) for index in newest]
    new.sort(key=lambda shot: (shot.x, shot.y))
    for shot, (x, y, vx, vy, life, from_cannon) in zip(new, sorted(launches), strict=True):
        assert (shot.x, shot.y) == (clicks(x), clicks(y)), f"frame {game.state.frame}"
        if from_cannon:
            apart = np.angle(complex(vx, vy) / complex(shot.vx, shot.vy), deg=True)
            scatter = AIM_SCATTER[game.world.cannon_smartness]
            assert round(abs(apart) / units.DEGREES_PER_HEADING) <= scatter
        shot.vx, shot.vy, shot.last_frame = vx, vy, game.state.frame + int(life)
        shot.step_x, shot.step_y = int(shot.vx * units.CLICKS), int(shot.vy * units.CLICKS)
        game.state.sweep_at = 0


def copy_what_was_random(ship, row, world):
    events = row["event"].split("+")
    if "respawn" in events and ship.alive:
        ship.fuel = int(row["fuel"])
        if ship.mass != world.ship_mass:
            ship.mass = float(world.ship_mass) + ship.fuel * 0.005 / units.FUEL_UNIT
    if "kick" in events and ship.alive:
        ship.vx, ship.vy, ship.fuel = float(row["vx"]), float(row["vy"]), int(row["fuel"])


def shots_by(game, owner):
    shots = shots_of(game.state)
    return shots[["x", "y"]][shots["owner"] == owner].tolist()


def recorded_shots(text):
    return [(clicks(x), clicks(y)) for x, y in listed(text)]


def check(game, index, row):
    ship, where = game.ships[index], f"frame {row['frame']}, ship {index}"
    befallen = [FATES[event] for event in row["event"].split("+") if event in FATES]
    assert ship.alive == int(row["alive"]), where
    assert ship.fate in (befallen or [fates.UNHARMED]), where
    assert shots_by(game, index) == recorded_shots(row["shots"]), where
    if index == 0:
        by_cannons = recorded_shots(row.get("cannon_shots", ""))
        assert Counter(shots_by(game, NOBODY)) == Counter(by_cannons), where
    if befallen and "killer" in row:
        assert str(ship.killer) in (row["killer"] or str(NOBODY)).split("+"), where
    if ship.alive:
        assert (ship.x, ship.y) == (clicks(row["x"]), clicks(row["y"])), where
        assert (ship.heading, ship.fuel) == (int(row["heading"]), int(row["fuel"])), where
        assert ship.shielded == int(row.get("shielded", 0)), where
        assert abs(ship.vx - float(row["vx"])) < 1e-4, where
        assert abs(ship.vy - float(row["vy"])) < 1e-4, where


def replay(scenario, lines):
    start, *frames = (list(rows) for _, rows in groupby(csv.DictReader(lines), frame_of))
    game = recorded_game(scenario, start)
    for rows in frames:
        for ship, row in zip(game.ships, rows, strict=True):
            press_keys(ship, row)
        play_as_recorded(game, rows)
        for index, row in enumerate(rows):
            copy_what_was_random(game.ships[index], row, game.world)
            check(game, index, row)
    assert game.state.frame == scenario["frames"]


def frame_of(row):
    return row["frame"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_arena_replays_the_real_server(name):
    replay(SCENARIOS[name], (RECORDINGS / f"{name}.csv").read_text().splitlines())
