"""A study's directory: a file for each finished run, and the tables made from them."""

import json
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from palpilot.launch.folders import read_stored
from palpilot.studies.records import Place, Result, Results, RunRecord, columns
from palpilot.studies.summary import summarise
from protocol.common.errors import InputError
from protocol.common.files import write_whole
from protocol.common.models import Strict
from protocol.common.tables import write_csv

MANIFEST = "study.json"
RUNS, CHAMPIONS = "runs", "champions"
_OUTPUTS = RUNS, CHAMPIONS, "results.csv", "measures.csv", "summary.csv", "rounds.jsonl"


class Manifest(Strict):
    format: Literal[1] = 1  # of the whole directory
    name: str
    description: str
    cases: list[dict[str, Any]]  # their settings, for whoever reads the results later
    runs: list[tuple[Place, str]]  # each with the name of its file


def begin_folder(directory: Path, manifest: Manifest) -> None:
    """A directory may grow by more seeds, methods or arms. It never loses a finished run."""
    if (directory / MANIFEST).exists():
        wanted = {name for _, name in manifest.runs}
        for place, name in read_stored(Manifest, directory / MANIFEST).runs:
            if name not in wanted and is_finished(directory, name):
                run = ", ".join(filter(None, (place.case, place.method, f"seed {place.seed}")))
                raise InputError(
                    f"{directory} holds a run that is not part of this study ({run}); "
                    "repeat the settings that made it, or choose another directory"
                )
    elif taken := [name for name in _OUTPUTS if (directory / name).exists()]:
        raise InputError(f"{directory / taken[0]} is not a study's; choose another directory")
    write_whole(directory / MANIFEST, manifest.model_dump_json())
    (directory / RUNS).mkdir(exist_ok=True)


def is_finished(directory: Path, name: str) -> bool:
    return _run_file(directory, name).exists()


def keep_run(directory: Path, name: str, record: RunRecord) -> None:
    write_whole(_run_file(directory, name), record.model_dump_json())


def read_results(directory: str | Path) -> Results:
    """Of a finished study."""
    directory = Path(directory).expanduser()
    if not (directory / MANIFEST).is_file():
        raise InputError(f"{directory} holds no study")
    manifest = read_stored(Manifest, directory / MANIFEST)
    if missing := sum(not is_finished(directory, name) for _, name in manifest.runs):
        raise InputError(f"{directory} lacks {missing} of its runs; `palpilot study` resumes it")
    record = cache(lambda name: read_stored(RunRecord, _run_file(directory, name)))
    runs = tuple(Result(place, record(name)) for place, name in manifest.runs)
    return Results(manifest.name, manifest.description, runs)


def write_tables(directory: Path, results: Results) -> None:
    swept = [key for run in results.runs for key in run.place.swept]
    arm = ["arm"] if results.runs[0].place.arm else []
    first = [*arm, *swept, "method"]
    points = [(columns(run.place), point) for run in results.runs for point in run.record.points]
    fitness = [place | point.model_dump(exclude={"measures"}) for place, point in points]
    others = [place | {"generation": it.generation} | it.measures for place, it in points]
    write_csv(directory / "results.csv", fitness, first)
    write_csv(directory / "measures.csv", others, first)
    write_csv(directory / "summary.csv", [it.row() for it in summarise(results)], first)
    rounds = (
        columns(run.place) | round_.model_dump(mode="json")
        for run in results.runs
        for round_ in run.record.rounds
    )
    write_whole(directory / "rounds.jsonl", "".join(json.dumps(row) + "\n" for row in rounds))


def write_champions(directory: Path, results: Results, sources: Iterable[Path]) -> None:
    """With the users' own pilot files beside them, where champion files look for those."""
    folder = directory / CHAMPIONS
    folder.mkdir(exist_ok=True)
    for source in sources:
        if source.resolve().parent != folder.resolve():
            shutil.copyfile(source, folder / source.name)
    for run in results.runs:
        champion = run.record.champion
        write_whole(folder / f"{champion.id}.json", champion.model_dump_json(indent=2) + "\n")
    rows = [
        columns(run.place)
        | {
            "file": f"{run.record.champion.id}.json",
            "fitness": run.record.compared.champion_fitness,
        }
        for run in results.runs
    ]
    write_csv(folder / "index.csv", rows)


def _run_file(directory: Path, name: str) -> Path:
    return directory / RUNS / f"{name}.json"
