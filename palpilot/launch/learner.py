"""Starting a learner: a new run, or the one in its directory."""

import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import structlog

from learner.service.learner import Learner
from learner.service.loop import serve
from learner.service.metrics import serve_metrics
from learner.service.relay import InvitingLink
from learner.store.reader import History
from learner.store.writer import Store
from palpilot.launch.cores import usable_cores
from palpilot.settings import RunSettings, Settings, flatten, validated
from palpilot.tasks.base import Task
from palpilot.tasks.loading import load_task, new_run
from protocol.common.errors import InputError, RunError
from protocol.common.sources import fingerprint
from protocol.messages import MAX_POPULATION_BYTES, Job
from protocol.transport.keys import LearnerKeys
from protocol.transport.links import LearnerLink
from protocol.transport.sockets import Gate

MAY_CHANGE = {"generations", "play_seconds"}  # when a run resumes
RUNS = Path("runs")
FILES = ("pilot", "task")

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
def open_learner(settings: Settings, directory: Path) -> Iterator[RunningLearner]:
    """`settings` come from `settle`. The directory is touched only when all else is in order."""
    task = load_task(settings)
    run = new_run(settings, task, task.simulator(settings.threads or usable_cores()))
    job = _job(settings, task, directory)
    with ExitStack() as stack:
        gate = Gate(LearnerKeys.load(settings.keys) if settings.keys else None)
        stack.callback(gate.close)
        link = InvitingLink(gate, settings.bind)
        try:
            store = stack.enter_context(closing(Store(directory)))
            learner = Learner(run, store, job, _kept(settings, task), task.describe)
            if task.source and not (directory / task.name).exists():
                shutil.copy(task.source, directory / task.name)  # champions need it
            stack.enter_context(link.relaying(learner, job.run, directory, bool(settings.keys)))
            if settings.metrics:
                stack.enter_context(serve_metrics(settings.metrics, learner, link))
            log.info("learner_started", address=link.address, dir=str(directory), run=job.run)
            yield RunningLearner(settings, task, learner, gate, link)
        except (sqlite3.Error, OSError) as error:
            raise RunError(
                f"cannot write the run in {directory}: {error}. "
                "All that was acknowledged is kept; start again to resume"
            ) from None


def new_directory() -> Path:
    return RUNS / f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]


def resolve_settings(given: Settings, directory: Path) -> Settings:
    """The settings to run with: a stored run's own, if nothing that was given contradicts them."""
    history = History.read(directory)
    if history is None:
        return given.with_presets()
    with closing(history):
        stored, reached = stored_settings(history, directory), history.generations_done
        closing_at = history.unfinished_closing()
    asked = given.model_dump(exclude_unset=True)
    kept = flatten(stored)
    for key, value in flatten(asked).items():
        fixed = key.partition(".")[0] in RunSettings.model_fields.keys() - MAY_CHANGE
        if fixed and not _same(key, value, kept.get(key)):
            was = kept.get(key, "not set")
            raise InputError(f"{directory} holds a different run: its {key} is {was}, not {value}")
    settings = validated(stored | asked | {"sim": stored["sim"]})
    if 0 < settings.generations < reached:
        raise InputError(f"{directory} holds a run that is at generation {reached} already")
    if closing_at and settings.generations != closing_at:
        raise InputError(f"the run in {directory} is closing; let it finish, then extend it")
    return settings


def stored_settings(history: History, directory: Path) -> dict[str, object]:
    """A run's settings, pointing at the copy of the user's file that its directory keeps."""
    settings = history.settings
    for key in FILES:
        if history.job.fingerprint and settings[key] == history.job.pilot:
            settings[key] = str(directory / Path(history.job.pilot).name)
    return settings


def _same(key: str, given: object, stored: object) -> bool:
    if key in FILES and str(given).endswith(".py") and str(stored).endswith(".py"):
        if fingerprint(Path(str(given))) != fingerprint(Path(str(stored))):
            raise InputError(f"{given} differs from {stored}, which that run evolved with")
        return True
    return str(given).lower() == str(stored).lower() if key in FILES else given == stored


def _kept(settings: Settings, task: Task) -> dict[str, object]:
    kept = settings.model_dump(mode="json", include=set(RunSettings.model_fields))
    return kept | {"task" if settings.task else "pilot": task.name}


def _job(settings: Settings, task: Task, directory: Path) -> Job:
    bits = int(task.genes.widths.sum())
    if max(settings.population, settings.closing_trials) * bits > 8 * MAX_POPULATION_BYTES:
        raise InputError(f"a population may take {MAX_POPULATION_BYTES} bytes; use a smaller one")
    run = uuid.uuid4().hex[:12]
    if history := History.read(directory):
        with closing(history):
            run = history.job.run
    return Job(
        run=run,
        pilot=task.name,
        fingerprint=fingerprint(task.source) if task.source else "",
        bits=bits,
        rules=task.rules,
        lowest_fitness=task.fitness_range[0],
        highest_fitness=task.fitness_range[1],
        play_seconds=settings.play_seconds,
    )
