"""GIFs of a study's champions, in live games."""

import re
from itertools import islice
from pathlib import Path

from arena.game.replays import play_scenes
from arena.units import FPS
from palpilot.studies import Results, Study
from palpilot.studies.files import StudyFiles
from palpilot.studies.folder import GIFS
from palpilot.tasks.xpilot.task import XpilotTask
from palpilot.web.gifs import animate
from protocol.common.files import write_whole

MAX_GIFS = 12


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
    paths, files = [], StudyFiles.of(study.cases)
    for number, (case, run) in enumerate(firsts[:MAX_GIFS], 1):
        kept = files.using_copies(case, out)
        task = XpilotTask(next(iter(kept.agents.values())))
        setup = task.live_schedule().at(max(kept.settings.schedule, default=1))
        scenes = list(islice(play_scenes(setup, task.parse(run.record.champion.genes), 0), frames))
        names = run.place.arm or run.place.method, Path(setup.conditions.opponent).stem
        words = re.findall(r"[a-z0-9]+", f"{run.place.case} {run.place.method}".lower())
        paths.append(out / GIFS / f"{number:02}-{'-'.join(words)[-60:]}.gif")
        write_whole(paths[-1], animate(scenes, names))
    for stale in set((out / GIFS).glob("[0-9][0-9]-*.gif")) - set(paths):
        stale.unlink()
    return paths
