"""A worker's own side: it loads the task file once, and then answers requests.

The file stays loaded so that it can keep its hardware open between trials. Replies are msgpack and
never pickles, since they come from a process that runs the user's code.
"""

import signal
import sys
import time
from collections import defaultdict
from contextlib import nullcontext, suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, NoReturn

import msgpack
import numpy as np
from numpy.typing import NDArray

from palpilot.tasks.file.calls import FatalError, Stopping, VetoError, run_trials
from palpilot.tasks.file.conditions import Situation
from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.questions import take_questions
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.common.inputs import Seen
from protocol.common.processes import ending_abruptly_with_parent, parent

PROGRESS_SECONDS = 0.25
_FILE_CLOCK_LAG = 0.01  # seconds by which a file's times may be early


class Request(NamedTuple):
    function: str
    values: Values  # (trials, genes)
    seeds: NDArray[np.int64]
    situation: Situation


class Reply(IntEnum):
    """Each comes with the content noted here."""

    READY = 0  # the file is loaded
    PROGRESS = 1  # a trial of the batch has ended
    ASKING = 2  # whether a question to a person is open
    DONE = 3  # each measure's column, as bytes
    FAILED = 4  # the cause
    VETOED = 5  # the reason
    FATAL = 6  # why no trial can work, whatever its genes
    INPUTS = 7  # those that the file's code has come to read or write


def serve(source: Path, live: bool) -> None:
    signal.signal(signal.SIGTERM, _stop)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if live:
        take_questions(lambda asking: _reply(Reply.ASKING, asking))
    # A simulation has no hardware to stop, and may be stuck where Python handles no signal.
    while_working = nullcontext if live else ending_abruptly_with_parent
    with suppress(EOFError, ConnectionError, Stopping):
        try:
            file = TaskFile(source)
        except InputError as error:
            _reply(Reply.FATAL, str(error))
            return
        file.inputs.own_this_process()
        file.inputs.sensing = live
        _reply(Reply.READY)
        told: Seen = {}
        while request := parent().recv():
            with while_working():
                answer = _answer(file, request)
            if told != file.inputs.seen:
                _reply(Reply.INPUTS, dict(file.inputs.seen.items() - told.items()))
                told = dict(file.inputs.seen)
            _reply(*answer)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # let the file's `atexit` handlers finish


def _stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut a `finally` short
    raise Stopping


def _answer(file: TaskFile, request: Request) -> tuple[Reply, object]:
    seeds = (request.seeds % 2**32).tolist()  # which every library takes for a seed
    columns: dict[str, list[float]] = defaultdict(lambda: [np.nan] * len(seeds))
    told_at = time.monotonic()
    file.inputs.outputs_since = time.time() - _FILE_CLOCK_LAG  # of a program that it starts, say
    try:
        conditions = file.conditions.values_in(request.situation)
        trials = run_trials(file, request.function, request.values, seeds, conditions)
        for row, measures in enumerate(trials):
            for name, value in measures.items():
                columns[name][row] = value
            if time.monotonic() - told_at > PROGRESS_SECONDS:
                _reply(Reply.PROGRESS)
                told_at = time.monotonic()
    except VetoError as error:
        return Reply.VETOED, str(error)
    except FatalError as error:
        return Reply.FATAL, str(error)
    except InputError as error:
        return Reply.FAILED, str(error)
    return Reply.DONE, {name: np.array(column).tobytes() for name, column in columns.items()}


def _reply(kind: Reply, content: object = None) -> None:
    parent().send_bytes(msgpack.packb((kind.value, content), unicode_errors="backslashreplace"))
