"""The setup block: a server's map and its main rules."""

from dataclasses import dataclass, replace
from struct import Struct

from agent.xpilot.codec.wire import DamagedError, PacketReader
from arena.units import BLOCK_PIXELS, MAX_BLOCKS_A_SIDE

_HEADER = Struct(">iIhhhhh")
_WRAP = 1 << 9  # among the bits of the rules
_RUN_LENGTHS, _PLAIN = 1, 3
_RUN = 0x80

_BASE_CODES = range(30, 70)  # four directions of ten teams
_BASE_HEADINGS = {3: 32, 4: 0, 5: 96, 6: 64}  # by the tens of the code
_TEAMLESS = bytes(code - code % 10 * (code in _BASE_CODES) for code in range(256))
_SYMBOLS = {
    **dict.fromkeys((1, 2), "x"),
    3: "#",
    **dict(zip(range(4, 8), "aqsw", strict=True)),
    **dict(zip(range(8, 19), "<>+-@()rfcd", strict=True)),
    **dict.fromkeys(range(20, 30), "*"),
    **{code: str(code % 10) for code in _BASE_CODES},
    **dict.fromkeys(range(70, 80), "!"),
    111: "b",  # decoration, which may stand for a friction block
    **dict(zip(range(121, 125), "imkj", strict=True)),
}


@dataclass(frozen=True)
class ServerMap:
    name: str
    width: int  # blocks
    height: int
    fps: int
    wraps: bool
    blocks: bytes  # the server's codes, column by column, each from the bottom

    @property
    def pixels(self) -> tuple[int, int]:
        return self.width * BLOCK_PIXELS, self.height * BLOCK_PIXELS

    @property
    def base_headings(self) -> list[int]:
        """One for each base, in the server's numbering."""
        return [_BASE_HEADINGS[code // 10] for code in self.blocks if code in _BASE_CODES]

    def without_teams(self) -> "ServerMap":
        return replace(self, blocks=self.blocks.translate(_TEAMLESS))

    @property
    def base_teams(self) -> set[int]:
        return {code % 10 for code in set(self.blocks) if code in _BASE_CODES}

    @property
    def rows(self) -> list[str]:
        """The map as an .xp file draws it, top row first, less what can never affect a ship."""
        rows = (self.blocks[row :: self.height] for row in reversed(range(self.height)))
        return ["".join(_SYMBOLS.get(code, " ") for code in row) for row in rows]


def read_server_map(reader: PacketReader) -> ServerMap:
    size, rules, _lives, width, height, fps, packing = reader.fields(_HEADER)
    area = width * height
    if min(width, height) < 1 or max(width, height) > MAX_BLOCKS_A_SIDE or not 0 < size <= area:
        raise DamagedError(f"a map of {width} x {height} blocks in {size} bytes")
    if packing not in (_RUN_LENGTHS, _PLAIN):
        raise DamagedError(f"unknown map packing {packing}")
    name, _author = reader.text(), reader.text()
    blocks = _unpack(reader.take(size))
    if len(blocks) != area:
        raise DamagedError(f"{len(blocks)} blocks for a map of {width} x {height}")
    return ServerMap(name, width, height, fps, bool(rules & _WRAP), blocks)


def _unpack(packed: bytes) -> bytes:
    blocks = bytearray()
    codes = iter(packed)
    for code in codes:
        blocks += bytes([code & ~_RUN]) * (next(codes, 0) if code & _RUN else 1)
    return bytes(blocks)
