"""A fight as an animated GIF."""

from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from arena import units
from arena.game.replays import play_scenes
from learner.plan import Purpose, draw_seeds
from palpilot.settings import Settings
from palpilot.tournaments.duels import duel_setup
from palpilot.web.pictures import TRAIL_FRAMES, ScenePainter, palette
from protocol.common.errors import InputError
from protocol.scenes import Scene

USUAL_SECONDS, MAX_SECONDS = 15.0, 120.0


def write_duel_gif(
    first: str, second: str, settings: Settings, live: bool, path: Path, seconds: float | None
) -> None:
    """The start of the duel's first trial."""
    seconds = USUAL_SECONDS if seconds is None else seconds
    if not 1 <= seconds <= MAX_SECONDS:
        raise InputError(f"a GIF lasts 1 to {MAX_SECONDS:.0f} seconds, not {seconds}")
    if path.suffix.lower() != ".gif":
        raise InputError(f"--gif takes a file whose name ends in .gif, not {path}")
    if live and settings.live_arena != "builtin":
        raise InputError("--gif shows the built-in arena only; leave out live_arena")
    setup, values = duel_setup(first, second, settings, live)
    (seed,) = draw_seeds(settings.rng(Purpose.MEASURING, 0), 1)
    scenes = list(islice(play_scenes(setup, values, int(seed)), round(seconds * units.FPS)))
    try:
        path.write_bytes(animate(scenes, (Path(first).stem, Path(second).stem)))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def animate(scenes: Sequence[Scene], names: tuple[str, str]) -> bytes:
    painter, colours = ScenePainter(scenes[0].wall_map, names), palette()
    pictures = (
        painter.paint(scenes[max(0, now - TRAIL_FRAMES) : now + 1]).quantize(
            palette=colours, dither=Image.Dither.NONE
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
