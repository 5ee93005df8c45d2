"""Where jobs are played: on this machine's cores, or on a Ray cluster."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial

from palpilot.launch.cluster.joining import joined
from palpilot.launch.pool import in_processes
from palpilot.settings.files import add_journals, journals_in
from palpilot.studies.jobs import StudyJob, play_job
from palpilot.studies.records import RunRecord
from protocol.common.inputs import Seen

Finished = Generator[dict[str, RunRecord], None, None]


def on_this_machine(jobs: Sequence[StudyJob], cores: int) -> Finished:
    processes = min(cores, len(jobs))
    return in_processes(partial(play_job, threads=cores // processes), jobs, processes)


def on_ray(jobs: Sequence[StudyJob], address: str) -> Finished:
    """Ray plays a job again if its node is lost."""
    with joined(address) as ray:
        remote = ray.remote(num_cpus=1, max_retries=10)(_play_on_a_node)
        waiting = [remote.remote(job) for job in jobs]
        while waiting:
            (finished,), waiting = ray.wait(waiting)
            records, journals = ray.get(finished)
            add_journals(jobs[0].directory, journals)
            yield records


def _play_on_a_node(job: StudyJob) -> tuple[dict[str, RunRecord], dict[str, Seen]]:
    """A node that does not see the study's directory keeps its own journals."""
    directory = job.files.copies_near(job.directory)
    return play_job(replace(job, directory=directory), 1), journals_in(directory)
