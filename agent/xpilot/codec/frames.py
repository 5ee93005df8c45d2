"""Datagrams from the game port: a frame, slices of the reliable stream, or a quit packet.

Positions are map pixels from the bottom left. Headings are 0 to 127, anticlockwise from east.
"""

from dataclasses import dataclass, field
from math import ceil
from struct import Struct
from typing import NamedTuple

from agent.xpilot.codec.server_map import ServerMap
from agent.xpilot.codec.wire import DamagedError, PacketReader
from arena.units import RADAR_CELLS, radar_rows

_TILE = 256  # shots are placed within square tiles of the view
_HARMLESS = 128  # the first group of shots that cannot hurt this ship

_START = Struct(">ii")
_END = Struct(">i")
_SELF = Struct(">4hB3xhhB2xh2xhhxBx")
_SHIP = Struct(">3hBB")
_INDEX = Struct(">H")
_SLICE = Struct(">hii")
_ITEM_MASK = Struct(">I")
_OFFSET = Struct("BB")
_BLIP = Struct("BBB")


# Plain numbers, because looking up an enum's member costs as much as reading a packet.
_QUIT_TYPE, _START_TYPE, _END_TYPE, _SELF_TYPE, _SHIP_TYPE = 4, 6, 7, 8, 12
_ITEMS_TYPE, _SLICE_TYPE, _RADAR_TYPE, _MODIFIERS_TYPE, _SHOTS_TYPE = 26, 42, 44, 68, 69
_FIRST_DEBRIS_TYPE = 128
_PLAYING, _PAUSED, _OUT_OF_ROUND, _THRUSTING = 1, 2, 4, 8  # status bits
_SHIELDED = 1  # a ship's flag
_ALLY = 0x20  # a radar blip's flag
_SIZE_BITS, _SHIP_SIZE = 7, 3  # of a blip; missiles, mines and balls are smaller
_PRESENCE = _PLAYING | _PAUSED | _OUT_OF_ROUND

# Packets that no pilot uses (items, missiles, timers and so on), by size after the type byte.
_UNUSED_BY_SIZE = {
    1: (9, 59),
    2: (21, 50, 56),
    4: (19, 53, 70, 72, 77, 78, 81),
    5: (15, 22),
    6: (13, 14, 17, 18, 80),
    7: (16, 79),
    8: (11, 45, 54),
    9: (10,),
}
_UNUSED_SIZE = {kind: size for size, kinds in _UNUSED_BY_SIZE.items() for kind in kinds}
# Fuel stations, cannons and targets: the type that acknowledges each, and its size after the index.
_MAP_OBJECTS = {30: (47, 2), 32: (46, 2), 23: (48, 4)}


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


class VisibleShip(NamedTuple):
    x: int
    y: int
    heading: int
    shielded: bool = False


class TargetLock(NamedTuple):
    """The ship that a player has locked on to. With no lock, the distance is 0."""

    player: int = 0
    distance: int = 0
    heading: int = 0


_NO_LOCK = TargetLock()


@dataclass(slots=True)
class ServerFrame:
    number: int
    key_echo: int  # the newest keyboard sequence number that the server had applied
    own: OwnShip | None = None  # None while blinded by an ECM
    ships: dict[int, VisibleShip] = field(default_factory=dict)  # in view, by player id
    shots: list[tuple[int, int]] = field(default_factory=list)  # in view and able to hurt us
    radar: list[tuple[float, float]] = field(default_factory=list)  # enemies' cells, lower left
    ally_radar: list[tuple[float, float]] = field(default_factory=list)
    lock: TargetLock = _NO_LOCK
    shielded: bool = False  # our ship; the client sets it, since only it knows which that is
    map_objects: list[tuple[int, int]] = field(default_factory=list)  # to acknowledge: type, index


class StreamSlice(NamedTuple):
    offset: int
    stamp: int
    data: bytes


class QuitPacket(NamedTuple):
    reason: str


