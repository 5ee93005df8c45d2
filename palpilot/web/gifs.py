"""A fight as an animated GIF."""

import math
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from arena import units
from arena.game.replays import play_scenes
from learner.plan import Purpose, draw_seeds
from palpilot.settings import Settings
from palpilot.tournaments.duels import duel_setup
from protocol.common.errors import InputError
from protocol.scenes import Scene, ShipView, WallMap

USUAL_SECONDS, MAX_SECONDS = 15.0, 120.0
SIDE = 480  # pixels along the map's longer side
BANNER = 30
FINE = 2  # it is drawn this many times larger, then shrunk, which smooths the lines
HULL_SCALE = 0.8  # pixels of the picture to one of the hull, at least
TRAIL_FRAMES, BLAST_FRAMES = 14, 10

Colour = tuple[int, int, int]
Point = tuple[float, float]

SPACE, WALL, FLAME = (10, 15, 26), (44, 60, 92), (255, 240, 190)
TEAMS = ((76, 201, 240), (255, 143, 90))
HULL = ((15, 0), (-9, 8), (-5, 0), (-9, -8))  # the notch shows which end is the tail
EXHAUST = ((-7, 0), (-11, 4), (-25, 0), (-11, -4))
_CORNERS = {
    (0, 0): units.SOLID_WEST | units.SOLID_SOUTH,
    (1, 0): units.SOLID_EAST | units.SOLID_SOUTH,
    (1, 1): units.SOLID_EAST | units.SOLID_NORTH,
    (0, 1): units.SOLID_WEST | units.SOLID_NORTH,
}


