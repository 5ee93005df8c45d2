"""What a viewer is shown of one arena. Pixels and degrees; y grows upwards.

Scenes travel from agents to viewers through the learner's relay, on sockets of their own.
Each is whole, so any may be lost.
"""

import zlib
from collections.abc import Iterable
from typing import Annotated, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from protocol.codec import Decoder
from protocol.messages import MAX_VIEWS, Count, Name, Number, Record

MAX_BLOCKS_A_SIDE = 900
MAX_SHIPS = 128
MAX_SHOTS = 1024
MAX_FEELERS = 32
LAPSE_SECONDS = 3.0  # after which a subscription that was not repeated ends

Side = Annotated[int, Field(ge=1, le=MAX_BLOCKS_A_SIDE)]
Feature = Literal["fuel", "cannon", "wormhole", "friction"]
_FEATURES = get_args(Feature)
_SHAPE_BITS = 4  # of a block's byte; the rest numbers its feature


class WallMap(Record):
    """A map's walls. Making one takes time, so keep it for as long as the map lasts."""

    columns: Side
    rows: Side
    packed: bytes
    wraps: bool = False  # what leaves at one edge comes in at the other

    @classmethod
    def of(
        cls,
        shapes: NDArray[np.integer],
        wraps: bool = False,
        features: Iterable[tuple[Feature, NDArray[np.bool_]]] = (),
    ) -> Self:
        """From blocks by [row from the bottom, column], each the set of its solid sides."""
        blocks = shapes.astype(np.uint8)
        for feature, holds_it in features:
            blocks[holds_it] |= (_FEATURES.index(feature) + 1) << _SHAPE_BITS
        rows, columns = blocks.shape
        return cls(columns=columns, rows=rows, packed=zlib.compress(blocks.tobytes()), wraps=wraps)

    def shapes(self) -> NDArray[np.uint8]:
        """Raises ValueError if the blocks do not fill the map."""
        return self._blocks() & np.uint8((1 << _SHAPE_BITS) - 1)

    def features(self) -> list[tuple[Feature, int, int]]:
        """Each with its column and its row."""
        codes = self._blocks() >> _SHAPE_BITS
        return [
            (feature, column, row)
            for code, feature in enumerate(_FEATURES, 1)
            for row, column in np.argwhere(codes == code).tolist()
        ]

    def _blocks(self) -> NDArray[np.uint8]:
        try:
            blocks = zlib.decompressobj().decompress(self.packed, self.rows * self.columns)
        except zlib.error as error:
            raise ValueError(str(error)) from None
        return np.frombuffer(blocks, np.uint8).reshape(self.rows, self.columns)


class ShipView(Record):
    name: Name
    team: Count | None = None  # ours is 0; None for a ship that has no ally
    alive: bool
    x: Number
    y: Number
    heading: Number
    thrust: bool
    shielded: bool = False
    kills: Count | None = None  # None where they are not counted
    deaths: Count = 0
    rule: Name = ""  # the one that its pilot is following
    feelers: Annotated[tuple[Number, ...], Field(max_length=MAX_FEELERS)] = ()  # directions


class ShotView(Record):
    x: Number
    y: Number
    vx: Number = 0.0  # a frame; a viewer glides the shot by it, where it is known
    vy: Number = 0.0
    owner: Count | None = None  # a place in `Scene.ships`


class Scene(Record):
    wall_map: WallMap
    frame: Count  # rises by one a frame; it may start again with each game
    ships: Annotated[tuple[ShipView, ...], Field(min_length=1, max_length=MAX_SHIPS)]  # ours first
    shots: Annotated[tuple[ShotView, ...], Field(max_length=MAX_SHOTS)]
    frames_left: Count | None = None  # on the game's clock, if it has one
    trial: Count | None = None  # None while the champion flies


class View(Record):
    agent: str  # as the learner lists it; an agent leaves this to the relay
    arena: Count


class Subscribe(Record):
    """From a viewer: all that it wants to see."""

    kind: Literal["subscribe"] = "subscribe"
    views: Annotated[tuple[View, ...], Field(max_length=MAX_VIEWS)]


class Shown(Record):
    """From an agent to the relay, and from there to a viewer."""

    kind: Literal["shown"] = "shown"
    view: View
    scene: Scene


TO_RELAY = Decoder[Subscribe | Shown](Subscribe | Shown, max_bytes=500_000)
TO_VIEWER = Decoder[Shown](Shown, max_bytes=500_000)


def with_port(address: str, port: int | str) -> str:
    return f"{address.rpartition(':')[0]}:{port}"
