"""A logbook of the frames that one client saw, from which a learner can tell its conditions.

Each entry is a part of the pilot's own senses and commands, so it holds nothing that a real client
would not know. An agent sends the newest entries as they lie in memory, in little-endian order.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.pointers import at_address
from arena.jit.separate import separate
from arena.jit.structs import Int8, Int16, Int32, Row, Single, Struct, as_array
from arena.senses.commands import command_of
from arena.senses.queries import Senses

KEPT_ENTRIES, KEPT_SHOTS = 128, 6
_MUZZLE_RANGE = 90.0  # pixels; a shot this near a ship, flying straight away, is its own


class LoggedShot(Struct):
    """Its position is relative to the enemy, and its velocity is its own."""

    dx: Int16
    dy: Int16
    vx: Int16
    vy: Int16


class Entry(Struct):
    frame: Int32
    born: Int32  # the first frame of this life
    echo: Int32  # the frame on which the command in force was decided
    asked_turn: Single  # degrees, in the pilot's last decision
    given_turn: Single  # and in the command that went out for it
    power: Single  # a server tells a player these two
    shot_speed: Single
    x: Single
    y: Single
    heading: Single
    enemy_dx: Single
    enemy_dy: Single
    enemy_heading: Single
    enemy_shot: Single  # how far a shot that it has just fired has flown, or 0
    enemy_in_view: bool
    shot_count: Int8
    shots: Annotated[Row[LoggedShot], KEPT_SHOTS]  # those that are closing on the enemy


class Logbook(Struct):
    written: int
    taken: int
    ring: Annotated[Row[Entry], KEPT_ENTRIES]


_logbook_at = at_address(Logbook)


@separate
def write_entry(
    address: int, senses: Senses, frame: int, born: int, echo: int, asked: float
) -> None:
    """In the logbook at that address, before the pilot decides."""
    book = _logbook_at(address)
    entry = book.ring[book.written & (KEPT_ENTRIES - 1)]
    book.written += 1
    entry.frame, entry.born, entry.echo = frame, born, echo
    has_decided = senses.sent.frame > born
    entry.asked_turn = asked * has_decided
    entry.given_turn = command_of(senses.sent, senses.sent.frame - 1).turn * has_decided
    entry.power, entry.shot_speed = senses.power, senses.shot_speed
    entry.x, entry.y, entry.heading = senses.x, senses.y, senses.heading
    entry.enemy_dx, entry.enemy_dy = senses.enemy_dx, senses.enemy_dy
    entry.enemy_in_view, entry.enemy_heading = senses.enemy_in_view, senses.enemy_heading
    _write_shots(entry, senses)


@kernel
def _write_shots(entry: Entry, senses: Senses) -> None:
    entry.shot_count, entry.enemy_shot = 0, 0.0
    for index in range(senses.shot_count if senses.enemy_in_view else 0):
        shot = senses.shots[index]
        dx, dy = shot.dx - senses.enemy_dx, shot.dy - senses.enemy_dy
        vx, vy = shot.vx + senses.vx, shot.vy + senses.vy
        relative_vx, relative_vy = vx - senses.enemy_vx, vy - senses.enemy_vy
        if _has_just_left(dx, dy, relative_vx, relative_vy):
            flown = math.sqrt(dx * dx + dy * dy)
            entry.enemy_shot = min(entry.enemy_shot or flown, flown)
        elif dx * relative_vx + dy * relative_vy < 0 and entry.shot_count < KEPT_SHOTS:
            logged = entry.shots[entry.shot_count]
            logged.dx, logged.dy, logged.vx, logged.vy = round(dx), round(dy), round(vx), round(vy)
            entry.shot_count += 1


@kernel
def _has_just_left(dx: float, dy: float, vx: float, vy: float) -> bool:
    """Whether a shot at this place and velocity, relative to a ship, was fired by it."""
    distance, speed = math.sqrt(dx * dx + dy * dy), math.sqrt(vx * vx + vy * vy)
    return distance < _MUZZLE_RANGE and dx * vx + dy * vy > 0.98 * distance * speed


def take_entries(book: Logbook) -> bytes:
    """Those that are new since the last call, or as many of them as are kept."""
    first, book.taken = max(book.taken, book.written - KEPT_ENTRIES), book.written
    return as_array(book.ring)[np.arange(first, book.written) % KEPT_ENTRIES].tobytes()


def read_entries(data: bytes) -> NDArray[Any]:
    """They come from a peer, so the whole is refused unless it is all finite numbers."""
    if len(data) % Entry.dtype.itemsize:
        raise ValueError("its logbook ends in the middle of an entry")
    entries = np.frombuffer(data, Entry.dtype)
    measured = [name for name in Entry.dtype.names or () if Entry.dtype[name].kind == "f"]
    if not np.isfinite([entries[name] for name in measured]).all():
        raise ValueError("its logbook holds a number that is not finite")
    return entries
