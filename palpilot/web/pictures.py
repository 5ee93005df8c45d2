"""Pictures of scenes, for GIFs. They look as the page's canvas does."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, product, takewhile
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from arena import units
from protocol.scenes import Scene, ShipView, WallMap

SIDE = 480  # pixels along the picture's longer side
BANNER = 30
FINE = 2  # it is drawn this many times larger, then shrunk, which smooths the lines
WIDEST_VIEW = 2400  # pixels of the map; on a larger one the view follows the first ship
FOLLOWING_VIEW = 1600
RADAR_SIDE = 110
HULL_SCALE = 0.8  # pixels of the picture to one of the hull, at least
TRAIL_FRAMES, BLAST_FRAMES = 14, 10
MAX_SPEED = 100  # pixels a frame; a ship that moved further has jumped, as by a wormhole

Colour = tuple[int, int, int]
Pair = tuple[float, float]

SPACE, WALL, FLAME = (10, 15, 26), (44, 60, 92), (255, 240, 190)
OURS, ORANGE, GREEN = (76, 201, 240), (255, 143, 90), (95, 220, 155)
YELLOW, RED, VIOLET = (245, 196, 81), (255, 117, 133), (157, 155, 255)
ENEMIES = (ORANGE, GREEN, YELLOW, RED, VIOLET)
FEATURES = {"fuel": (GREEN, 8), "cannon": (RED, 8), "wormhole": (VIOLET, 15), "friction": (WALL, 5)}
HULL = ((15, 0), (-9, 8), (-5, 0), (-9, -8))  # the notch shows which end is the tail
EXHAUST = ((-7, 0), (-11, 4), (-25, 0), (-11, -4))
SHIELD_RADIUS = 19
_CORNERS = {
    (0, 0): units.SOLID_WEST | units.SOLID_SOUTH,
    (1, 0): units.SOLID_EAST | units.SOLID_SOUTH,
    (1, 1): units.SOLID_EAST | units.SOLID_NORTH,
    (0, 1): units.SOLID_WEST | units.SOLID_NORTH,
}


class _Span(NamedTuple):
    """What is in view along one axis of the map, in its pixels."""

    centre: float
    length: float
    extent: int  # of the map
    wraps: bool

    def offset(self, position: float, origin: float) -> float:
        """The shortest way there."""
        way = position - origin
        return math.remainder(way, self.extent) if self.wraps else way

    def blocks(self) -> range:
        ends = ((self.centre + side * self.length / 2) / units.BLOCK_PIXELS for side in (-1, 1))
        return range(math.floor(next(ends)), math.ceil(next(ends) - 1e-9))


class ScenePainter:
    """Paints the scenes of one game. `names` are for the first ship's team and for the rest."""

    def __init__(self, wall_map: WallMap, names: tuple[str, str]) -> None:
        self._map, self._shapes, self._names = wall_map, wall_map.shapes(), names
        self._features = wall_map.features()
        self._font = ImageFont.load_default(15 * FINE)
        self._extents = wall_map.columns * units.BLOCK_PIXELS, wall_map.rows * units.BLOCK_PIXELS
        self._follows = max(self._extents) > WIDEST_VIEW
        self._side = FOLLOWING_VIEW if self._follows else max(self._extents)
        self._scale = SIDE * FINE / self._side
        self._hull_scale = max(self._scale, HULL_SCALE * FINE)
        self._height = math.ceil(min(self._extents[1], self._side) * self._scale / FINE) * FINE
        self._background = lru_cache(1)(self._paint_map)
        walls = Image.fromarray(np.where(self._shapes[::-1, :, None], WALL, SPACE).astype(np.uint8))
        self._radar_scale = RADAR_SIDE * FINE / max(self._extents)
        width, height = (max(1, round(extent * self._radar_scale)) for extent in self._extents)
        self._radar = walls.resize((width, height), Image.Resampling.BOX)

    def paint(self, recent: Sequence[Scene]) -> Image.Image:
        """The last of these scenes. The others leave trails."""
        scene = recent[-1]
        self._view = self._view_of(scene.ships[0])
        picture = self._background(self._view).copy()
        draw, colours = ImageDraw.Draw(picture), _colours(scene.ships)
        for shot in scene.shots:
            x, y = self._at(shot.x, shot.y)
            tail = x - shot.vx / 2 * self._scale, y + shot.vy / 2 * self._scale
            colour = FLAME if shot.owner is None else colours[shot.owner]
            draw.line([(x, y), tail], colour, 2 * FINE)
        for place, colour in enumerate(colours):
            self._ship(draw, [past.ships[place] for past in reversed(recent)], colour)
        if self._follows:
            picture.paste(self._paint_radar(scene.ships, colours), (0, BANNER * FINE))
        self._banner(draw, scene.ships)
        return picture.reduce(FINE)

    def _view_of(self, ship: ShipView) -> tuple[_Span, _Span]:
        def span(position: float, extent: int) -> _Span:
            length, wraps = min(self._side, extent), self._map.wraps
            if length == extent or not wraps:
                position = min(max(position, length / 2), extent - length / 2)
            return _Span(position, length, extent, wraps)

        return span(ship.x, self._extents[0]), span(ship.y, self._extents[1])

    def _paint_map(self, view: tuple[_Span, _Span]) -> Image.Image:
        picture = Image.new("RGB", (SIDE * FINE, BANNER * FINE + self._height), SPACE)
        draw, (across, up), block = ImageDraw.Draw(picture), view, units.BLOCK_PIXELS
        for column, row in product(across.blocks(), up.blocks()):
            if shape := self._shapes[row % self._map.rows, column % self._map.columns]:
                corners = [
                    self._pixel((column + x) * block - across.centre, (row + y) * block - up.centre)
                    for (x, y), sides in _CORNERS.items()
                    if shape & sides
                ]
                draw.polygon(corners, WALL)
        for kind, column, row in self._features:
            colour, radius = FEATURES[kind]
            centre = self._at((column + 0.5) * block, (row + 0.5) * block)
            draw.circle(centre, radius * self._scale, outline=colour, width=FINE)
        return picture

    def _paint_radar(self, ships: Sequence[ShipView], colours: list[Colour]) -> Image.Image:
        radar = self._radar.copy()
        draw = ImageDraw.Draw(radar)
        draw.rectangle((0, 0, radar.width - 1, radar.height - 1), outline=WALL, width=FINE)
        for place, (ship, colour) in enumerate(zip(ships, colours, strict=True)):
            if ship.alive:
                centre = ship.x * self._radar_scale, radar.height - ship.y * self._radar_scale
                draw.circle(centre, (1.5 if place else 3) * FINE, colour)
        return radar

    def _ship(self, draw: ImageDraw.ImageDraw, track: list[ShipView], colour: Colour) -> None:
        """`track` runs from now into the past."""
        ship = track[0]
        unchanged = len([*takewhile(lambda past: past.alive == ship.alive, track)])
        if not ship.alive:
            if unchanged < BLAST_FRAMES:
                self._blast(draw, ship, unchanged / BLAST_FRAMES, colour)
            return
        trail = [self._at(past.x, past.y) for past in track[:unchanged]]
        for age, ends in enumerate(pairwise(trail), 1):
            if math.dist(*ends) <= MAX_SPEED * self._scale:
                draw.line(ends, _faded(colour, 0.5 * (1 - age / TRAIL_FRAMES)), FINE)
        if ship.thrust:
            draw.polygon(list(self._placed(ship, EXHAUST)), FLAME)
        draw.polygon(list(self._placed(ship, HULL)), colour)
        if ship.shielded:
            draw.circle(trail[0], SHIELD_RADIUS * self._hull_scale, outline=colour, width=FINE)

    def _blast(self, draw: ImageDraw.ImageDraw, ship: ShipView, age: float, colour: Colour) -> None:
        for angle in np.linspace(0, math.tau, 12, endpoint=False):
            spark = [(r * math.cos(angle), r * math.sin(angle)) for r in (35 * age, 8 + 45 * age)]
            draw.line(list(self._placed(ship, spark)), _faded(colour, 1 - age * age), 2 * FINE)

    def _banner(self, draw: ImageDraw.ImageDraw, ships: Sequence[ShipView]) -> None:
        draw.rectangle((0, 0, SIDE * FINE, BANNER * FINE - 1), SPACE)
        for name, is_ours in zip(self._names, (True, False), strict=True):
            if side := [ship for ship in ships if (ship.team == ships[0].team) == is_ours]:
                copies = f" ({len(side)})" if len(side) > 1 else ""
                text = f"{name[:16]}{copies}   deaths {sum(ship.deaths for ship in side)}"
                x, anchor, colour = (8, "lm", OURS) if is_ours else (SIDE - 8, "rm", ENEMIES[0])
                draw.text((x * FINE, BANNER * FINE / 2), text, colour, self._font, anchor)

    def _placed(self, ship: ShipView, outline: Sequence[Pair]) -> Iterator[Pair]:
        angle = math.radians(ship.heading)
        cosine, sine = self._hull_scale * math.cos(angle), self._hull_scale * math.sin(angle)
        x, y = self._at(ship.x, ship.y)
        return ((x + a * cosine - b * sine, y - a * sine - b * cosine) for a, b in outline)

    def _at(self, x: float, y: float) -> Pair:
        across, up = self._view
        return self._pixel(across.offset(x, across.centre), up.offset(y, up.centre))

    def _pixel(self, dx: float, dy: float) -> Pair:
        """Of an offset from the centre of the view."""
        middle = BANNER * FINE + self._height / 2
        return SIDE * FINE / 2 + dx * self._scale, middle - dy * self._scale


def palette() -> Image.Image:
    """One small palette for all frames keeps a GIF small and free of flicker."""
    colours = OURS, *ENEMIES, FLAME, WALL
    shades = [_faded(colour, step / 7) for colour in colours for step in range(1, 8)]
    picture = Image.new("P", (1, 1))
    picture.putpalette([level for colour in (SPACE, *shades) for level in colour])
    return picture


def _colours(ships: Sequence[ShipView]) -> list[Colour]:
    teams = list(dict.fromkeys(ship.team for ship in ships))
    places = (teams.index(ship.team) for ship in ships)
    return [ENEMIES[(place - 1) % len(ENEMIES)] if place else OURS for place in places]


def _faded(colour: Colour, strength: float) -> Colour:
    red, green, blue = (round(a + (b - a) * strength) for a, b in zip(SPACE, colour, strict=True))
    return red, green, blue
