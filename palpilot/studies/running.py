"""A study from start to finish."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from palpilot.launch.cores import usable_cores
from palpilot.launch.folders import sole_use
from palpilot.studies import folder
from palpilot.studies.definition import Case, Study
from palpilot.studies.jobs import StudyJob, case_digest, check_cases, simulation_digest, user_files
from palpilot.studies.records import Place, Results
from palpilot.studies.workers import on_ray, on_this_machine
from protocol.common.errors import InputError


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
    sources = check_cases(study.cases)
    runs, jobs = _lay_out(study)
    manifest = folder.Manifest(
        name=study.name,
        description=study.heading.description,
        cases=[_settings_of(case) for case in study.cases],
        runs=runs,
    )
    with sole_use(out, "study"):
        folder.begin_folder(out, manifest)
        total = sum(len(job.cases) for job in jobs)
        for job in jobs:
            for name in [name for name in job.cases if folder.is_finished(out, name)]:
                del job.cases[name]
        jobs = [job for job in jobs if job.cases]
        done = total - sum(len(job.cases) for job in jobs)
        progress(done, total)
        if jobs:
            cores = study.heading.threads or usable_cores()
            finished = on_this_machine(jobs, cores) if ray is None else on_ray(jobs, ray)
            with closing(finished):
                for records in finished:
                    for name, record in records.items():
                        folder.keep_run(out, name, record)
                    done += len(records)
                    progress(done, total)
        results = folder.read_results(out)
        folder.write_tables(out, results)
        folder.write_champions(out, results, sources)
    return results


def _lay_out(study: Study) -> tuple[list[tuple[Place, str]], list[StudyJob]]:
    """Every run with its name, and the fewest jobs that play them all."""
    runs: list[tuple[Place, str]] = []
    jobs: dict[tuple[int, str, str], StudyJob] = {}
    for case in study.cases:
        files = user_files(case)
        digest, simulation = case_digest(case, files), simulation_digest(case)
        for method in case.methods:
            for seed in study.seeds:
                name = f"{method}-{seed}-{digest}"
                runs.append((Place(arm=case.arm, swept=case.swept, method=method, seed=seed), name))
                shared = seed, method, simulation if method == "sim-only" else digest
                job = jobs.setdefault(shared, StudyJob(method, seed, {}, Path.cwd(), {}))
                job.cases[name] = case
                job.files.update(files)
    return runs, sorted(jobs.values(), key=lambda job: job.seed)


def _settings_of(case: Case) -> dict[str, Any]:
    given = case.settings.model_dump(mode="json", exclude_unset=True)
    return {"arm": case.arm, **given, **case.measuring.model_dump(), "fleet": case.fleet}
