"""Where jobs are played: on this machine's cores, or on a Ray cluster."""

from collections.abc import Generator, Sequence
from functools import partial

from palpilot.launch.cluster.joining import joined
from palpilot.launch.pool import in_processes
from palpilot.studies.jobs import StudyJob, play_job
from palpilot.studies.records import RunRecord

Finished = Generator[dict[str, RunRecord], None, None]


def on_this_machine(jobs: Sequence[StudyJob], cores: int) -> Finished:
    processes = min(cores, len(jobs))
    return in_processes(partial(play_job, threads=cores // processes), jobs, processes)


def on_ray(jobs: Sequence[StudyJob], address: str) -> Finished:
    """Ray plays a job again if its node is lost."""
    with joined(address) as ray:
        remote = ray.remote(num_cpus=1, max_retries=10)(play_job)
        waiting = [remote.remote(job, 1) for job in jobs]
        while waiting:
            (finished,), waiting = ray.wait(waiting)
            yield ray.get(finished)
