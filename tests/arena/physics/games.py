"""Games with no pilots, played from Python."""

from arena.jit.compiling import entry_kernel
from arena.maps.reader import BUILT_IN, parse_map
from arena.maps.world import build_world
from arena.physics.state import AT_FIXED_BASES, new_state, ships_of
from arena.physics.step import start_game, step
from arena.units import EXACT_TURN_SPEED


def map_text(rows, **options):
    """These rows under `box`'s options, with changes."""
    options = {"mapWidth": len(rows[0]), "mapHeight": len(rows)} | options
    lines = [f"{name}: {value}" for name, value in options.items()]
    box = BUILT_IN["box"].read_text().partition("mapData")[0]
    return "\n".join([box, *lines, "mapData: \\multiline: END", *rows, "END", ""])


def walled(*rows):
    return ["x" * (len(rows[0]) + 2), *(f"x{row}x" for row in rows), "x" * (len(rows[0]) + 2)]


@entry_kernel
def _start(state, world):
    start_game(state, world)


@entry_kernel
def _play(state, world, frames):
    for _ in range(frames):
        step(state, world)


class Game:
    def __init__(self, rows, teams=(0, 1), respawn=AT_FIXED_BASES, **options):
        self.world = build_world(parse_map(map_text(rows, **options)), keep_rules=True)
        self.state = new_state(self.world, teams, respawn)
        self.ships = ships_of(self.state)
        self.ships["power"], self.ships["turn_speed"] = 45, EXACT_TURN_SPEED
        self.ships["shot_speed"] = self.world.shot_speed

    def start(self, seed=0):
        self.state.rng.state = seed
        _start(self.state, self.world)
        return self

    def play(self, frames=1):
        _play(self.state, self.world, frames)
