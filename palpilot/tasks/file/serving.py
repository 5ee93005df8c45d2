"""A worker's own side: it loads the task file once, calls its functions, and checks their answers.

The file stays loaded so that it can keep its hardware open between trials. Replies are msgpack and
never pickles, since they come from a process that runs the user's code.

A live trial may ask a person with `input()`, at the terminal of the command that started it. The
parent is told while a question is open, so that the trial's clock stops and the log keeps off it.
"""

import builtins
import fcntl
import io
import math
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, nullcontext, suppress
from enum import IntEnum
from numbers import Real
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import msgpack
import numpy as np
from numpy.typing import NDArray

from palpilot.tasks.file.declarations import Overrides, TaskFile
from protocol.bundles import blame
from protocol.genes import GeneTable, Values, flat_names
from protocol.inputs import Seen
from protocol.messages import MAX_FITNESS, MAX_MEASURES
from protocol.plumbing.errors import InputError
from protocol.plumbing.processes import ending_abruptly_with_parent, parent

SETTLE_SECONDS = 0.1  # for log lines that are on their way to the terminal
MAX_NAME = 64
PROGRESS_SECONDS = 0.25
_FILE_CLOCK_LAG = 0.01  # seconds by which a file's times may be early
_STDIN = 0


class Request(NamedTuple):
    function: str
    values: Values  # (trials, genes)
    seeds: NDArray[np.int64]
    overrides: Overrides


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


class _NoTerminal(BaseException):
    """Not an `Exception`, so that a loop which asks until it gets a number does not swallow it."""


class _RefusalError(InputError):
    """A failure that has a reply of its own."""

    def __init__(self, reply: Reply, reason: str) -> None:
        super().__init__(reason)
        self.reply = reply


class _Stopping(BaseException):
    """Raised in the user's code when its worker must end, so that its `finally` blocks run."""


def serve(source: Path, live: bool) -> None:
    signal.signal(signal.SIGTERM, _stop)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if live:
        sys.stdin = answers = _Answers()
        builtins.input = answers.ask
    # A simulation has no hardware to stop, and may be stuck where Python handles no signal.
    while_working = nullcontext if live else ending_abruptly_with_parent
    with suppress(EOFError, ConnectionError, _Stopping):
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
    raise _Stopping


def _answer(file: TaskFile, request: Request) -> tuple[Reply, object]:
    seeds = (request.seeds % 2**32).tolist()  # which every library takes for a seed
    columns: dict[str, list[float]] = defaultdict(lambda: [np.nan] * len(seeds))
    told_at = time.monotonic()
    file.inputs.outputs_since = time.time() - _FILE_CLOCK_LAG  # of a program that it starts, say
    try:
        conditions = file.conditions.values_in(request.overrides)
        trials = run_trials(file, request.function, request.values, seeds, conditions)
        for row, measures in enumerate(trials):
            for name, value in measures.items():
                columns[name][row] = value
            if time.monotonic() - told_at > PROGRESS_SECONDS:
                _reply(Reply.PROGRESS)
                told_at = time.monotonic()
    except _RefusalError as refusal:
        return refusal.reply, str(refusal)
    except InputError as error:
        return Reply.FAILED, str(error)
    return Reply.DONE, {name: np.array(column).tobytes() for name, column in columns.items()}


def _reply(kind: Reply, content: object = None) -> None:
    parent().send_bytes(msgpack.packb((kind.value, content), unicode_errors="backslashreplace"))


def run_trials(
    file: TaskFile, function: str, values: Values, seeds: list[int], conditions: Mapping[str, Any]
) -> Iterator[dict[str, float]]:
    """The measures of each trial. Whatever goes wrong is an error that names the user's line.

    Every way for genes to go live leads through here, and so past the veto.
    """
    guarded = function != "simulate" and "veto" in file.functions
    for row, seed in zip(_arguments(file.genes, values), seeds, strict=True):
        if guarded:
            _ask_veto(file, row, conditions)
        answer = _call(file, function, SimpleNamespace(**row), SimpleNamespace(**conditions), seed)
        try:
            yield {} if function == "play" else _measures(answer, file.fitness_range)
        except ValueError as flaw:
            raise InputError(f"{_place(file, function)}: {function} {flaw}") from None


def _arguments(genes: GeneTable, values: Values) -> Iterator[dict[str, Any]]:
    """Each row's genes by name: Python numbers, and an array for a row of genes."""
    values = genes.within_range(values)
    columns = []
    for _, gene, places in genes.rows():
        block = values[:, places].astype(int if gene.whole else float)
        columns.append(block if gene.count else block[:, 0].tolist())
    names = list(genes)
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _call(file: TaskFile, function: str, *arguments: object) -> Any:
    try:
        return file.functions[function](*arguments)
    except _Stopping:
        raise
    except _NoTerminal as error:
        raise _RefusalError(Reply.FATAL, f"{_place(file, function)}: {function} {error}") from None
    except BaseException as error:  # `sys.exit()` too
        raise blame(file.path, error) from None


