"""Where jobs are played: on this machine's cores, or on a Ray cluster."""

import logging
import signal
import socket
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor
from urllib.parse import urlsplit

from joblib import Parallel, delayed

from palpilot.launch.logs import configure_logs, write_console
from palpilot.studies.jobs import StudyJob, play_job
from palpilot.studies.records import RunRecord
from protocol.common.errors import InputError, RunError

Finished = Generator[dict[str, RunRecord], None, None]
KNOCK_SECONDS = 10
IDLE_SECONDS = 5  # after which the workers of a killed study give up


def on_this_machine(jobs: Sequence[StudyJob], cores: int) -> Finished:
    processes = min(cores, len(jobs))
    parallel = Parallel(
        processes,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        idle_worker_timeout=IDLE_SECONDS,
    )
    try:
        yield from parallel(delayed(play_job)(job, cores // processes) for job in jobs)
    except BrokenExecutor:
        raise RunError("a worker process died; the same command resumes the study") from None


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    configure_logs("study", write_console)


def on_ray(jobs: Sequence[StudyJob], address: str) -> Finished:
    """Ray plays a job again if its node is lost."""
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
        remote = ray.remote(num_cpus=1, max_retries=10)(play_job)
        waiting = [remote.remote(job, 1) for job in jobs]
        while waiting:
            (finished,), waiting = ray.wait(waiting)
            yield ray.get(finished)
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
