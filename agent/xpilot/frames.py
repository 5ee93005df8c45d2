"""Datagrams from the game port: a frame, slices of the reliable stream, or a farewell.

Positions are map pixels from the bottom left. Headings are 0 to 127, anticlockwise from east.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from math import ceil
from struct import Struct
from typing import NamedTuple

from agent.xpilot.wire import DamagedError, Reader
from agent.xpilot.world import BLOCK, World

_TILE = 256  # shots are placed within square tiles of the view
_HARMLESS = 128  # the first group of shots that cannot hurt this ship
_RADAR_WIDTH = 256

_START = Struct(">ii")
_END = Struct(">i")
_SELF = Struct(">4hB10xh2xhhxBx")
_SHIP = Struct(">3hBx")
_SLICE = Struct(">hii")
_ITEM_MASK = Struct(">I")
_OFFSET = Struct("BB")
_BLIP = Struct("BBB")


class _Type(IntEnum):
    QUIT = 4
    START = 6
    END = 7
    SELF = 8
    SHIP = 12
    ITEMS = 26
    SLICE = 42
    RADAR = 44
    MODIFIERS = 68
    SHOTS = 69
    FIRST_DEBRIS = 128


# Packets that no pilot uses (items, missiles, timers and so on), by size after the type byte.
_UNUSED_BY_SIZE = {
    1: (9, 59),
    2: (21, 50, 56),
    4: (19, 30, 32, 53, 70, 72, 77, 78, 81),
    5: (15, 22),
    6: (13, 14, 17, 18, 23, 80),
    7: (16, 79),
    8: (11, 45, 54),
    9: (10,),
}
_UNUSED_SIZE = {kind: size for size, kinds in _UNUSED_BY_SIZE.items() for kind in kinds}


class _Status(IntFlag):
    PLAYING = 1
    PAUSED = 2
    OUT_OF_ROUND = 4
    THRUSTING = 8


_PRESENCE = int(_Status.PLAYING | _Status.PAUSED | _Status.OUT_OF_ROUND)


class OwnShip(NamedTuple):
    """While the ship is dead, its position is only that of the view."""

    x: int
    y: int
    vx: int  # pixels a frame, cut towards zero
    vy: int
    heading: int
    fuel: int
    alive: bool
    thrusting: bool


class Ship(NamedTuple):
    x: int
    y: int
    heading: int


@dataclass(slots=True)
class Frame:
    number: int
    key_echo: int  # the newest keyboard sequence number that the server had applied
    own: OwnShip | None = None  # None while blinded by an ECM
    ships: dict[int, Ship] = field(default_factory=dict)  # in view, by player id
    shots: list[tuple[int, int]] = field(default_factory=list)  # in view and able to hurt us
    radar: list[tuple[float, float]] = field(default_factory=list)  # cells' lower left corners


class Slice(NamedTuple):
    offset: int
    stamp: int
    data: bytes


class Farewell(NamedTuple):
    reason: str


def decode_datagram(datagram: bytes, world: World | None) -> list[Frame | Slice | Farewell]:
    """All of a datagram's parts, or DamagedError. `world` is None until the setup is known."""
    reader = Reader(datagram)
    parts: list[Frame | Slice | Farewell] = []
    while reader.has_more:
        match reader.byte():
            case _Type.START if world:
                parts.append(_read_frame(reader, world))
            case _Type.SLICE:
                size, offset, stamp = reader.fields(_SLICE)
                parts.append(Slice(offset, stamp, reader.take(size)))
            case _Type.QUIT:
                parts.append(Farewell(reader.text()))
            case kind:
                raise DamagedError(f"unexpected packet type {kind}")
    return parts


class _View(NamedTuple):
    left: int
    bottom: int
    tile_columns: int
    tile_rows: int


def _read_frame(reader: Reader, world: World) -> Frame:
    frame = Frame(*reader.fields(_START))
    view = None
    while (kind := reader.byte()) != _Type.END:
        if kind == _Type.SELF:
            frame.own, view = _read_self(reader)
        elif kind == _Type.SHIP:
            x, y, player, heading = reader.fields(_SHIP)
            frame.ships[player] = Ship(x, y, heading)
        elif kind == _Type.SHOTS and view:
            frame.shots += _read_shots(reader, view, world)
        elif kind == _Type.RADAR:
            frame.radar += _read_radar(reader, world)
        else:
            _skip(reader, kind)
    if reader.fields(_END) != (frame.number,):
        raise DamagedError(f"frame {frame.number} ends with another number")
    return frame


def _read_self(reader: Reader) -> tuple[OwnShip, _View]:
    x, y, vx, vy, heading, fuel, width, height, status = reader.fields(_SELF)
    if width <= 0 or height <= 0:
        raise DamagedError(f"a view of {width} x {height} pixels")
    alive = status & _PRESENCE == _Status.PLAYING
    return (
        OwnShip(x, y, vx, vy, heading, fuel, alive, bool(status & _Status.THRUSTING.value)),
        _View(x - width // 2, y - height // 2, ceil(width / _TILE), ceil(height / _TILE)),
    )


def _read_shots(reader: Reader, view: _View, world: World) -> Iterator[tuple[int, int]]:
    group, count = reader.take(2)
    offsets = reader.take(count * _OFFSET.size)
    if group >= _HARMLESS:
        return
    row, column = divmod(group % (view.tile_columns * view.tile_rows), view.tile_columns)
    for dx, dy in _OFFSET.iter_unpack(offsets):
        x, y = view.left + column * _TILE + dx, view.bottom + row * _TILE + dy
        yield (x % (world.width * BLOCK), y % (world.height * BLOCK)) if world.wraps else (x, y)


def _read_radar(reader: Reader, world: World) -> Iterator[tuple[float, float]]:
    radar_height = max(1, _RADAR_WIDTH * world.height // world.width)
    for x, low_y, flags in _BLIP.iter_unpack(reader.take(reader.byte() * _BLIP.size)):
        y = (flags >> 6) << 8 | low_y
        yield x * world.width * BLOCK / _RADAR_WIDTH, y * world.height * BLOCK / radar_height


def _skip(reader: Reader, kind: int) -> None:
    if kind == _Type.MODIFIERS:
        reader.text()
    elif kind == _Type.ITEMS:
        (mask,) = reader.fields(_ITEM_MASK)
        reader.take(mask.bit_count())
    elif kind >= _Type.FIRST_DEBRIS:
        reader.take(reader.byte() * _OFFSET.size)
    elif kind in _UNUSED_SIZE:
        reader.take(_UNUSED_SIZE[kind])
    else:
        raise DamagedError(f"unexpected packet type {kind} in a frame")
