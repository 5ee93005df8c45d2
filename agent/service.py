"""An agent's thin shell: the socket, the clock, and a thread for opening arenas."""

import time
from collections.abc import Callable
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path

from agent.agent import Agent
from agent.arenas.base import Arenas
from protocol.messages import HEARTBEAT_SECONDS, Goodbye, Job
from protocol.transport.links import AgentLink

POLL_SECONDS = 0.1


def serve(
    agent: Agent,
    link: AgentLink,
    open_arenas: Callable[[Job], Arenas],
    should_stop: Callable[[], bool],
    health_file: Path | None = None,
) -> None:
    """Until `should_stop`. Opening arenas may mean compiling, so heartbeats go on meanwhile.

    The `health_file` is touched each second while the agent is well.
    """
    touched_at = -float("inf")
    opening: tuple[str, AsyncResult[Arenas]] | None = None
    with ThreadPool(1) as opener:
        try:
            while not should_stop():
                if opening is None and agent.job and agent.arenas is None:
                    opening = agent.job.run, opener.apply_async(open_arenas, (agent.job,))
                if opening and opening[1].ready():
                    _equip(agent, opening[0], opening[1].get())
                    opening = None
                for message in agent.tick(time.monotonic()):
                    link.send(message)
                sockets = agent.arenas.sockets if agent.arenas else ()
                for reply in link.receive(_time_to_wait(agent.arenas), sockets):
                    agent.receive(reply, time.monotonic())
                now = time.monotonic()
                if health_file and now - touched_at >= HEARTBEAT_SECONDS and agent.is_well(now):
                    health_file.touch()
                    touched_at = now
        finally:
            link.send(Goodbye())
            if agent.arenas:
                agent.arenas.close()


def _equip(agent: Agent, run: str, arenas: Arenas) -> None:
    if agent.job and agent.job.run == run:
        agent.equip(arenas)
    else:
        arenas.close()


def _time_to_wait(arenas: Arenas | None) -> float:
    if arenas is None:
        return POLL_SECONDS
    now = time.monotonic()
    wait = arenas.poll_again_at(now) - now
    # ZeroMQ counts whole milliseconds, and waking early would spin.
    return min(POLL_SECONDS, wait + 0.001) if wait > 0 else 0
