"""Asking a user's function for its action, in the arena and on a real server."""

import ctypes
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.pilots.policy.actions import decision_of
from protocol.common.errors import InputError
from protocol.common.sources import blame

ANSWER_SECONDS = 20.0  # a first call may load a model

Observation = NDArray[np.float32]
PolicyFunction = Callable[[Observation], Any]


class _Overdue(BaseException):
    pass


class _Watchdog:
    """Lets one policy think at a time, and interrupts one that loops for ever."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self.call: object = None  # the thread that is in a policy, in a list new for each call
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, daemon=True)
            self._thread.start()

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

    def decide(self, inputs: Observation) -> tuple[float, bool, bool]:
        """The turn in degrees, thrust and fire. Any failure is an error that names the file."""
        with _watchdog.turn:
            _watchdog.start()
            try:
                _watchdog.call = [threading.get_ident()]
                action = self._function(inputs.copy())
            except _Overdue as error:
                reason = f"the policy gave no answer in {ANSWER_SECONDS:g} s"
                raise blame(
                    self._source, TimeoutError(reason).with_traceback(error.__traceback__)
                ) from None
            except (Exception, SystemExit) as error:
                raise blame(self._source, error) from None
            finally:
                _watchdog.call = None
        try:
            return decision_of(action)
        except ValueError as error:
            raise InputError(f"{self._source}: {error}") from None

    def board(self, games: Any, game: int, ship: int, seed: int) -> "PolicyDriver":
        return PolicyDriver(self, games, game, ship)


class PolicyDriver:
    """The `Driver` of `arena.game.games`, which passes itself as `games`."""

    process_id: int | None = None

    def __init__(self, policy: Policy, games: Any, game: int, ship: int) -> None:
        self._policy = policy
        self._state = games.pilot(game, ship)
        self._inputs = games.memory(ship)["inputs"][game]
        self._action = games.actions[game, ship : ship + 1][["turn", "thrust", "fire"]]

    def drive(self) -> None:
        if self._state["has_seen"]:
            self._action[0] = self._policy.decide(self._inputs)

    def leave(self) -> None:
        pass