def film_duel(
    first: str, second: str, settings: Settings, live: bool, path: Path, seconds: float | None
) -> None:
    """The start of the duel's first trial."""
    seconds = USUAL_SECONDS if seconds is None else seconds
    if not 1 <= seconds <= MAX_SECONDS:
        raise InputError(f"a GIF lasts 1 to {MAX_SECONDS:.0f} seconds, not {seconds}")
    if path.suffix.lower() != ".gif":
        raise InputError(f"--gif takes a file whose name ends in .gif, not {path}")
    if live and settings.live_arena != "builtin":
        raise InputError("--gif films the built-in arena only; leave out live_arena")
    setup, values = duel_setup(first, second, settings, live)
    (seed,) = draw_seeds(settings.rng(Purpose.MEASURING, 0), 1)
    scenes = list(islice(play_scenes(setup, values, int(seed)), round(seconds * units.FPS)))
    try:
        path.write_bytes(animate(scenes, (Path(first).stem, Path(second).stem)))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def animate(scenes: Sequence[Scene], names: tuple[str, str]) -> bytes:
    painter, palette = _Painter(scenes[0].wall_map, names), _palette()
    pictures = (
        painter.paint(scenes[max(0, now - TRAIL_FRAMES) : now + 1]).quantize(
            palette=palette, dither=Image.Dither.NONE
        )
        for now in range(len(scenes))
    )
    # A GIF counts in hundredths of a second, and a frame is 6.25 of them.
    delays = (10 * np.diff(np.arange(len(scenes) + 1) * 100 // units.FPS)).tolist()
    file = BytesIO()
    next(pictures).save(
        file, "GIF", save_all=True, append_images=pictures, duration=delays, loop=0, optimize=True
    )
    return file.getvalue()


class _Painter:
    def __init__(self, wall_map: WallMap, names: tuple[str, str]) -> None:
        self._names = names
        self._font = ImageFont.load_default(15 * FINE)
        block = SIDE * FINE / max(wall_map.columns, wall_map.rows)
        self._scale = block / units.BLOCK_PIXELS
        self._left = (SIDE * FINE - wall_map.columns * block) / 2
        self._bottom = BANNER * FINE + math.ceil(wall_map.rows * block / FINE) * FINE
        self._walls = Image.new("RGB", (SIDE * FINE, self._bottom), SPACE)
        pen, shapes = ImageDraw.Draw(self._walls), wall_map.shapes()
        for row, column in np.argwhere(shapes).tolist():
            corners = [at for at, sides in _CORNERS.items() if shapes[row, column] & sides]
            pixels = (np.array(corners) + np.array([column, row])) * units.BLOCK_PIXELS
            pen.polygon([self._at(x, y) for x, y in pixels.tolist()], WALL)

    def paint(self, recent: Sequence[Scene]) -> Image.Image:
        """The last of these scenes. The others leave trails."""
        picture, scene = self._walls.copy(), recent[-1]
        pen = ImageDraw.Draw(picture)
        for shot in scene.shots:
            streak = self._at(shot.x, shot.y), self._at(shot.x - shot.vx / 2, shot.y - shot.vy / 2)
            pen.line(streak, TEAMS[shot.owner or 0], 2 * FINE)
        for side, colour in enumerate(TEAMS):
            self._ship(pen, [past.ships[side] for past in reversed(recent)], colour)
        self._banner(pen, scene)
        return picture.reduce(FINE)

    def _ship(self, pen: ImageDraw.ImageDraw, track: list[ShipView], colour: Colour) -> None:
        """`track` runs from now into the past."""
        ship = track[0]
        unchanged = next((n for n, it in enumerate(track) if it.alive != ship.alive), len(track))
        if not ship.alive:
            if unchanged < BLAST_FRAMES:
                self._blast(pen, ship, unchanged / BLAST_FRAMES, colour)
            return
        for age in range(1, unchanged):
            ends = [self._at(it.x, it.y) for it in track[age - 1 : age + 1]]
            pen.line(ends, _faded(colour, 0.5 * (1 - age / TRAIL_FRAMES)), FINE)
        if ship.thrust:
            pen.polygon(list(self._placed(ship, EXHAUST)), FLAME)
        pen.polygon(list(self._placed(ship, HULL)), colour)

    def _blast(self, pen: ImageDraw.ImageDraw, ship: ShipView, age: float, colour: Colour) -> None:
        for angle in np.linspace(0, math.tau, 12, endpoint=False):
            spark = [(r * math.cos(angle), r * math.sin(angle)) for r in (35 * age, 8 + 45 * age)]
            pen.line(list(self._placed(ship, spark)), _faded(colour, 1 - age * age), 2 * FINE)

    def _banner(self, pen: ImageDraw.ImageDraw, scene: Scene) -> None:
        pen.rectangle((0, 0, SIDE * FINE, BANNER * FINE - 1), SPACE)
        for side, (x, anchor) in enumerate(((8, "lm"), (SIDE - 8, "rm"))):
            text = f"{self._names[side][:16]}   deaths {scene.ships[side].deaths}"
            pen.text((x * FINE, BANNER * FINE / 2), text, TEAMS[side], self._font, anchor)

    def _placed(self, ship: ShipView, outline: Sequence[Point]) -> Iterator[Point]:
        size, angle = max(self._scale, HULL_SCALE * FINE), math.radians(ship.heading)
        cosine, sine = size * math.cos(angle), size * math.sin(angle)
        x, y = self._at(ship.x, ship.y)
        return ((x + a * cosine - b * sine, y - a * sine - b * cosine) for a, b in outline)

    def _at(self, x: float, y: float) -> Point:
        return self._left + x * self._scale, self._bottom - y * self._scale


def _faded(colour: Colour, strength: float) -> Colour:
    red, green, blue = (round(a + (b - a) * strength) for a, b in zip(SPACE, colour, strict=True))
    return red, green, blue


def _palette() -> Image.Image:
    """One small palette for all frames keeps the file small and free of flicker."""
    shades = [_faded(it, step / 7) for it in (*TEAMS, FLAME, WALL) for step in range(1, 8)]
    palette = Image.new("P", (1, 1))
    palette.putpalette([level for colour in (SPACE, *shades) for level in colour])
    return palette
