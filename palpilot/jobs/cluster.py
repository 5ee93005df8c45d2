"""Simulated trials in other processes: this machine's, or those of a Ray cluster.

A trial is a pure function of its genes, seed and model, so neither changes any result. Games with
bots need this machine's, since Python takes part in each frame and threads could only take turns.
A cluster is joined and never started. The run's own copies of the user's files go along, and Ray
may play a share again if its node is lost.
"""

import json
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID, uuid4

import numpy as np
import structlog

from learner.simulator import Measures, Model, Seeds, Simulator, Wrapper, join_trials
from palpilot.jobs.pool import ask, ending_of, log_to_parent
from palpilot.logs import configure_logs, write_console
from palpilot.settings import Settings, Tree, validated
from palpilot.settings.files import kept_digest, map_files, named_files, names_a_bot
from palpilot.tasks.base import Task, load_task
from protocol.bundles import Bundle
from protocol.genes import Values
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import Child, parent

KNOCK_SECONDS = 10
SHARES_A_PROCESS = 32  # so that none waits long for the last
LEAST_SHARE = 8  # trials, below which sending a share costs more than playing it

_idle_workers: list[Child] = []
os.register_at_fork(after_in_child=_idle_workers.clear)


@contextmanager
def joined(address: str) -> Iterator[Any]:
    """The module `ray`, connected. Its errors leave the block as ours."""
    _knock(address)
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray: pip install 'palpilot[ray]'") from None

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise RunError(f"cannot use the Ray cluster at {address}: {cause}") from None
    try:
        yield ray
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise RunError(f"Ray gave up: {str(error).splitlines()[0]}") from None
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would try a wrong address for many minutes, or start a cluster for "local"."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), KNOCK_SECONDS).close()
    except ValueError:
        raise InputError(f"--ray takes HOST:PORT or auto, not {address!r}") from None
    except OSError as error:
        raise RunError(f"nothing answers at {address}: {error}") from None


@dataclass(frozen=True)
class _Experiment:
    settings: str  # as JSON
    directory: Path  # that its paths start from: a run's, for its kept files
    files: dict[str, Bundle] = field(compare=False)  # to be sent, by their paths in the settings
    serial: UUID = field(default_factory=uuid4)  # a worker keeps no simulator from an earlier one


def on_cores(settings: Settings, task: Task, cores: int) -> Simulator:
    """The task's, in processes if a bot flies in it."""
    local = task.simulator(cores)
    if cores == 1 or settings.task or not names_a_bot({"pilot": settings.pilot} | settings.sim):
        return local
    return _PoolSimulator(local, _Experiment(json.dumps(settings.given()), Path.cwd(), {}), cores)


class _PoolSimulator(Wrapper):
    """`local` is the same game in this process. It answers all but the trials."""

    def __init__(self, local: Simulator, experiment: _Experiment, processes: int = 0) -> None:
        super().__init__(local)
        self._experiment, self._processes = experiment, processes
        self._rival: Values | None = None

    def against(self, values: Values) -> Simulator:
        other = copy(self)
        other._rival = values
        return other

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        play = partial(_play_share, self._experiment, self._rival, dict(model))
        shares = _shares(values, seeds, min(len(seeds), SHARES_A_PROCESS * self._processes))
        with ThreadPoolExecutor(self._processes) as threads:
            answers = threads.map(partial(_ask_a_worker, play), shares)
            return join_trials([measures for measures, _ in answers])


def _shares(values: Values, seeds: Seeds, count: int) -> Iterator[tuple[Values, Seeds]]:
    return zip(*(np.array_split(rows, max(1, count)) for rows in (values, seeds)), strict=True)


def _ask_a_worker(work: Callable[..., Any], job: object) -> Any:
    """Workers wait for the next generation for as long as this process lives."""
    try:
        worker = _idle_workers.pop()
    except IndexError:
        worker = Child(f"{__name__}:{_work.__name__}")
    result = ask(worker, work, job)
    _idle_workers.append(worker)
    return result


def _work() -> None:
    log_to_parent()
    with suppress(EOFError, ConnectionError):
        while job := parent().recv():
            parent().send(("ending", ending_of(*job)))
    signal.pause()  # its lifeline ends it, and would otherwise cut its tidying short


class ClusterSimulator(_PoolSimulator):
    def __init__(self, ray: Any, local: Simulator, record: Tree, directory: Path) -> None:
        """`record` holds the settings as the run in `directory` keeps them."""
        self._files = {
            path: replace(Bundle.of(directory / path), folder=Path(path).parent.name)
            for path in filter(kept_digest, named_files(record))
        }
        experiment = _Experiment(json.dumps(record), directory.resolve(), self._files)
        super().__init__(local, ray.put(experiment))
        self._send = ray.remote(num_cpus=1, max_retries=10)(_play_share).remote
        self._ray, self._directory = ray, directory

    def score(self, values: Values, seeds: Seeds, model: Model) -> Measures:
        cores = int(self._ray.cluster_resources().get("CPU", 1))
        shares = _shares(values, seeds, min(cores, len(seeds) // LEAST_SHARE))
        send = partial(self._send, self._experiment, self._rival, model)
        answers = self._ray.get([*map(send, shares)])
        for _, reads in answers:
            for path, seen in reads.items():
                self._files[path].add_reads(self._directory, seen)
        return join_trials([measures for measures, _ in answers])


def _play_share(
    experiment: _Experiment, rival: Values | None, model: Model, share: tuple[Values, Seeds]
) -> tuple[Measures, dict[str, Seen]]:
    simulator = _simulator_of(experiment)
    if rival is not None:
        simulator = simulator.against(rival)
    measures, files = simulator.score(*share, model), experiment.files
    return measures, {path: file.reads(experiment.directory) for path, file in files.items()}


@lru_cache(1)
def _simulator_of(experiment: _Experiment) -> Simulator:
    if not structlog.is_configured():
        configure_logs("worker", write_console)
    copies = {path: file.locate(experiment.directory) for path, file in experiment.files.items()}
    top = experiment.directory
    settings = map_files(json.loads(experiment.settings), lambda at: str(top / copies.get(at, at)))
    return load_task(validated(settings)).simulator(1)
