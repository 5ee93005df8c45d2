"""The frames that a real client receives, and the last few that it keeps."""

from typing import Annotated

from arena.jit.compiling import kernel
from arena.jit.lanes import LANES, ShortPoint
from arena.jit.structs import Row, Struct
from arena.senses.queries import MAX_OTHERS, MAX_SEEN_SHOTS

_KEPT = 4  # three frames are read; four makes the ring's arithmetic cheap


class SentShip(Struct):
    id: int  # the same in every frame
    x: int
    y: int
    heading: int
    ally: bool
    shielded: bool


class Sight(Struct):
    """One frame as the server sends it, in map pixels."""

    x: int
    y: int
    vx: int
    vy: int
    heading: int
    fuel: int
    shielded: bool
    enemy_shielded: bool
    enemy_on_radar: bool
    enemy_in_view: bool
    enemy_id: int
    enemy_x: int  # its radar blip, unless it is in view; our own place, if there is no enemy
    enemy_y: int
    enemy_heading: int
    other_count: int
    shot_count: int
    shots: Annotated[Row[ShortPoint], MAX_SEEN_SHOTS + LANES]  # they are read `LANES` at a time
    others: Annotated[Row[SentShip], MAX_OTHERS]  # the other ships in view, nearest first


class Sights(Struct):
    count: int  # received in this life
    ring: Annotated[Row[Sight], _KEPT]


@kernel
def next_sight(sights: Sights) -> Sight:
    """The place for a new frame. Fill it, then call `interpret`."""
    return sights.ring[sights.count & (_KEPT - 1)]


@kernel
def past_sight(sights: Sights, age: int) -> Sight:
    """The newest frame that was interpreted has the age 1."""
    return sights.ring[(sights.count - age) & (_KEPT - 1)]
