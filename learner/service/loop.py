"""The learner's thin shell: sockets, the clock, and a thread for slow work."""

import time
from collections.abc import Callable
from multiprocessing.pool import AsyncResult, ThreadPool

from learner.service.learner import Learner
from protocol.transport.links import LearnerLink

POLL_SECONDS = 0.05


def serve(learner: Learner, link: LearnerLink, should_stop: Callable[[], bool]) -> None:
    """Until the run is done or `should_stop`. Agents are answered however long the work takes."""
    working: AsyncResult[Callable[[], None]] | None = None
    with ThreadPool(1) as worker:
        while not learner.done and not should_stop():
            idle = working is None and learner.fleet.open is not None
            for agent, message in link.receive(POLL_SECONDS if idle else 0):
                learner.fleet.receive(agent, message, time.monotonic())
            if working is None and (work := learner.next_work(time.monotonic())):
                working = worker.apply_async(work)
            for agent, reply in learner.tick(time.monotonic()):
                link.send(agent, reply)
            if working:
                working.wait(POLL_SECONDS)
                if working.ready():
                    working.get()()
                    working = None
    learner.save(time.monotonic(), stopping=True)
