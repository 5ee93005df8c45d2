"""Starting a learner: a new run, or the one in its directory."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import structlog

from learner.fleet.membership import MAX_AGENTS
from learner.service.learner import Learner
from learner.service.loop import serve
from learner.service.relay import InvitingLink
from learner.store.database import write_error
from learner.store.reader import History
from learner.store.writer import Store
from palpilot.jobs.cluster import ClusterSimulator, joined
from palpilot.runs.experiment import ResolvedRun
from palpilot.settings import Settings
from palpilot.tasks.base import Task, genome_for, load_task, new_run, optimiser_for
from palpilot.tasks.beliefs import beliefs
from protocol.bundles import fingerprint
from protocol.genomes import Genome
from protocol.messages import MAX_POPULATION_BYTES, Job
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import usable_cores
from protocol.transport.keys import LearnerKeys
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import Gate, allow_connections

RUNS = Path("runs")

log = structlog.get_logger()


@dataclass(frozen=True)
class RunningLearner:
    """A learner that listens, and is ready to serve."""

    settings: Settings
    task: Task
    learner: Learner
    gate: Gate
    link: LearnerLink

    def serve(self, should_stop: Callable[[], bool]) -> None:
        serve(self.learner, self.link, should_stop)


@contextmanager
def open_learner(resolved: ResolvedRun) -> Iterator[RunningLearner]:
    """The directory is touched only when all else is in order."""
    settings, directory = resolved.settings, resolved.directory
    threads = settings.threads or usable_cores()
    task = load_task(settings)
    task.simulator(threads)
    genome = genome_for(settings, task)
    job = _job(settings, task, genome, directory)
    optimiser = optimiser_for(settings, task, resuming=_has_evolved(directory))
    # Twice as many, since a connection that has died may stay open beside its successor.
    most_agents = min(MAX_AGENTS, allow_connections(2 * MAX_AGENTS))
    with ExitStack() as stack:
        gate = Gate(LearnerKeys.load(settings.keys) if settings.keys else None)
        stack.callback(gate.close)
        link = InvitingLink(gate, settings.bind)
        ray = stack.enter_context(joined(settings.ray)) if settings.ray else None
        try:
            store = stack.enter_context(closing(Store(directory, genome)))
            record, settings = resolved.keep()
            task = load_task(settings)  # from the copies, which no edit can reach
            simulator = task.simulator(threads)
            stack.callback(simulator.close)  # it may have processes
            if ray:
                simulator = ClusterSimulator(ray, simulator, record, directory)
            run = new_run(settings, task, simulator, optimiser=optimiser)
            words = partial(beliefs, xpilot=not settings.task)
            learner = Learner(
                run, store, job, record, task.describe, resolved.change, most_agents, words
            )
            stack.enter_context(link.relaying(learner, job.run, directory, bool(settings.keys)))
            if settings.metrics:
                from learner.service.metrics import serve_metrics  # slow to import

                stack.enter_context(serve_metrics(settings.metrics, learner, link))
            log.info("learner_started", address=link.address, dir=str(directory), run=job.run)
            yield RunningLearner(settings, task, learner, gate, link)
        except OSError as error:
            raise write_error(directory, error) from None


def new_directory() -> Path:
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]


def _has_evolved(directory: Path) -> bool:
    if (history := History.read(directory)) is None:
        return False
    with closing(history):
        return history.generations_done > 0


def _job(settings: Settings, task: Task, genome: Genome, directory: Path) -> Job:
    bits, trials = genome.bits, settings.round_size or settings.population
    if max(trials, settings.population, settings.closing_trials) * bits > 8 * MAX_POPULATION_BYTES:
        raise InputError(f"a population may take {MAX_POPULATION_BYTES} bytes; use a smaller one")
    run = uuid.uuid4().hex[:12]
    if history := History.read(directory):
        with closing(history):
            run = history.job.run
        if history.job.bits != bits:
            raise InputError(f"{task.name} has other genes than the run in {directory} evolved")
    return Job(
        run=run,
        pilot=task.name,
        fingerprint=fingerprint(task.source) if task.source else "",
        encoding=genome.encoding,
        bits=bits,
        rules=task.rules,
        lowest_fitness=task.fitness_range[0],
        highest_fitness=task.fitness_range[1],
        play_seconds=settings.play_seconds,
    )
