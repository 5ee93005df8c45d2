"""Reports: a study or a run as one page, and a run's champion and report as one ZIP file.

`of_run`, `of_study` and `of_pilot` make sections, `plots` draws them, and `page` writes the files.
What the watch page also tells of a run is here, where it needs no plotting library.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from arena.bots.marks import evolved_in
from learner.store.reader import CHAMPION, History, champion_file
from palpilot.logs import NO_DIFFERENCE
from palpilot.runs.status import GONE
from protocol.bundles import Bundle
from protocol.champions import write_champion
from protocol.plumbing.errors import InputError
from protocol.plumbing.intervals import Estimate, estimate, format_number

MAX_GENERATIONS = 500  # a longer run is sampled evenly
MAX_STRETCHES, MAX_CHANGES, POINTS = 3600, 20, 80  # of an agent's curve
LEAST_TRIALS = 0.75  # the flight that one of its points averages, as a share of a trial


def write_report(source: str | Path, out: str | Path | None = None) -> Path:
    """Report on a study's or a run's directory, by default into its `report`. Returns the page."""
    # Imported here, since the plotting library and the studies are slow to load.
    from palpilot.reports.of_pilot import champion_sections
    from palpilot.reports.of_run import run_page
    from palpilot.reports.of_study import study_page
    from palpilot.reports.page import write_page
    from palpilot.studies.records import MANIFEST, read_results

    source = Path(source).expanduser()
    if (source / MANIFEST).is_file():
        page = study_page(read_results(source))
    elif history := History.read(source):
        with history:
            page = run_page(source, history, champion_sections(history, source))
    else:
        raise InputError(f"{source} is not the directory of a run or of a study")
    return write_page(page, source / "report" if out is None else Path(out))


def progress(history: History) -> str:
    """Whether fitness has risen by more than luck, since the last accepted change."""
    changes = history.changes()
    since = changes[-1].after_generation if changes else 0
    rows = [row for row in history.generations(MAX_GENERATIONS) if row.number > since]
    groups = {row.group_number for row in rows}
    rows = [row for row in rows if row.group_number == max(groups)]
    if len(rows) < 2:
        return "It is too early to tell whether it is learning."
    # A generation's games may all be lucky at once, which shows only from one to the next.
    luck = 3 * float(np.median(np.abs(np.diff([row.mean_fitness for row in rows]))))
    text = _trend("in the simulator", rows[0].estimate, rows[-1].estimate, luck * (len(rows) > 10))
    if len(groups) > 1:  # rounds may have been of different groups
        return f"For the newest kind of agent, mean fitness {text}."
    rounds = [one for one in history.rounds() if one.judged and one.changes_before == len(changes)]
    ends = [history.trial_figures(round_.number).fitness for round_ in rounds[:1] + rounds[1:][-1:]]
    if len(ends) == 2 and min(map(len, ends)) > 1:
        text += f", and {_trend('in live trials', estimate(ends[0]), estimate(ends[1]))}"
    return f"{'Since the last accepted change, mean' if changes else 'Mean'} fitness {text}."


def _trend(where: str, first: Estimate, last: Estimate, luck: float = 0) -> str:
    gain = last.mean - first.mean
    luck = max(luck, float(np.hypot(first.high - first.low, last.high - last.low)) / 2)
    verb = "risen" if gain > luck else "fallen" if gain < -luck else "not clearly changed"
    return f"has {verb} {where} ({format_number(first.mean)} to {format_number(last.mean)})"


def agent_curve(history: History, agent: str) -> dict[str, Any]:
    """Its live fitness as a moving average, and its changes. Long absences are left out."""
    times, *totals = history.live_play(agent, MAX_STRETCHES)
    if not len(times):
        return {"points": [], "changes": []}
    steps = np.diff(times, prepend=times[0])
    minutes = np.minimum(steps, 10 * np.median(steps)).cumsum() / 60
    fitness, trials = (np.cumsum([0, *column]) for column in totals)
    span = min(max(LEAST_TRIALS, 2 * trials[-1] / POINTS), trials[-1])
    ends = np.unique(np.linspace(trials.searchsorted(span / 4), len(times), POINTS, dtype=int))
    starts = trials.searchsorted(np.maximum(trials[ends] - span, 0), "right") - 1
    means = (fitness[ends] - fitness[starts]) / (trials[ends] - trials[starts])
    changes = [
        (float(np.interp(time, times, minutes)), "; ".join(words) or NO_DIFFERENCE)
        for time, words in history.revisions(agent, MAX_CHANGES)
        if time >= times[0]
    ]
    return {"points": np.column_stack([minutes[ends - 1], means]).tolist(), "changes": changes}


def most_telling_first(agents: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One of each kind, and then the others. Among those, the worst in live trials lead."""
    ranked = sorted(agents, key=lambda one: (one["state"] in GONE, one["live_mean"] or 0))
    leaders = {agent["group"]: agent["agent"] for agent in reversed(ranked)}
    return sorted(ranked, key=lambda agent: agent["agent"] != leaders[agent["group"]])


def pack_run(directory: Path, stream: BinaryIO) -> None:
    """Every champion, with their code and its data, so that they fly where they are unpacked."""
    with History.of(directory) as history:
        if history.champion() is None:
            raise InputError(f"the run in {directory} has no champion yet")
        of_groups = history.group_champions()
    champion = Bundle.of(directory / CHAMPION)
    with TemporaryDirectory(prefix="palpilot-pack-") as scratch:
        folder = champion.copy_to(Path(scratch)).parent
        for group, its_own in of_groups.items():
            write_champion(folder / champion_file(group), its_own)
        if bot := evolved_in(directory):
            Bundle.of(bot).copy_to(folder)
        if code := champion.code:
            for name in code.journal(code.folder_in(directory)).seen:  # the data that it has read
                is_beside = not name.startswith(("/", "./")) and (code.home / name).is_file()
                if is_beside and not (folder / name).exists():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).symlink_to(code.home / name)
        write_report(directory, folder / "report")
        with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
