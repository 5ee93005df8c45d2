"""Fights as animated GIFs: a duel's first trial, and a study's champions in live games."""

import re
from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from arena.game.scenes import lineup_scenes
from arena.units import FPS
from learner.plan import Purpose, draw_seeds
from palpilot.settings import Settings
from palpilot.settings.files import with_ace1
from palpilot.studies.definition import Study
from palpilot.studies.records import GIFS, Results
from palpilot.tasks.xpilot.games import named_game
from palpilot.tasks.xpilot.task import XpilotTask
from palpilot.web.pictures import TRAIL_FRAMES, ScenePainter, palette
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import write_whole
from protocol.scenes import Scene

USUAL_SECONDS, MAX_SECONDS = 15.0, 120.0
MAX_GIFS = 12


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
    game, values = named_game(first, settings, "live" if live else "sim", second)
    (seed,) = draw_seeds(settings.rng(Purpose.MEASURING, 0), 1)
    lineup = game.in_arena().lineup(values)
    scenes = list(islice(lineup_scenes(lineup, int(seed)), round(seconds * FPS)))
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
    delays = (10 * np.diff(np.arange(len(scenes) + 1) * 100 // FPS)).tolist()
    file = BytesIO()
    next(pictures).save(
        file, "GIF", save_all=True, append_images=pictures, duration=delays, loop=0, optimize=True
    )
    return file.getvalue()


def write_study_gifs(study: Study, results: Results) -> list[Path]:
    """For each method in each case, the first seed's champion. All fly from the same start."""
    if not (frames := round(study.heading.gif_seconds * FPS)):
        return []
    out = results.directory
    firsts = [
        (case, runs[0])
        for case, methods in zip(study.cases, results.by_case(), strict=True)
        for runs in methods.values()
    ]
    (out / GIFS).mkdir(exist_ok=True)
    files, paths = Bundle.of_each(path for case in study.cases for path in case.paths), []
    for number, (case, run) in enumerate(firsts[:MAX_GIFS], 1):
        kept = case.with_copies({path: bundle.locate(out) for path, bundle in files.items()})
        kept = kept.mapped(with_ace1) if results.manifest.keeps_ace1 else kept
        task = XpilotTask(next(iter(kept.agents.values())))
        setup = task.live_schedule().at(max(kept.settings.stages, default=1))
        lineup = setup.lineup(task.parse(run.record.champion.genes))
        scenes = list(islice(lineup_scenes(lineup, 0), frames))
        names = run.place.arm or run.place.method, Path(setup.conditions.opponent).stem
        words = re.findall(r"[a-z0-9]+", f"{run.place.case} {run.place.method}".lower())
        paths.append(out / GIFS / f"{number:02}-{'-'.join(words)[-60:]}.gif")
        write_whole(paths[-1], animate(scenes, names))
    for stale in set((out / GIFS).glob("[0-9][0-9]-*.gif")) - set(paths):
        stale.unlink()
    return paths
