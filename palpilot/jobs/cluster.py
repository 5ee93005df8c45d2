"""Work on a Ray cluster, which palpilot joins and never starts.

The learner's simulated trials can be spread over one. A trial is a pure function of its genes,
seed and model, so the cluster changes no result, and Ray may play a share again if its node is
lost. The run's own copies of the user's files go along.
"""

import json
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from learner.simulator import Measures, Model, Seeds, Simulator, Wrapper, join_trials
from palpilot.logs import configure_logs, write_console
from palpilot.settings import Tree, validated
from palpilot.settings.files import kept_digest, map_files, named_files
from palpilot.tasks.base import load_task
from protocol.bundles import Bundle
from protocol.genes import Values
from protocol.inputs import Seen
from protocol.plumbing.errors import InputError, RunError

KNOCK_SECONDS = 10
LEAST_SHARE = 8  # trials, below which sending a share costs more than playing it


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
        raise RunError(
            f"cannot use the Ray cluster at {address}: {str(error).splitlines()[0]}"
        ) from None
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
    settings: str  # as JSON, naming the kept files
    directory: Path  # the run's
    files: dict[str, Bundle] = field(compare=False)  # by their paths in the settings


class ClusterSimulator(Wrapper):
    """`local` is the same game on this machine. It answers all but the trials."""

    def __init__(self, ray: Any, local: Simulator, record: Tree, directory: Path) -> None:
        """`record` holds the settings as the run in `directory` keeps them."""
        super().__init__(local)
        self._files = {
            path: replace(Bundle.of(directory / path), folder=Path(path).parent.name)
            for path in filter(kept_digest, named_files(record))
        }
        experiment = _Experiment(json.dumps(record), directory.resolve(), self._files)
        self._experiment = ray.put(experiment)
        self._send = ray.remote(num_cpus=1, max_retries=10)(_play_share).remote
        self._ray, self._directory = ray, directory
        self._rival: Values | None = None

    def against(self, values: Values) -> Simulator:
        other = copy(self)
        other._rival = values
        return other

    def score(self, values: Values, seeds: Seeds, model: Model, detailed: bool = False) -> Measures:
        cores = int(self._ray.cluster_resources().get("CPU", 1))
        count = max(1, min(cores, len(seeds) // LEAST_SHARE))
        shares = zip(np.array_split(values, count), np.array_split(seeds, count), strict=True)
        send = partial(self._send, self._experiment, self._rival)
        answers = self._ray.get([send(*share, model, detailed) for share in shares])
        for _, reads in answers:
            for path, seen in reads.items():
                self._files[path].add_reads(self._directory, seen)
        return join_trials([measures for measures, _ in answers])


def _play_share(
    experiment: _Experiment,
    rival: Values | None,
    values: Values,
    seeds: Seeds,
    model: Model,
    detailed: bool,
) -> tuple[Measures, dict[str, Seen]]:
    simulator = _simulator_of(experiment)
    if rival is not None:
        simulator = simulator.against(rival)
    measures, files = simulator.score(values, seeds, model, detailed), experiment.files
    return measures, {path: file.reads(experiment.directory) for path, file in files.items()}


@lru_cache(1)
def _simulator_of(experiment: _Experiment) -> Simulator:
    configure_logs("worker", write_console)
    copies = {path: file.locate(experiment.directory) for path, file in experiment.files.items()}
    settings = map_files(json.loads(experiment.settings), lambda path: str(copies.get(path, path)))
    return load_task(validated(settings)).simulator(1)
