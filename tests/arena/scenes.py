"""Small worlds and situations for tests."""

import numpy as np

from arena.calling import address_of
from arena.chance import Stream
from arena.conditions import Conditions
from arena.maps import BUILT_IN, load_map
from arena.roster import Entrant
from arena.seat import Seat, decide
from arena.setups import take_seat
from arena.world import build_world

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
    seat = Seat.new()
    take_seat(seat, Entrant(pilot, values), Conditions(turn_limit=180), WORLDS["box"], 21)
    seat.pilot_chance = Stream.new()
    situation(seat.senses, **fields)
    decide(seat, 0)
    command = seat.queue[0]
    return -int(command.pointer), bool(command.thrust), bool(command.fire), pilot.rules[seat.rule]
