"""A study from start to finish."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from palpilot.launch.cores import usable_cores
from palpilot.launch.folders import sole_use
from palpilot.launch.logs import silent_by_default
from palpilot.studies import folder
from palpilot.studies.cases import NO_LIVE_SIDE, Case, MethodName
from palpilot.studies.definition import Study
from palpilot.studies.files import StudyFiles
from palpilot.studies.jobs import StudyJob, check_cases
from palpilot.studies.names import digest_of, format_1_digest, identity, run_name, simulation_digest
from palpilot.studies.records import Place, Results
from palpilot.studies.workers import on_ray, on_this_machine
from protocol.common.errors import InputError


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
