"""Small worlds and situations for tests."""

import numpy as np

from arena.game.conditions import Conditions
from arena.game.games import Games
from arena.game.pilot_state import PilotState, decide, send, set_pilot
from arena.jit.pointers import address_of
from arena.maps.reader import BUILT_IN, load_map
from arena.maps.world import build_world
from arena.physics.state import Controls
from arena.pilots.loading import Flyer
from arena.senses.detours import load_fans

WORLDS = {name: build_world(load_map(name)) for name in ("box", "pinwheel")}
BOX_TEXT = BUILT_IN["box"].read_text()


def open_map(folder, side, **options):
    """The path of a square map with no walls, and a base in every sixth row and column."""
    rows = ["" if row % 6 != 3 else "   _  " * (side // 6) for row in range(side)]
    options = {"mapWidth": side, "mapHeight": side, "gravity": 0, "edgeBounce": True} | options
    options = {"playerStartsShielded": False, "allowShields": False, "fireRepeatRate": 9} | options
    lines = [f"{name}: {value}" for name, value in options.items()]
    path = folder / "open.xp"
    path.write_text("\n".join([*lines, "mapData: \\multiline: END", *rows, "END", ""]))
    return str(path)


def situation(senses, world="box", shots=(), **fields):
    """Fill senses: at rest in the middle of the box, unless `fields` say otherwise."""
    senses.world_address = address_of(WORLDS[world])
    load_fans(WORLDS[world])
    for name, value in ({"x": 560, "y": 560, "shot_speed": 21} | fields).items():
        setattr(senses, name, value)
    senses.speed = np.hypot(senses.vx, senses.vy)
    senses.enemy_on_radar = "enemy_dx" in fields
    senses.shot_count = len(shots)
    for index, shot in enumerate(shots):
        senses.shots[index] = shot
    return senses


def action(pilot, values, **fields):
    """What a pilot does in a situation: headings turned anticlockwise, thrust, fire, rule."""
    states, free = PilotState.array(1), Conditions(turn_limit=180)
    state, _storage = (
        states[0],
        set_pilot(states, Flyer(pilot, values), free, WORLDS["box"], False),
    )
    situation(state.senses, **fields)
    decide(state)
    command = Controls.new()
    send(state, 0, command)
    return -int(command.pointer), bool(command.thrust), bool(command.fire), pilot.rules[state.rule]


def watch(setup, values, frames):
    """Our ship in each frame of one game: its state, its senses, and whether it saw them."""
    games, rows = Games(setup.lineup(values), 1), []
    games.reset(0, 1)
    for _ in range(frames):
        games.step()
        ship, senses = games.ships(0)[:1].copy(), games.observe()[0, :1].copy()
        rows.append((ship, senses, [games.pilot(0, 0).has_seen]))
    return [np.concatenate(column) for column in zip(*rows, strict=True)]
