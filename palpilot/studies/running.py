"""A study from start to finish: its directory, its jobs here or on Ray, and its champions.

A run is named METHOD-SEED-DIGEST. The digest covers what the case sets to other than its default,
and the contents of its files. So it stays the same when files move, and when a later release adds
a setting. A directory may grow by more seeds, methods or arms, and never loses a finished run.
"""

import hashlib
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import structlog
from joblib import cpu_count

from learner.plan import Plan, Purpose, draw_seeds
from palpilot.jobs.cluster import joined
from palpilot.jobs.folders import Progress, ResultsFolder, digest_of, read_stored
from palpilot.jobs.pool import cpu_seconds, in_processes
from palpilot.logs import logging_to
from palpilot.runs.experiment import without_defaults
from palpilot.settings import Scope, Tree, flatten, merge
from palpilot.settings.files import is_path, map_text, may_name_a_file, with_ace1
from palpilot.studies.definition import NO_LIVE_SIDE, Case, MethodName, Study
from palpilot.studies.methods import LiveSide, MethodRunner, begin
from palpilot.studies.records import (
    MANIFEST,
    RUNS,
    Manifest,
    Place,
    Point,
    Results,
    RunRecord,
    read_results,
)
from palpilot.studies.summary import OUTPUTS, write_champions, write_tables
from palpilot.tasks.base import load_task
from protocol.bundles import Bundle, fingerprint
from protocol.champions import ChampionFile
from protocol.genomes import chromosome_id
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import write_whole
from protocol.plumbing.processes import PACKAGE_ROOT, PACKAGES

_Files = Mapping[str, Bundle]  # by the paths that the settings give
Finished = Generator[dict[str, RunRecord], None, None]  # each job's records, by their runs' names


class _Run(NamedTuple):
    case: Case
    method: MethodName
    place: Place
    digest: str
    identity: Tree

    @property
    def name(self) -> str:
        return f"{self.method}-{self.place.seed}-{self.digest}"


@dataclass(frozen=True)
class StudyJob:
    """One evolution, measured under each case that shares it."""

    method: MethodName
    seed: int
    cases: dict[str, Case]  # by the names of their runs
    files: dict[str, Bundle]  # by the paths that the cases give
    directory: Path  # the study's


def run_study(
    study: Study, out: str | Path, *, ray: str | None = None, progress: Progress | None = None
) -> Results:
    """Play the runs that `out` lacks, and write its tables. `ray` is a cluster's address."""
    if not structlog.is_configured():  # in a script, structlog would print each event
        with logging_to(None):
            return run_study(study, out, ray=ray, progress=progress)
    out = Path(out).expanduser()
    if ray is not None and study.heading.threads:
        raise InputError("setting threads: it has no effect on a Ray cluster")
    check_cases(study.cases)
    cases = [case.for_method(method) for case in study.cases for method in case.methods]
    files = Bundle.of_each(path for case in cases for path in case.paths)
    folder = ResultsFolder(out, "study", RUNS)
    folder.claim(OUTPUTS, is_ours=(out / MANIFEST).exists())
    with folder.lock():
        runs = _begin(folder, study, files)
        sizes, kept = {run.name: 1 for run in runs}, folder.finished()
        jobs = _jobs([run for run in runs if run.name not in kept], files, out)
        played = _play(jobs, study.heading.threads or cpu_count(), ray, files)
        folder.fill(sizes, kept & sizes.keys(), played, progress)
        results = read_results(out)
        write_tables(results)
        pilots = [files.get(run.case.settings.task or run.case.settings.pilot) for run in runs]
        write_champions(results, [run.name for run in runs], pilots)
    return results