def decode_datagram(
    datagram: bytes, server_map: ServerMap | None
) -> list[ServerFrame | StreamSlice | QuitPacket]:
    """All of a datagram's parts, or DamagedError. `server_map` is None until the setup is known."""
    reader = PacketReader(datagram)
    parts: list[ServerFrame | StreamSlice | QuitPacket] = []
    while reader.position < len(datagram):
        kind = reader.byte()
        if kind == _START_TYPE and server_map:
            parts.append(_read_frame(reader, server_map))
        elif kind == _SLICE_TYPE:
            size, offset, stamp = reader.fields(_SLICE)
            parts.append(StreamSlice(offset, stamp, reader.take(size)))
        elif kind == _QUIT_TYPE:
            parts.append(QuitPacket(reader.text()))
        else:
            raise DamagedError(f"unexpected packet type {kind}")
    return parts


class _View(NamedTuple):
    left: int
    bottom: int
    tile_columns: int
    tiles: int


def _read_frame(reader: PacketReader, server_map: ServerMap) -> ServerFrame:
    frame = ServerFrame(*reader.fields(_START))
    view = None
    while (kind := reader.byte()) != _END_TYPE:
        if kind == _SHOTS_TYPE and view:
            _read_shots(reader, view, frame.shots)
        elif kind == _SHIP_TYPE:
            x, y, player, heading, flags = reader.fields(_SHIP)
            frame.ships[player] = VisibleShip(x, y, heading, flags & _SHIELDED != 0)
        elif kind == _SELF_TYPE:
            view = _read_self(reader, frame)
        elif kind == _RADAR_TYPE:
            _read_radar(reader, server_map, frame)
        elif kind in _MAP_OBJECTS:
            acknowledgement, size = _MAP_OBJECTS[kind]
            (index,) = reader.fields(_INDEX)
            frame.map_objects.append((acknowledgement, index))
            reader.take(size)
        else:
            _skip(reader, kind)
    if reader.fields(_END) != (frame.number,):
        raise DamagedError(f"frame {frame.number} ends with another number")
    if server_map.wraps:
        width, height = server_map.pixels
        frame.shots = [(x % width, y % height) for x, y in frame.shots]
    return frame


def _read_self(reader: PacketReader, frame: ServerFrame) -> _View:
    x, y, vx, vy, heading, *lock, fuel, width, height, status = reader.fields(_SELF)
    if width <= 0 or height <= 0:
        raise DamagedError(f"a view of {width} x {height} pixels")
    alive, thrusting = status & _PRESENCE == _PLAYING, status & _THRUSTING != 0
    columns = ceil(width / _TILE)
    frame.own = OwnShip(x, y, vx, vy, heading, fuel, alive, thrusting)
    if any(lock):
        frame.lock = TargetLock(*lock)
    return _View(x - width // 2, y - height // 2, columns, columns * ceil(height / _TILE))


def _read_shots(reader: PacketReader, view: _View, shots: list[tuple[int, int]]) -> None:
    group, count = reader.take(2)
    offsets = reader.take(count * _OFFSET.size)
    if group < _HARMLESS:
        row, column = divmod(group % view.tiles, view.tile_columns)
        left, bottom = view.left + column * _TILE, view.bottom + row * _TILE
        shots += [(left + dx, bottom + dy) for dx, dy in _OFFSET.iter_unpack(offsets)]


def _read_radar(reader: PacketReader, server_map: ServerMap, frame: ServerFrame) -> None:
    width, height = server_map.pixels
    radar_height = radar_rows(server_map.width, server_map.height)
    for x, low_y, flags in _BLIP.iter_unpack(reader.take(reader.byte() * _BLIP.size)):
        if flags & _SIZE_BITS != _SHIP_SIZE:
            continue
        y = (flags >> 6) << 8 | low_y
        radar = frame.ally_radar if flags & _ALLY else frame.radar
        radar.append((x * width / RADAR_CELLS, y * height / radar_height))


def _skip(reader: PacketReader, kind: int) -> None:
    if kind == _MODIFIERS_TYPE:
        reader.text()
    elif kind == _ITEMS_TYPE:
        (mask,) = reader.fields(_ITEM_MASK)
        reader.take(mask.bit_count())
    elif kind >= _FIRST_DEBRIS_TYPE:
        reader.take(reader.byte() * _OFFSET.size)
    elif kind in _UNUSED_SIZE:
        reader.take(_UNUSED_SIZE[kind])
    else:
        raise DamagedError(f"unexpected packet type {kind} in a frame")
