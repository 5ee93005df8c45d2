"""Independent jobs, spread over this machine's cores, and the exchange with a child of our own."""

import signal
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from typing import Any, TypeVar

import psutil
import structlog
from joblib import Parallel, delayed

from palpilot.logs import Event, configure_logs
from palpilot.process import skip_collecting_at_exit
from protocol.plumbing.errors import InputError, RunError
from protocol.plumbing.processes import Child, parent

IDLE_SECONDS = 5  # after which the workers of a killed command give up

_DIED = "a worker process died; the same command resumes the work"
_logged: list[Event] = []  # in a worker, during its present job

_Work = TypeVar("_Work")
_Done = TypeVar("_Done")


def in_processes(
    work: Callable[[_Work], _Done], jobs: Sequence[_Work], processes: int
) -> Generator[_Done, None, None]:
    """The results, in the order in which they finish. With one process, it is this one."""
    # On a busy machine a worker may time out between two jobs. It is replaced, and nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
    parallel = Parallel(
        max(min(processes, len(jobs)), 1),
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        idle_worker_timeout=IDLE_SECONDS,
    )
    try:
        with closing(parallel(delayed(_with_log)(work, job) for job in jobs)) as finished:
            for done, events in finished:
                for event in events:
                    _log_again(event)
                yield done
    except BrokenExecutor:
        raise RunError(_DIED) from None


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    skip_collecting_at_exit()
    configure_logs("worker", _logged.append)


def _with_log(work: Callable[[_Work], _Done], job: _Work) -> tuple[_Done, list[Event]]:
    """A worker's log goes back with its result, and so to wherever the parent's log goes."""
    _logged.clear()
    return work(job), _logged[:]


def _log_again(event: Event) -> None:
    fields = {key: event[key] for key in event if key not in ("role", "level", "timestamp")}
    getattr(structlog.get_logger(), event["level"])(**fields)


def ask(worker: Child, work: Callable[..., Any], job: object) -> Any:
    """The result of `work(job)` in a child. Only a guard's keeper reports failures."""
    failures, saved = list[object](), None
    with suppress(EOFError, ConnectionError):
        worker.connection.send((work, job))
        while True:
            match worker.connection.recv():
                case "log", event:
                    _log_again(event)
                case "checkpoint", saved:
                    failures.clear()
                case "failure", user, cause:
                    failures.append((user, cause))
                    worker.connection.send((work, job, failures, saved))
                case "call", function, arguments:
                    worker.connection.send(ending_of(function, *arguments))
                case "ending", ending:
                    return _result_of(*ending)
    raise RunError(_DIED)


def log_to_parent() -> None:
    configure_logs("worker", lambda event: parent().send(("log", event)))


def in_parent(function: Callable[..., Any], *arguments: object) -> Any:
    """From a job, call it in the process that asked for the job."""
    parent().send(("call", function, arguments))
    return _result_of(*parent().recv())


def ending_of(work: Callable[..., Any], *arguments: object) -> tuple[Any, Exception | None]:
    try:
        return work(*arguments), None
    except (InputError, RunError, OSError) as error:
        return None, error


def _result_of(result: Any, error: Exception | None) -> Any:
    if error:
        raise error
    return result


def cpu_seconds() -> float:
    """The CPU time so far of this process and of all that it started, running or ended."""
    this = psutil.Process()
    ended = this.cpu_times()
    total = time.process_time() + ended.children_user + ended.children_system
    for child in this.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = child.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