def _begin(folder: ResultsFolder, study: Study, files: _Files) -> list[_Run]:
    """Check the study against what the folder holds, and keep its manifest and its files there."""
    path = folder.path / MANIFEST
    stored = read_stored(Manifest, path) if path.exists() else None
    known = stored.identities_by_case() if stored else {}
    under_es = stored and {case["arm"] for case in stored.cases if case.get("optimiser") == "es"}
    if under_es and any(case.arm in under_es for case in study.cases if _preset_gave_pg(case)):
        # As a run does, it keeps the optimiser that a preset gave it.
        cases = (c.changed({"optimiser": "es"}) if _preset_gave_pg(c) else c for c in study.cases)
        study = replace(study, cases=tuple(cases))
    runs, finished = list(_runs(study, files, known)), folder.finished()
    played = [run for run in runs if run.name in finished]
    _refuse_changed_data(_used_by(played, files), folder.path)
    manifest = Manifest(
        format=2 if stored and stored.keeps_ace1 else 3,
        name=study.name,
        description=study.heading.description,
        cases=[_settings_of(case) for case in study.cases],
        identities={run.digest: run.identity for run in runs},
        baseline=study.heading.baseline,
        runs=[(run.place, run.name) for run in runs],
        code=stored.code if stored and finished else _own_code(),
    )
    # Renaming is the whole migration of format 1, and one that was cut short can be repeated.
    is_old = stored and stored.format == 1
    names = {_format_1_name(run) if is_old else run.name: run.name for run in runs}
    for place, name in stored.runs if stored else ():
        if name in finished and name not in names:
            raise InputError(
                f"{folder.path} holds a run that is not part of this study "
                f"({_told(place, known, manifest)}); "
                "repeat the settings that made it, or choose another directory"
            )
    for name in finished & names.keys():
        folder.file(name).replace(folder.file(names[name]))
    if manifest.code != _own_code():
        reason = f"another version played runs that are kept; delete {folder.path / RUNS} to replay"
        structlog.get_logger().warning("file_changed", file="palpilot", reason=reason)
    write_whole(path, manifest.model_dump_json())
    for bundle in files.values():
        bundle.keep_in(folder.path)
    if manifest.keeps_ace1:
        return [run._replace(case=run.case.mapped(with_ace1)) for run in runs]
    return runs


def _preset_gave_pg(case: Case) -> bool:
    """One that the study names would hold for the method `paper` too."""
    return case.settings.optimiser == "pg" != case.for_method("paper").settings.optimiser


