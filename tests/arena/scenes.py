"""Small worlds and situations for tests."""

import numpy as np

from arena.game.conditions import Conditions
from arena.game.pilot_state import PilotState, decide
from arena.game.setups import set_pilot
from arena.jit.pointers import address_of
from arena.jit.rng import Rng
from arena.maps.reader import BUILT_IN, load_map
from arena.maps.world import build_world
from arena.pilots.loading import Entrant

WORLDS = {name: build_world(load_map(name)) for name in ("box", "pinwheel")}
BOX_TEXT = BUILT_IN["box"].read_text()


def situation(senses, world="box", shots=(), **fields):
    """Fill senses: at rest in the middle of the box, unless `fields` say otherwise."""
    senses.world_address = address_of(WORLDS[world])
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
    state = PilotState.new()
    set_pilot(state, Entrant(pilot, values), Conditions(turn_limit=180), WORLDS["box"], 21)
    state.pilot_rng = Rng.new()
    situation(state.senses, **fields)
    decide(state, 0)
    command = state.queue[0]
    return -int(command.pointer), bool(command.thrust), bool(command.fire), pilot.rules[state.rule]
