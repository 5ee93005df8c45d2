"""Where jobs are played: on this machine's cores, or on a Ray cluster."""

import logging
import socket
from collections.abc import Generator, Sequence
from functools import partial
from urllib.parse import urlsplit

from palpilot.launch.pool import in_processes
from palpilot.studies.jobs import StudyJob, play_job
from palpilot.studies.records import RunRecord
from protocol.common.errors import InputError, RunError

Finished = Generator[dict[str, RunRecord], None, None]
KNOCK_SECONDS = 10


def on_this_machine(jobs: Sequence[StudyJob], cores: int) -> Finished:
    processes = min(cores, len(jobs))
    return in_processes(partial(play_job, threads=cores // processes), jobs, processes)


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
