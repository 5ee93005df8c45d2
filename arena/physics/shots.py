"""Firing, recoil and the flight of shots."""

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.structs import single
from arena.maps.world import World, block_at, on_map, well_inside
from arena.physics.hull import HULL
from arena.physics.state import COSINES, SINES, Duel, Shot
from arena.physics.walls import Motion, path_is_clear
from arena.units import CLICK_BITS, CLICKS

GUN_OFFSET = HULL[0][0]  # pixels ahead of the centre: the nose
SHOT_FUEL = 51
NEVER = 1 << 62


@rare_kernel
def pull_trigger(duel: Duel, world: World, side: int) -> None:
    """Fire a gun that is ready. The wait begins even if no shot comes out."""
    ship = duel.ships[side]
    ship.gun_ready_at = duel.frame + world.fire_repeat
    if ship.shots_in_flight >= world.max_shots or ship.fuel <= SHOT_FUEL:
        return
    ship.fuel -= SHOT_FUEL
    cosine, sine = COSINES[ship.heading], SINES[ship.heading]
    shot = duel.shots[duel.shot_count]
    shot.x = int((single(ship.x >> CLICK_BITS) + cosine * single(GUN_OFFSET)) * single(CLICKS))
    shot.y = int((single(ship.y >> CLICK_BITS) + sine * single(GUN_OFFSET)) * single(CLICKS))
    if not on_map(world, shot.x, shot.y):
        return
    vx, vy = ship.vx + cosine * ship.shot_speed, ship.vy + sine * ship.shot_speed
    shot.step_x, shot.step_y = int(vx * single(CLICKS)), int(vy * single(CLICKS))
    shot.owner = side
    shot.armed_at = NEVER if world.self_immunity else duel.frame + int(32 / ship.shot_speed + 1)
    shot.last_frame = duel.frame + world.shot_life - 1
    duel.shot_count += 1
    ship.shots_in_flight += 1
    ship.vx -= (vx - ship.vx) * world.shot_mass / ship.mass
    ship.vy -= (vy - ship.vy) * world.shot_mass / ship.mass


@kernel
def move_shots(duel: Duel, world: World) -> None:
    for index in range(duel.shot_count - 1, -1, -1):
        shot = duel.shots[index]
        if gets_by(shot, world):
            shot.x, shot.y = shot.x + shot.step_x, shot.y + shot.step_y
        else:
            remove_shot(duel, index)


@kernel
def gets_by(shot: Shot, world: World) -> bool:
    """Whether its next step is free of walls."""
    x, y = shot.x + shot.step_x, shot.y + shot.step_y
    return well_inside(block_at(world, shot.x, shot.y).room, x, y, 0) or _clears_walls(shot, world)


@rare_kernel
def _clears_walls(shot: Shot, world: World) -> bool:
    flight = Motion(shot.step_x, shot.step_y, float(shot.step_x), float(shot.step_y))
    return path_is_clear(world, shot.x, shot.y, flight)


@kernel
def expire_shots(duel: Duel) -> None:
    while duel.shot_count > 0 and duel.shots[0].last_frame <= duel.frame:
        remove_shot(duel, 0)


@kernel
def clear_shots(duel: Duel) -> None:
    duel.shot_count = duel.ships[0].shots_in_flight = duel.ships[1].shots_in_flight = 0


@rare_kernel
def remove_shot(duel: Duel, index: int) -> None:
    duel.ships[duel.shots[index].owner].shots_in_flight -= 1
    duel.shot_count -= 1
    for later in range(index, duel.shot_count):
        duel.shots[later] = duel.shots[later + 1]