def _ask_veto(file: TaskFile, genes: Mapping[str, Any], conditions: Mapping[str, Any]) -> None:
    copies = {
        name: gene.copy() if isinstance(gene, np.ndarray) else gene for name, gene in genes.items()
    }
    answer = _call(file, "veto", SimpleNamespace(**copies), SimpleNamespace(**conditions))
    if not isinstance(answer, str | bool | np.bool_ | None):
        raise InputError(
            f"{_place(file, 'veto')}: veto must return a reason, True, False or None, "
            f"not {type(answer).__name__}"
        )
    if answer:
        reason = str(answer) if isinstance(answer, str) else "veto returned True"
        raise _RefusalError(Reply.VETOED, reason)


def _place(file: TaskFile, function: str) -> str:
    code = getattr(file.functions[function], "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else str(file.path)


def _measures(answer: Any, fitness_range: tuple[float, float]) -> dict[str, float]:
    """Raises ValueError with the rest of a sentence about the function."""
    if isinstance(answer, float) or not isinstance(answer, Mapping):
        fitness = answer if type(answer) is float else _number("fitness", answer)
        _check_fitness(fitness, *fitness_range)
        return {"fitness": fitness}
    if "fitness" not in answer:
        raise ValueError("must return a number, or a dict of numbers with the key 'fitness'")
    measures: dict[str, float] = {}
    for name, value in _flattened(answer):
        if len(measures) == MAX_MEASURES:
            raise ValueError(f"may return {MAX_MEASURES:,} numbers in all, and {name} is one more")
        if not (isinstance(name, str) and len(name) <= MAX_NAME and name.isprintable()):
            raise ValueError(
                f"must name each measure by a string of at most {MAX_NAME} printable characters, "
                f"not the {type(name).__name__} {name!r:.70}"
            )
        if name in measures:
            raise ValueError(f"returned two measures called {name!r}")
        measures[name] = value if type(value) is float else _number(name, value)
    _check_fitness(measures["fitness"], *fitness_range)
    # A measure that could not be taken is left out.
    return {name: number for name, number in measures.items() if abs(number) <= MAX_FITNESS}


def _flattened(answer: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    """Each number of a trajectory is a measure of its own, so no other code meets a row."""
    for name, value in answer.items():
        if isinstance(value, np.ndarray) and value.ndim == 1 and name != "fitness":
            value = value[: MAX_MEASURES + 1].tolist()
        if isinstance(value, list | tuple) and isinstance(name, str) and name != "fitness":
            yield from zip(flat_names(name, min(len(value), MAX_MEASURES + 1)), value, strict=False)
        else:
            yield name, value


def _number(name: str, value: Any) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, float | Real | np.bool_):
        shape = f" of shape {value.shape}" if isinstance(value, np.ndarray) else ""
        raise ValueError(f"must return a number for {name!r}, not {type(value).__name__}{shape}")
    try:
        return float(value)
    except OverflowError:
        return math.inf


def _check_fitness(fitness: float, lowest: float, highest: float) -> None:
    if not lowest <= fitness <= highest:
        outside = f", outside FITNESS = ({lowest}, {highest})" if math.isfinite(fitness) else ""
        raise ValueError(f"returned a fitness of {fitness}{outside}")


class _Answers(io.TextIOBase):
    """Takes the place of `sys.stdin`."""

    def isatty(self) -> bool:
        return os.isatty(_STDIN)

    def fileno(self) -> int:
        return _STDIN

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        return self.ask() + "\n"

    def ask(self, prompt: object = "") -> str:
        _reply(Reply.ASKING, True)
        with ExitStack() as stack:
            stack.callback(_reply, Reply.ASKING, False)
            if self.isatty():  # several arenas may share it, and ask one at a time
                with suppress(OSError):  # it was opened for reading only
                    fcntl.lockf(_STDIN, fcntl.LOCK_EX)
                    stack.callback(fcntl.lockf, _STDIN, fcntl.LOCK_UN)
                time.sleep(SETTLE_SECONDS)
            print(prompt, end="", flush=True)
            return _read_line()


def _read_line() -> str:
    """A byte at a time, so that answers which are piped in are left for the next worker."""
    line = b""
    with suppress(OSError):  # the terminal was closed
        while not line.endswith(b"\n") and (byte := os.read(_STDIN, 1)):
            line += byte
    if not line:
        print(flush=True)
        raise _NoTerminal(
            "asks for input, but there is no terminal to answer from, or the input has ended. "
            "Start the command in a terminal; a run goes on from where it stopped"
        )
    return line.decode("utf-8-sig", "replace").rstrip("\r\n")
