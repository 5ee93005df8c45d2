"""A study from start to finish.

The names of a study's runs: METHOD-SEED-DIGEST.

The digest covers what the case sets to other than its default, and the contents of its files. So
it stays the same when files move, and when a later release adds a setting.

Where jobs are played: on this machine's cores, or on a Ray cluster.
"""

import hashlib
import json
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from palpilot.jobs.cluster import joined
from palpilot.jobs.folders import sole_use
from palpilot.jobs.pool import in_processes
from palpilot.logs import silent_by_default
from palpilot.settings import Tree, flatten
from palpilot.settings.files import add_journals, is_path, journals_in, map_text, may_name_a_file
from palpilot.settings.models import Scope
from palpilot.studies import folder
from palpilot.studies.definition import NO_LIVE_SIDE, Case, MethodName, Study
from palpilot.studies.files import StudyFiles
from palpilot.studies.jobs import StudyJob, check_cases, play_job
from palpilot.studies.records import Place, Results, RunRecord
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import usable_cores


def run_name(method: str, seed: int, digest: str) -> str:
    return f"{method}-{seed}-{digest}"


def identity(case: Case, files: StudyFiles) -> Tree:
    """All that decides the results of a case's run, but its method and seed, by dotted key."""
    tree = case.settings.model_dump(mode="json", exclude_defaults=True)
    tree |= case.measuring.model_dump(exclude_defaults=True)
    if case.final_round and case.settings.generations % case.settings.interval:
        tree["final_round"] = True
    if case.fleet:
        agents = enumerate(case.fleet.items(), 1)
        tree["fleet"] = {str(place): {"name": name, "live": it} for place, (name, it) in agents}
    return flatten(files.by_content(tree if case.settings.task else map_text(tree, _in_lower_case)))


def _in_lower_case(key: Sequence[str], text: str) -> str:
    """The game's built-in names, which are read in any case."""
    return text.lower() if may_name_a_file(key) and not is_path(text) else text


def simulation_digest(case: Case) -> str:
    """Cases with the same one have the same evolution, under a method with no live side."""
    return digest_of(case.settings.model_dump(exclude=Scope.LIVE.keys))


def format_1_digest(case: Case) -> str:
    """The digest by which release 0.1.0 named the case's runs."""
    agents = []
    for name, settings in case.agents.items():
        given = flatten(settings.model_dump(mode="json", exclude_defaults=True))
        for key, value in given.items():
            is_file_key = key.split(".")[-1] in ("pilot", "task", "map", "opponent")
            if is_file_key and os.path.isfile(str(value)):  # noqa: PTH113 (it never raises)
                given[key] = hashlib.sha256(Path(value).read_bytes()).hexdigest()
        agents.append((name, given))
    measuring = {"measure_every", "population_games", "champion_games", "fitness_scale"}
    return digest_of("0.1.0", agents, case.measuring.model_dump(include=measuring))


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


Finished = Generator[dict[str, RunRecord], None, None]


