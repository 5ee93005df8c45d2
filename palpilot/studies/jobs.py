"""The unit of a study's work: one evolution, measured under each case that shares it."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from learner.plan import Plan, Purpose, draw_seeds
from palpilot.jobs.cluster import joined
from palpilot.jobs.pool import cpu_seconds
from palpilot.studies.definition import Case, MethodName
from palpilot.studies.methods import LiveSide, MethodRunner, begin
from palpilot.studies.records import Point, RunRecord
from palpilot.tasks.base import load_task
from protocol.bundles import Bundle, fingerprint
from protocol.champions import ChampionFile
from protocol.genomes import chromosome_id
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError

Finished = Generator[dict[str, RunRecord], None, None]  # each job's records, by their runs' names


@dataclass(frozen=True)
class StudyJob:
    method: MethodName
    seed: int
    cases: dict[str, Case]  # by the names of their runs
    files: dict[str, Bundle]  # by the paths that the cases give
    directory: Path  # the study's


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
