"""The learner's thin shell: sockets, the clock, and a thread for slow work."""

import time
from collections.abc import Callable
from multiprocessing.pool import AsyncResult, ThreadPool

from learner.service.learner import Learner
from protocol.transport.links import LearnerLink

POLL_SECONDS = 0.05
SPELL_SECONDS = 0.03  # of evolving, so that short generations share one hand-over between threads
STOP_SECONDS = 0.5


def serve(learner: Learner, link: LearnerLink, should_stop: Callable[[], bool]) -> None:
    """Until the run is done or `should_stop`. Agents are answered however long the work takes."""
    working: AsyncResult[Callable[[], None]] | None = None
    finished = True
    with ThreadPool(1) as worker:
        while not learner.done and not should_stop():
            for agent, message in link.receive(0 if working or finished else POLL_SECONDS):
                learner.fleet.receive(agent, message, time.monotonic())
            if working is None and (work := learner.next_work(time.monotonic(), SPELL_SECONDS)):
                working = worker.apply_async(work)
            for agent, reply in learner.tick(time.monotonic()):
                link.send(agent, reply)
            finished = working is not None and _finish(working, POLL_SECONDS)
            if finished:
                working = None
        if working:
            _finish(working, STOP_SECONDS)  # if not, it is done again after a resume
    learner.save(time.monotonic(), stopping=True)


def _finish(working: AsyncResult[Callable[[], None]], seconds: float) -> bool:
    working.wait(seconds)
    if done := working.ready():
        working.get()()
    return done
