"""Starting an agent."""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from agent.agent import Agent
from agent.arenas.base import Arenas
from agent.service import StreamingLink, serve
from arena.units import FPS
from palpilot import process
from palpilot.settings import Scope, Settings, validated
from palpilot.settings.files import is_path, keep_files, kept_digest, locate_files, named_files
from palpilot.tasks.base import load_task
from protocol.bundles import fingerprint
from protocol.genomes import genome_of
from protocol.messages import Job
from protocol.plumbing.errors import InputError
from protocol.transport.keys import AgentKeys

DEFAULT_ARENAS = 16

log = structlog.get_logger()


def play(settings: Settings, should_stop: Callable[[], bool]) -> None:
    """Be an agent until told to stop."""
    task = load_task(settings)
    task.check_live()
    count = task.arena_count(DEFAULT_ARENAS)
    own = settings.model_dump(mode="json", include=Scope.AGENT.keys, exclude_unset=True)
    with ExitStack() as stack:
        if not all(map(kept_digest, named_files(own))):  # a later worker must get the same files
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="palpilot-agent-")))
            settings = validated(locate_files(keep_files(own, folder), folder))
        play_as(Agent, count, lambda told: load_task(told).arenas(count), settings, should_stop)


def agent_name(settings: Settings) -> str:
    replica = process.replica_name() if process.IS_SERVICE.is_set() else None
    return settings.name or replica or f"{socket.gethostname()[:48]}-{os.getpid()}"


def play_as(
    new_agent: Callable[..., Agent],
    count: int,
    new_arenas: Callable[[Settings], Arenas],
    settings: Settings,
    should_stop: Callable[[], bool],
) -> None:
    """`new_arenas` is given the settings as the learner's job completes them."""
    source = load_task(settings).source
    name = agent_name(settings)
    times, by_round = settings.times, bool(settings.schedule) and not settings.times
    agent = new_agent(name, count, fingerprint(source) if source else "", times, by_round)
    keys = AgentKeys.load(settings.keys) if settings.keys else None

    def open_arenas(job: Job) -> Arenas:
        told = settings_for(job, settings)
        if genome_of(load_task(told).genes, job.encoding).bits != job.bits:
            raise InputError(f"the learner's {job.pilot} has other genes; match the versions")
        return new_arenas(told)

    with closing(StreamingLink(settings.connect, keys, agent, count)) as link:
        log.info("agent_started", agent=name, arenas=count, learner=settings.connect)
        serve(agent, link, open_arenas, should_stop, settings.health_file)


def settings_for(job: Job, own: Settings) -> Settings:
    """An agent's settings with the learner's rules, and its choice among the built-in pilots."""
    told: dict[str, object] = {}
    if not job.fingerprint:
        if not job.pilot.isalnum():
            raise InputError(f"the learner asks for {job.pilot!r}, which is no built-in pilot")
        told["pilot"] = job.pilot
    if isinstance(frames := job.rules.get("frames"), int):
        told |= {"fitness": _fitness_for(job, own.fitness), "trial_seconds": frames / FPS}
    return validated(own.model_dump(exclude_unset=True) | told)


def _fitness_for(job: Job, own: str) -> str:
    """A job names its fitness file by the file's fingerprint, and never carries its code."""
    kind, _, digest = str(job.rules.get("fitness")).partition(" ")
    if not digest and is_path(own):
        raise InputError(f"the learner scores trials with `{kind}`, not {own}; leave out fitness")
    if not digest:
        return kind
    if not is_path(own):
        raise InputError("the learner scores trials with a file; give a copy as --set fitness=FILE")
    if fingerprint(Path(own)) != digest:
        raise InputError(f"the learner has another fitness file than {own}; copy the learner's")
    return own
