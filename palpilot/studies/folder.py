"""A study's directory: a file for each finished run, and the tables made from them."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from palpilot.jobs.folders import read_stored
from palpilot.studies.records import Place, Result, Results, RunRecord, columns
from palpilot.studies.summary import summarise
from protocol.bundles import Bundle
from protocol.champions import write_champion
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import write_csv, write_whole
from protocol.plumbing.models import Strict

MANIFEST = "study.json"
RUNS, CHAMPIONS, GIFS = "runs", "champions", "gifs"
_OUTPUTS = RUNS, CHAMPIONS, GIFS, "results.csv", "measures.csv", "summary.csv", "rounds.jsonl"


class Manifest(Strict):
    format: Literal[1, 2] = 2  # of the whole directory
    name: str
    description: str
    baseline: str = ""
    cases: list[dict[str, Any]]  # their settings, for whoever reads the results later
    identities: dict[str, dict[str, Any]] = {}  # what each digest in a run's name stands for
    runs: list[tuple[Place, str]]  # each with the name of its file


def begin_folder(directory: Path, manifest: Manifest, format_1_names: Mapping[str, str]) -> None:
    """A directory may grow by more seeds, methods or arms. It never loses a finished run.

    `format_1_names` gives today's name for each run's name in format 1. Renaming them is the whole
    migration, and one that was cut short can be repeated.
    """
    if (directory / MANIFEST).exists():
        stored = read_stored(Manifest, directory / MANIFEST)
        wanted = format_1_names if stored.format == 1 else {it: it for _, it in manifest.runs}
        finished = {name: place for place, name in stored.runs if is_finished(directory, name)}
        if lost := [name for name in finished if name not in wanted]:
            raise InputError(
                f"{directory} holds a run that is not part of this study "
                f"({_told(finished[lost[0]], lost[0], stored, manifest)}); "
                "repeat the settings that made it, or choose another directory"
            )
        for name in finished:
            _run_file(directory, name).replace(_run_file(directory, wanted[name]))
    elif taken := [name for name in _OUTPUTS if (directory / name).exists()]:
        raise InputError(f"{directory / taken[0]} is not a study's; choose another directory")
    write_whole(directory / MANIFEST, manifest.model_dump_json())
    (directory / RUNS).mkdir(exist_ok=True)


def _told(place: Place, name: str, stored: Manifest, wanted: Manifest) -> str:
    """A stored run in words, with how the run that would take its place differs."""
    words = ", ".join(filter(None, (place.case, place.method, f"seed {place.seed}")))
    successor = next((it for at, it in wanted.runs if at == place), None)
    if successor is None or stored.format == 1:
        return words
    then = stored.identities[name.rpartition("-")[2]]
    now = wanted.identities[successor.rpartition("-")[2]]
    changed = sorted(key for key in then | now if then.get(key) != now.get(key))
    return f"{words}, with another {' and '.join(changed)}"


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
    return Results(manifest.name, manifest.description, runs, directory, manifest.baseline)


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


def write_champions(
    directory: Path,
    results: Results,
    names: Sequence[str],
    pilots: Sequence[tuple[str, Bundle | None]],
) -> None:
    """Each is named as its run. A user's pilot or task gets a folder, with its champions."""
    top = directory / CHAMPIONS
    top.mkdir(exist_ok=True)
    for folder, own in set(pilots):
        if own:
            own.copy_to(top / folder, note_origin=True)
    rows = []
    for run, name, (folder, pilot) in zip(results.runs, names, pilots, strict=True):
        champion, file = run.record.champion, f"{name}.json"
        if pilot:
            file = f"{folder}/{file}"
            beside = {"pilot": pilot.path.name, "fingerprint": pilot.digest}
            champion = champion.model_copy(update=beside)
        write_champion(top / file, champion)
        fitness = run.record.compared.champion_fitness
        rows.append(columns(run.place) | {"file": file, "fitness": fitness})
    write_csv(top / "index.csv", rows)


def _run_file(directory: Path, name: str) -> Path:
    return directory / RUNS / f"{name}.json"
