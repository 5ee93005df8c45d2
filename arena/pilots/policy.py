"""Policies: plain Python functions that fly a ship, from the inputs that `net` has.

`fly` is a policy's compiled half, which only turns a ship's senses into those inputs. `Policy`
then asks the user's function for its action, in the arena and on a real server alike. `as_names`
enters functions of the running program where a pilot's file is expected.

A continuous action is three numbers, as `net` puts out: the turn from -1 (right) to 1 (left),
then thrust and fire, which are on above 0. A discrete action is a row of `DISCRETE_ACTIONS`.
"""

import ctypes
import math
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import product
from os import fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from arena.jit.structs import Single
from arena.pilot import Action, Rng, Row, Senses, Struct, compiled, foresee
from arena.pilots.net.inputs import TURN_RATE, fill_inputs
from arena.pilots.net.layout import INPUT_COUNT
from protocol.bundles import blame
from protocol.plumbing.errors import InputError

# A fifth of a full turn is the smallest that a ship can make, and is needed for aiming.
_TURNS = (0.0, 0.2, -0.2, 0.6, -0.6, 1.0, -1.0)
DISCRETE_ACTIONS = np.array(list(product(_TURNS, (-1.0, 1.0), (-1.0, 1.0))))
CONTINUOUS_SIZE = 3

_DISCRETE = DISCRETE_ACTIONS.tolist()
_WANTED = (
    f"an action is a whole number from 0 to {len(_DISCRETE) - 1}, or the three numbers "
    "(turn, thrust, fire)"
)
ANSWER_SECONDS = 20.0  # a first call may load a model

Observation = NDArray[np.float32]
PolicyFunction = Callable[[Observation], Any]

lent: dict[str, Any] = {}  # functions by key, for the files that `as_names` writes


def decision_from(turn: float, thrust: float, fire: float) -> tuple[float, bool, bool]:
    """The turn in degrees, and whether to thrust and to fire."""
    return TURN_RATE * max(-1.0, min(1.0, turn)), thrust > 0, fire > 0


def decision_of(action: Any) -> tuple[float, bool, bool]:
    """The same, from a user's action of either form."""
    plain = action.tolist() if hasattr(action, "tolist") else action  # NumPy's, or PyTorch's
    if type(plain) is int and 0 <= plain < len(_DISCRETE):
        plain = _DISCRETE[plain]
    try:
        turn, thrust, fire = plain
        if math.isfinite(turn + thrust + fire):
            return decision_from(turn, thrust, fire)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{_WANTED}, not {action!r:.80}")


def continuous_actions(actions: Any, shape: tuple[int, ...], discrete: bool) -> NDArray[np.float64]:
    """An array of that shape of actions, in the continuous form."""
    given = np.asarray(actions)
    shape = shape if discrete else (*shape, CONTINUOUS_SIZE)
    if given.shape != shape:
        raise ValueError(f"the actions must have the shape {shape}, not {given.shape}")
    if not discrete:
        return np.ascontiguousarray(given, np.float64)
    if given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= len(_DISCRETE):
        raise ValueError(f"a discrete action is a whole number from 0 to {len(_DISCRETE) - 1}")
    rows: NDArray[np.float64] = DISCRETE_ACTIONS.take(given, axis=0)
    return rows


class _Overdue(BaseException):
    pass


class _Watchdog:
    """Lets one policy think at a time, and interrupts one that loops for ever."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self.call: object = None  # the thread that is in a policy, in a list new for each call
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> None:
        self._turn.acquire()
        if self._thread.ident is None:
            self._thread.start()
        self.call = [threading.get_ident()]

    def __exit__(self, *_: object) -> None:
        self.call = None
        self._turn.release()

    def _watch(self) -> None:
        watched, seconds = None, 0
        while True:
            time.sleep(1)
            call: Any = self.call
            watched, seconds = call, seconds + 1 if call is watched else 0
            if call and seconds >= ANSWER_SECONDS:
                thread, error = ctypes.c_ulong(call[0]), ctypes.py_object(_Overdue)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)


_watchdog = _Watchdog()
os.register_at_fork(after_in_child=partial(_Watchdog.__init__, _watchdog))  # its thread is gone


class Policy:
    def __init__(self, function: PolicyFunction, source: Path) -> None:
        if not callable(function):
            raise InputError(f"{source}: policy must be a function, not {type(function).__name__}")
        code = getattr(function, "__code__", None)
        self._function, self._source = function, Path(code.co_filename) if code else source
        self.turn: AbstractContextManager[None] = _watchdog  # a tournament keeps time itself

    def decide(self, inputs: Observation) -> tuple[float, bool, bool]:
        """The turn in degrees, thrust and fire. Any failure is an error that names the file."""
        try:
            with self.turn:
                action = self._function(inputs.copy())
        except _Overdue as error:
            overdue = TimeoutError(f"the policy gave no answer in {ANSWER_SECONDS:g} s")
            raise blame(self._source, overdue.with_traceback(error.__traceback__)) from None
        except (Exception, SystemExit) as error:
            raise blame(self._source, error) from None
        try:
            return decision_of(action)
        except ValueError as error:
            raise InputError(f"{self._source}: {error}") from None


class PolicyDriver:
    """The `Driver` of `arena.game.games`, which passes itself as `games`."""

    process_id: int | None = None

    def __init__(self, policy: Policy, games: Any, game: int, ship: int, seed: int) -> None:
        self._policy = policy
        self._state = games.pilot(game, ship)
        self._inputs = games.memory(ship)["inputs"][game]
        self._action = games.actions[game, ship : ship + 1][["turn", "thrust", "fire"]]

    def drive(self) -> None:
        if self._state["has_seen"]:
            self._action[0] = self._policy.decide(self._inputs)

    def leave(self) -> None:
        pass


@contextmanager
def as_names(players: Sequence[Any]) -> Iterator[list[str]]:
    """Each function gets a policy file that works in this process only, until the block ends.

    No two such files are alike, so the results that are kept for one are never taken for another's.
    """
    with ExitStack() as loans, TemporaryDirectory(prefix="palpilot-") as top:
        yield [
            _lend(player, Path(top, str(place)), loans) if callable(player) else fspath(player)
            for place, player in enumerate(players, 1)
        ]


def _lend(function: PolicyFunction, folder: Path, loans: ExitStack) -> str:
    lent[key := uuid.uuid4().hex] = function
    loans.callback(lent.pop, key)
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))[:60]
    folder.mkdir()
    path = folder / f"{name or 'policy'}.py"
    path.write_text(f"from {__name__} import lent\npolicy = lent[{key!r}]\n")
    return str(path)


class Memory(Struct):
    inputs: Annotated[Row[Single], INPUT_COUNT]


@compiled
def fly(senses: Senses, genes: object, memory: Memory, rng: Rng) -> Action:
    foresee(senses)
    fill_inputs(senses, memory.inputs)
    return Action(0.0, False, False)