@cache
def _own_code() -> str:
    files = (file for package in PACKAGES for file in (PACKAGE_ROOT / package).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest()[:16]


def _runs(study: Study, files: _Files, known: Mapping[tuple[str, str], Tree]) -> Iterator[_Run]:
    for case in study.cases:
        for method in case.methods:
            place = partial(Place, arm=case.arm, swept=case.swept, method=method)
            own = case.for_method(method)
            now = identity(own, files)
            if (then := known.get((place(seed=0).case, method))) is not None:
                now = then if _differ_by_defaults(own, now, then) else now
            digest = digest_of(now)
            yield from (_Run(own, method, place(seed=seed), digest, now) for seed in study.seeds)


def identity(case: Case, files: _Files) -> Tree:
    """All that decides the results of a case's run, but its method and seed, by dotted key."""

    def by_content(key: Sequence[str], text: str) -> str:
        if not may_name_a_file(key):
            return text
        if is_path(text):
            return files[text].folder if text in files else text
        return text if case.settings.task else text.lower()  # the game's names are read in any case

    tree = case.settings.model_dump(mode="json", exclude_defaults=True)
    tree |= case.measuring.model_dump(exclude_defaults=True)
    if case.final_round and case.settings.generations % case.settings.interval:
        tree["final_round"] = True
    if case.fleet:
        agents = enumerate(case.fleet.items(), 1)
        tree["fleet"] = {str(at): {"name": name, "live": live} for at, (name, live) in agents}
    return flatten(map_text(tree, by_content))


def _differ_by_defaults(case: Case, now: Tree, then: Tree) -> bool:
    """Whether one identity only spells out conditions that hold in the other anyway."""
    extra = now.keys() ^ then.keys()
    if extra and all(now[key] == then[key] for key in now.keys() - extra):
        with suppress(InputError):  # the stored key is not one of these settings
            both = merge(case.settings.given(), {key: then[key] for key in then.keys() & extra})
            return flatten(both).keys() - flatten(without_defaults(both, extra)).keys() == extra
    return False


def _format_1_name(run: _Run) -> str:
    """As release 0.1.0 named it."""
    agents = []
    for name, settings in run.case.agents.items():
        given = flatten(settings.model_dump(mode="json", exclude_defaults=True))
        for key, value in given.items():
            is_file_key = key.split(".")[-1] in ("pilot", "task", "map", "opponent")
            if is_file_key and os.path.isfile(str(value)):  # noqa: PTH113 (it never raises)
                given[key] = hashlib.sha256(Path(value).read_bytes()).hexdigest()
        agents.append((name, given))
    measuring = {"measure_every", "population_games", "champion_games", "fitness_scale"}
    digest = digest_of("0.1.0", agents, run.case.measuring.model_dump(include=measuring))
    return run._replace(digest=digest).name


def _told(place: Place, known: Mapping[tuple[str, str], Tree], wanted: Manifest) -> str:
    """A stored run in words, with how the run that would take its place differs."""
    words = [place.case, place.method, f"seed {place.seed}"]
    if (then := known.get((place.case, place.method))) is not None:
        now = wanted.identities_by_case().get((place.case, place.method), then)
        if changed := sorted(key for key in then | now if then.get(key) != now.get(key)):
            words.append(f"with another {' and '.join(changed)}")
    return ", ".join(filter(None, words))


def _settings_of(case: Case) -> Tree:
    given = case.settings.model_dump(mode="json", exclude_unset=True)
    return {"arm": case.arm, **given, **case.measuring.model_dump(), "fleet": case.fleet}


def _used_by(runs: Iterable[_Run], files: _Files) -> dict[str, Bundle]:
    cases = {run.digest: run.case for run in runs}.values()
    return {path: files[path] for case in cases for path in case.paths if path in files}


def _refuse_changed_data(files: _Files, out: Path) -> None:
    for bundle in files.values():
        if changed := bundle.changed_since(bundle.folder_in(out)):
            raise InputError(
                f"{', '.join(changed[:5])}, which {bundle.path.name} reads, has changed since "
                f"the runs in {out} read it; restore it, or choose another directory"
            )


def _jobs(runs: list[_Run], files: _Files, out: Path) -> list[StudyJob]:
    """The fewest that play these runs. With no live side, cases that simulate alike share one."""
    simulations = {
        digest: digest_of(case.settings.model_dump(exclude=Scope.LIVE.keys))
        for digest, case in {run.digest: run.case for run in runs}.items()
    }
    sharing: dict[tuple[int, MethodName, str], list[_Run]] = {}
    for run in sorted(runs, key=lambda run: run.place.seed):
        evolution = simulations[run.digest] if run.method in NO_LIVE_SIDE else run.digest
        sharing.setdefault((run.place.seed, run.method, evolution), []).append(run)
    out = out.resolve()
    return [
        StudyJob(method, seed, {run.name: run.case for run in shared}, _used_by(shared, files), out)
        for (seed, method, _), shared in sharing.items()
    ]


def _play(jobs: Sequence[StudyJob], cores: int, ray: str | None, files: _Files) -> Finished:
    if processes := min(cores, len(jobs)):
        play = partial(play_job, threads=cores // processes)
        played = in_processes(play, jobs, processes) if ray is None else on_ray(jobs, ray)
        with closing(played):
            for records in played:
                _refuse_changed_data(files, jobs[0].directory)  # in mid-study
                yield records


def play_job(job: StudyJob, threads: int) -> dict[str, RunRecord]:
    started = cpu_seconds()
    copies = {path: bundle.locate(job.directory) for path, bundle in job.files.items()}
    cases = {name: case.with_copies(copies) for name, case in job.cases.items()}
    first_name, first = next(iter(cases.items()))
    first = first.changed({"seed": job.seed})
    settings = first.settings
    task = load_task(settings)
    sides = {name: LiveSide(case, threads) for name, case in cases.items()}
    runner = begin(job.method, first, task, sides[first_name], threads)
    points: dict[str, list[Point]] = {name: [] for name in cases}
    for generation in range(1, settings.generations + 1):
        for side in sides.values():
            side.enter(first.place_at(generation, is_over=False))
        runner.advance(generation)
        for name, case in cases.items():
            sides[name].enter(first.place_at(generation, is_over=True))
            if case.measures(generation):
                points[name].append(_measure(runner, generation, settings, case, sides[name]))
        if generation == first.compared_at:
            champion = ChampionFile(
                pilot=task.name,
                fingerprint=fingerprint(task.source) if task.source else "",
                id=chromosome_id(runner.genome.pack(runner.champion)),
                round=len(runner.rounds),
                generation=generation,
                genes=task.describe(runner.genome.decode(runner.champion)),
            )
    runner.close()
    spent = cpu_seconds() - started
    return {
        name: RunRecord(
            points=points[name],
            rounds=runner.rounds,
            compared_at=first.compared_at,
            champion=champion,
            cpu_seconds=spent / len(cases),
        )
        for name in cases
    }


def on_ray(jobs: Sequence[StudyJob], address: str) -> Finished:
    """Ray plays a job again if its node is lost."""
    with joined(address) as ray:
        remote = ray.remote(num_cpus=1, max_retries=10)(_play_on_a_node)
        waiting = {remote.remote(job): job for job in jobs}
        while waiting:
            (finished,), _ = ray.wait(list(waiting))
            job, (records, reads) = waiting.pop(finished), ray.get(finished)
            for path, bundle in job.files.items():
                bundle.add_reads(job.directory, reads[path])
            yield records


def _play_on_a_node(job: StudyJob) -> tuple[dict[str, RunRecord], dict[str, Seen]]:
    """A node that does not see the study's directory keeps its own journals."""
    return play_job(job, 1), {path: file.reads(job.directory) for path, file in job.files.items()}


def _measure(
    runner: MethodRunner, generation: int, plan: Plan, case: Case, live: LiveSide
) -> Point:
    """The games' seeds follow from the run's seed and the generation, so methods share them."""
    how, rng = case.measuring, plan.rng(Purpose.MEASURING, generation)
    champions = runner.genome.decode(np.array([*map(runner.champion_of, live.tasks)]))
    population = runner.genome.decode(runner.population)
    flown = {
        "population": np.repeat(population, how.population_games, axis=0),
        # Games are dealt to the agents in turn, so each flies its own champion.
        "champion": np.resize(champions, (how.champion_games, champions.shape[1])),
    }
    measures = {name: value * how.fitness_scale for name, value in runner.simulated.items()}
    for who, chromosomes in flown.items():
        means = live.measure(chromosomes, draw_seeds(rng, len(chromosomes)))
        measures |= {f"{who}_{name}": mean for name, mean in means.items()}
    return Point(
        generation=generation,
        live_trials=runner.live_trials,
        population_fitness=measures.pop("population_fitness") * how.fitness_scale,
        champion_fitness=measures.pop("champion_fitness") * how.fitness_scale,
        measures=measures | runner.effort,
    )


def check_cases(cases: Iterable[Case]) -> None:
    """Raise now for bad conditions, before any work is done."""
    for case in cases:
        try:
            for settings in case.agents.values():
                task = load_task(settings)
                task.check_live()
            task.simulator(1)
            if "randomised" in case.methods:
                load_task(case.for_method("randomised").settings).simulator(1)
        except InputError as error:
            raise InputError(f"arm {case.arm!r}: {error}" if case.arm else str(error)) from None
