"""Xpilot's units, and the shapes of its blocks. x grows rightwards and y upwards."""

FPS = 16
CLICK_BITS = 6
CLICKS = 1 << CLICK_BITS  # to a pixel
BLOCK_PIXELS = 35
BLOCK = BLOCK_PIXELS * CLICKS
HEADINGS = 128  # to a full turn, anticlockwise from east
EAST, NORTH, WEST, SOUTH = 0, 32, 64, 96
DEGREES_PER_HEADING = 360 / HEADINGS
FUEL_UNIT = 256
FUEL_MASS = 0.005  # of a unit
NOSE = 15  # pixels from a ship's centre to where its shots start
MIN_POWER, MAX_POWER = 5, 55
EXACT_TURN_SPEED = 64  # with no resistance, a pointer move of n then turns n headings
VIEW_REACH = 512  # pixels on each axis
RADAR_CELLS = 256  # across the map

MAX_BLOCKS_A_SIDE = 900
MAX_BASES = 1024
MAX_FIXTURES = 16_384  # cannons, and likewise wormholes and fuel stations
MAX_SHIPS = 128

# A block's shape is the set of its sides that are solid from end to end.
SOLID_EAST, SOLID_NORTH, SOLID_WEST, SOLID_SOUTH = 1, 2, 4, 8
OPEN = 0
WALL = SOLID_EAST | SOLID_NORTH | SOLID_WEST | SOLID_SOUTH
SLOPES = {
    "w": SOLID_SOUTH | SOLID_WEST,
    "q": SOLID_SOUTH | SOLID_EAST,
    "s": SOLID_NORTH | SOLID_WEST,
    "a": SOLID_NORTH | SOLID_EAST,
}


def radar_rows(width: int, height: int) -> int:
    """The radar's cells up a map of this shape."""
    return max(1, RADAR_CELLS * height // width)
