"""What flies on a real server: the arena's frame cycle and scoring, fed one frame at a time."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, NamedTuple

from agent.xpilot.codec.frames import OwnShip
from arena.game.conditions import MAX_JITTER, MAX_LAG
from arena.game.pilot_state import PilotState, begin_life, decide, deliver, sees, send, take_in
from arena.game.scoring import Clock, Tally, count_death, count_enemy_death, count_frame
from arena.game.setups import Game
from arena.jit.compiling import compiled_for, compiling, kernel
from arena.jit.lanes import ShortPoint
from arena.jit.separate import load
from arena.jit.structs import Row, Struct
from arena.physics.state import Controls
from arena.pilots.loading import Pilot
from arena.senses.client import SentShip, Sight, load_client_senses, next_sight
from arena.senses.logbook import write_entry
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS
from protocol.genes import Values


class ServerTrial(NamedTuple):
    setup: Game
    values: Values
    seed: int  # of the pilot's and the link's random streams; a server seeds itself


class ServerShip(Struct):
    state: PilotState
    controls: Controls
    frame: int  # the last that was flown
    missed_pointer: int  # a turn that fell due in a frame that never came
    shots: Annotated[Row[ShortPoint], MAX_SEEN_SHOTS]  # of the frame to fly, as is the next row
    others: Annotated[Row[SentShip], MAX_OTHERS]


class ServerScore(Struct):
    clock: Clock
    tally: Tally


class NearestEnemy(NamedTuple):
    on_radar: bool
    in_view: bool
    id: int
    x: int
    y: int
    heading: int
    shielded: bool


def _begin(ships: Row[ServerShip], frame: int) -> None:
    ship = ships[0]
    begin_life(ship.state, frame)
    keys = ship.controls
    keys.thrust = keys.fire = keys.shield = keys.refuel = False
    ship.frame = frame


def _look(
    ships: Row[ServerShip],
    frame: int,
    echo: int,
    own: OwnShip,
    shielded: bool,
    enemy: NearestEnemy,
    shot_count: int,
    other_count: int,
) -> bool:
    """Let the pilot decide, and say whether it saw this frame."""
    ship = ships[0]
    state, keys = ship.state, ship.controls
    pointer = 0
    for missed in range(max(ship.frame + 1, frame - MAX_LAG - MAX_JITTER), frame):
        deliver(state, missed, keys)
        pointer = keys.pointer or pointer
    ship.frame = frame
    ship.missed_pointer, state.has_seen = pointer, sees(state, frame)
    if state.has_seen:
        sight = next_sight(state.sights)
        sight.shielded, sight.shot_count, sight.other_count = shielded, shot_count, other_count
        _fill(sight, ship, own, enemy)
        take_in(state, frame, echo)
        decide(state)
    return state.has_seen


def _act(ships: Row[ServerShip]) -> tuple[int, bool, bool, bool, bool, int, bool]:
    """The turn and four keys to send, the frame they were decided on, and if the pilot failed."""
    ship = ships[0]
    state, keys = ship.state, ship.controls
    deliver(state, ship.frame, keys)
    if state.has_seen:
        send(state, ship.frame, keys)
    turn = -(keys.pointer or ship.missed_pointer)
    return int(turn), keys.thrust, keys.fire, keys.shield, keys.refuel, state.echo, state.failed


@kernel
def _fill(sight: Sight, ship: ServerShip, own: OwnShip, enemy: NearestEnemy) -> None:
    sight.x, sight.y, sight.vx, sight.vy = own.x, own.y, own.vx, own.vy
    sight.heading, sight.fuel = own.heading, own.fuel
    sight.enemy_on_radar, sight.enemy_in_view = enemy.on_radar, enemy.in_view
    sight.enemy_x, sight.enemy_y, sight.enemy_heading = enemy.x, enemy.y, enemy.heading
    sight.enemy_id, sight.enemy_shielded = enemy.id, enemy.shielded
    for index in range(sight.shot_count):
        sight.shots[index] = ship.shots[index]
    for index in range(sight.other_count):
        sight.others[index] = ship.others[index]


def _count_frames(scores: Row[ServerScore], frames: int, alive: bool, enemy_alive: bool) -> bool:
    """Says whether the time is up."""
    score = scores[0]
    for _ in range(frames):
        count_frame(score.tally, score.clock, alive, enemy_alive)
        if score.clock.frames_left <= 0:
            return True
    return False


def _count_death(scores: Row[ServerScore], fate: int) -> None:
    count_death(scores[0].tally, scores[0].clock, fate)


def _count_enemy_death(scores: Row[ServerScore], shot_by_us: bool) -> None:
    count_enemy_death(scores[0].tally, shot_by_us)


class ServerKernels:
    """Each takes its record as an array of one."""

    def __init__(self) -> None:
        ships, scores, here = ServerShip.array(1), ServerScore.array(1), Path(__file__).parent
        own = OwnShip(0, 0, 0, 0, 0, 0, True, True)
        enemy = NearestEnemy(True, True, 0, 0, 0, 0, True)
        load(begin_life, write_entry)
        load_client_senses(wraps=True, crowded=True)  # the map is not known before joining
        with compiling("the senses for a real server; only the first start does"):
            self.begin = compiled_for(_begin, (ships, 0), here)
            self.look = compiled_for(_look, (ships, 0, 0, own, True, enemy, 0, 0), here)
            self.act = compiled_for(_act, (ships,), here)
            self.count_frames = compiled_for(_count_frames, (scores, 0, True, True), here)
            self.count_death = compiled_for(_count_death, (scores, 0), here)
            self.count_enemy_death = compiled_for(_count_enemy_death, (scores, True), here)


kernels = cache(ServerKernels)


def compile_pilots(*pilots: Pilot) -> None:
    """Before joining, since a server drops a player who is silent for as long as this can take."""
    kernels()
    import_module("scipy.optimize")  # for `ShotOrder`
    for pilot in pilots:
        if not pilot.bot:
            _ = pilot.address
