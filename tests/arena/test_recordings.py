"""The arena against recordings of the real server: every scenario, frame by frame."""

import csv
import json
from itertools import groupby
from pathlib import Path

import pytest

from arena import units
from arena.maps.reader import BUILT_IN, Base, Map, parse_map
from arena.maps.world import build_world
from arena.physics import state
from arena.physics.ships import weigh
from arena.physics.step import step

RECORDINGS = Path(__file__).parent / "recordings"
SCENARIOS = json.loads((RECORDINGS / "scenarios.json").read_text())
FATES = {
    "die_wall_speed": state.CRASHED_FAST,
    "die_wall_fuel": state.CRASHED_FAST,
    "die_wall_angle": state.CRASHED_ASKEW,
    "die_shot": state.SHOT,
    "die_own_shot": state.SHOT_ITSELF,
    "die_ram": state.COLLIDED,
    "die_round_end": state.ROUND_ENDED,
}


def recorded_world(scenario):
    options = {"limitedLives": True, "framesPerSecond": 14} | scenario["options"]
    lines = "".join(f"{name}: {value}\n" for name, value in options.items())
    box = parse_map(BUILT_IN["box"].read_text() + lines)
    for column, row, character in scenario["extra_blocks"]:
        box.shapes[row, column] = units.SLOPES.get(character, units.WALL)
    bases = tuple(Base(*ship["base"]) for ship in scenario["ships"])
    wall_map = Map(box.shapes, bases, box.physics)
    return build_world(wall_map, options["framesPerSecond"], options["limitedLives"])


def recorded_start(scenario, rows, world):
    duel = state.Duel.new()
    duel.fixed_bases = True
    for side, (row, setup) in enumerate(zip(rows, scenario["ships"], strict=True)):
        ship = duel.ships[side]
        ship.alive, ship.home, ship.shot_speed = True, side, world.shot_speed
        ship.turn_speed, ship.turn_resistance = setup["turnspeed"], setup["turnresistance"]
        ship.x, ship.y = clicks(row["x"]), clicks(row["y"])
        ship.vx, ship.vy = float(row["vx"]), float(row["vy"])
        ship.heading, ship.fine_heading = int(row["heading"]), float(row["fheading"])
        ship.fuel = int(row["fuel"])
        weigh(ship, world)
    return duel


def clicks(pixels):
    return round(float(pixels) * units.CLICKS)


def press_keys(ship, row):
    ship.controls.thrust, ship.controls.fire = int(row["thrust"]), int(row["fire"])
    ship.controls.turn_key = int(row["left"]) - int(row["right"])
    ship.controls.pointer = int(row["pointer"])
    ship.power = float(row["power"])


def copy_what_was_random(ship, row, world):
    events = row["event"].split("+")
    if "respawn" in events and ship.alive:
        ship.fuel = int(row["fuel"])
        weigh(ship, world)
    if "kick" in events and ship.alive:
        ship.vx, ship.vy, ship.fuel = float(row["vx"]), float(row["vy"]), int(row["fuel"])


def check(duel, side, row):
    ship, where = duel.ships[side], f"frame {row['frame']}, ship {side}"
    fates = [FATES[event] for event in row["event"].split("+") if event in FATES]
    assert ship.alive == int(row["alive"]), where
    assert ship.fate in (fates or [state.UNHARMED]), where
    shots = [(shot.x, shot.y) for shot in duel.shots[: duel.shot_count] if shot.owner == side]
    recorded = [tuple(map(clicks, shot.split(":"))) for shot in row["shots"].split(";") if shot]
    assert shots == recorded, where
    if ship.alive:
        assert (ship.x, ship.y) == (clicks(row["x"]), clicks(row["y"])), where
        assert (ship.heading, ship.fuel) == (int(row["heading"]), int(row["fuel"])), where
        assert abs(ship.vx - float(row["vx"])) < 1e-4, where
        assert abs(ship.vy - float(row["vy"])) < 1e-4, where


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_arena_replays_the_real_server(name):
    with (RECORDINGS / f"{name}.csv").open(newline="") as file:
        start, *frames = (list(rows) for _, rows in groupby(csv.DictReader(file), frame_of))
    world = recorded_world(SCENARIOS[name])
    duel = recorded_start(SCENARIOS[name], start, world)
    for rows in frames:
        for side, row in enumerate(rows):
            press_keys(duel.ships[side], row)
        step(duel, world)
        for side, row in enumerate(rows):
            copy_what_was_random(duel.ships[side], row, world)
            check(duel, side, row)
    assert duel.frame == SCENARIOS[name]["frames"]


def frame_of(row):
    return row["frame"]
