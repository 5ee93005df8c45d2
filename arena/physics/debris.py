"""An explosion's debris, which pushes the other ship and drains its fuel, but kills nobody.

Pieces are drawn as the server draws them. A piece is dropped once it is leaving that ship.
"""

import math

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.rng import below, uniform
from arena.jit.structs import single
from arena.maps.world import World
from arena.physics.hits import touches
from arena.physics.shots import gets_by
from arena.physics.state import COSINES, MAX_PIECES, SINES, Duel, Piece, Ship
from arena.units import CLICKS, FUEL_UNIT, HEADINGS

_RADIUS = 24
_LIGHT_MASS, _LIGHT_SPEED = 3.5, 20
_HEAVY_PIECES, _HEAVY_SPEED = 10, 10


@rare_kernel
def explode(duel: Duel, side: int) -> None:
    ship = duel.ships[side]
    fewest = 1 + ship.fuel // (8 * FUEL_UNIT)
    for _ in range(fewest // 2 + below(duel.rng, int(ship.mass))):
        _throw(duel, side, _LIGHT_MASS, _LIGHT_SPEED)
    wreckage = 2.0 * ship.mass
    for _ in range(_HEAVY_PIECES):
        mass = min(uniform(duel.rng, ship.mass / 8, ship.mass), wreckage)
        if mass < ship.mass / 8:
            return
        wreckage -= mass
        _throw(duel, side, mass, _HEAVY_SPEED)


@kernel
def _throw(duel: Duel, side: int, mass: float, least_speed: float) -> None:
    if duel.piece_count == MAX_PIECES:
        return
    ship, piece = duel.ships[side], duel.pieces[duel.piece_count]
    duel.piece_count += 1
    heading = below(duel.rng, HEADINGS)
    speed = uniform(duel.rng, least_speed, least_speed + ship.mass / 2)
    piece.mass = mass
    flight = piece.flight
    flight.x, flight.y, flight.owner = ship.x, ship.y, side
    flight.step_x = int((ship.vx + COSINES[heading] * speed) * CLICKS)
    flight.step_y = int((ship.vy + SINES[heading] * speed) * CLICKS)
    flight.last_frame = duel.frame + 5 + below(duel.rng, int(1.5 * ship.mass))


@rare_kernel
def move_debris(duel: Duel, world: World) -> None:
    for index in range(duel.piece_count - 1, -1, -1):
        piece = duel.pieces[index]
        if not _flies_on(piece, duel.ships[1 - piece.flight.owner], world, duel.frame):
            duel.piece_count -= 1
            duel.pieces[index] = duel.pieces[duel.piece_count]


@kernel
def _flies_on(piece: Piece, ship: Ship, world: World, frame: int) -> bool:
    flight = piece.flight
    if frame > flight.last_frame or not gets_by(flight, world):
        return False
    from_x, from_y = flight.x, flight.y
    flight.x, flight.y = from_x + flight.step_x, from_y + flight.step_y
    if not ship.alive:
        return True
    vx, vy = flight.step_x / CLICKS, flight.step_y / CLICKS
    if touches(ship, from_x, from_y, flight.x, flight.y, _RADIUS):
        share = piece.mass / (piece.mass + ship.mass)
        ship.vx += single((vx - ship.vx) * share)
        ship.vy += single((vy - ship.vy) * share)
        ship.fuel = max(0, ship.fuel - int(2 * piece.mass * math.sqrt(vx * vx + vy * vy)))
        return False
    return (ship.x - flight.x) * (vx - ship.vx) + (ship.y - flight.y) * (vy - ship.vy) > 0