def on_this_machine(jobs: Sequence[StudyJob], cores: int) -> Finished:
    processes = min(cores, len(jobs))
    return in_processes(partial(play_job, threads=cores // processes), jobs, processes)


def on_ray(jobs: Sequence[StudyJob], address: str) -> Finished:
    """Ray plays a job again if its node is lost."""
    with joined(address) as ray:
        remote = ray.remote(num_cpus=1, max_retries=10)(_play_on_a_node)
        waiting = [remote.remote(job) for job in jobs]
        while waiting:
            (finished,), waiting = ray.wait(waiting)
            records, journals = ray.get(finished)
            add_journals(jobs[0].directory, journals)
            yield records


def _play_on_a_node(job: StudyJob) -> tuple[dict[str, RunRecord], dict[str, Seen]]:
    """A node that does not see the study's directory keeps its own journals."""
    directory = job.files.copies_near(job.directory)
    return play_job(replace(job, directory=directory), 1), journals_in(directory)


class _PlannedRun(NamedTuple):
    case: Case
    method: MethodName
    seed: int
    digest: str
    format_1_digest: str

    @property
    def name(self) -> str:
        return run_name(self.method, self.seed, self.digest)

    @property
    def place(self) -> Place:
        return Place(arm=self.case.arm, swept=self.case.swept, method=self.method, seed=self.seed)


@silent_by_default()
def run_study(
    study: Study,
    out: str | Path,
    *,
    ray: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """Play the runs that `out` lacks, and write its tables. `ray` is a cluster's address."""
    out = Path(out).expanduser()
    if ray is not None and study.heading.threads:
        raise InputError("setting threads: it has no effect on a Ray cluster")
    check_cases(study.cases)
    files = StudyFiles.of(case.for_method(it) for case in study.cases for it in case.methods)
    runs = list(_planned_runs(study, files))
    renamed = {run_name(it.method, it.seed, it.format_1_digest): it.name for it in runs}
    with sole_use(out, "study"):
        finished_cases = {run.digest: run.case for run in runs if folder.is_finished(out, run.name)}
        files.used_by(finished_cases.values()).refuse_changed_data(out)
        folder.begin_folder(out, _manifest(study, files, runs), renamed)
        files.keep(out)
        jobs = _jobs([it for it in runs if not folder.is_finished(out, it.name)], files, out)
        total = len({it.name for it in runs})
        done = total - sum(len(job.cases) for job in jobs)
        progress(done, total)
        if jobs:
            cores = study.heading.threads or usable_cores()
            finished = on_this_machine(jobs, cores) if ray is None else on_ray(jobs, ray)
            with closing(finished):
                for records in finished:
                    files.refuse_changed_data(out)  # in mid-study
                    for name, record in records.items():
                        folder.keep_run(out, name, record)
                    done += len(records)
                    progress(done, total)
        results = folder.read_results(out)
        folder.write_tables(out, results)
        paths = [run.case.settings.task or run.case.settings.pilot for run in runs]
        pilots = [(files.folders.get(path, ""), files.sources.get(path)) for path in paths]
        folder.write_champions(out, results, [it.name for it in runs], pilots)
    return results


def _planned_runs(study: Study, files: StudyFiles) -> Iterator[_PlannedRun]:
    for case in study.cases:
        for method in case.methods:
            own = case.for_method(method)
            digests = digest_of(identity(own, files)), format_1_digest(own)
            yield from (_PlannedRun(own, method, seed, *digests) for seed in study.seeds)


def _manifest(study: Study, files: StudyFiles, runs: list[_PlannedRun]) -> folder.Manifest:
    cases = {run.digest: run.case for run in runs}
    return folder.Manifest(
        name=study.name,
        description=study.heading.description,
        cases=[_settings_of(case) for case in study.cases],
        identities={digest: identity(case, files) for digest, case in cases.items()},
        baseline=study.heading.baseline,
        runs=[(it.place, it.name) for it in runs],
    )


def _jobs(runs: list[_PlannedRun], files: StudyFiles, out: Path) -> list[StudyJob]:
    """The fewest that play these runs."""
    cases = {run.digest: run.case for run in reversed(runs)}
    simulations = {digest: simulation_digest(case) for digest, case in cases.items()}
    sharing: dict[tuple[int, MethodName, str], list[_PlannedRun]] = {}
    for run in sorted(runs, key=lambda it: it.seed):
        evolution = simulations[run.digest] if run.method in NO_LIVE_SIDE else run.digest
        sharing.setdefault((run.seed, run.method, evolution), []).append(run)
    return [
        StudyJob(
            method,
            seed,
            {it.name: cases[it.digest] for it in shared},
            files.used_by(cases[run.digest] for run in shared),
            out.resolve(),
        )
        for (seed, method, _), shared in sharing.items()
    ]


def _settings_of(case: Case) -> dict[str, Any]:
    given = case.settings.model_dump(mode="json", exclude_unset=True)
    return {"arm": case.arm, **given, **case.measuring.model_dump(), "fleet": case.fleet}
