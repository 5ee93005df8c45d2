"""A bot's process: it runs the bot's file as `__main__`, with a `libpyAI` that answers frames.

Unless the bot is attended, luck and the time of day are first taken out of the process, so that a
seed decides its game.
"""

import os
import random
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import TextIOWrapper
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import msgpack

from arena.bots import wire
from arena.bots.client.controls import Keyboard
from arena.bots.client.screen import Screen
from arena.bots.client.senses import senses
from arena.bots.folders import copy_before_writing
from arena.bots.wire import BotReply, BotWelcome, Frame
from protocol.inputs import Inputs
from protocol.plumbing.processes import PACKAGES

HOME, TEMPORARY = "~", "~/.tmp"  # in the folder of a launch; what is hidden there is not kept
_EPOCH = 1_500_000_000.0
_TICK = 1e-5  # seconds that each look at the clock takes, so that a wait on it ends
_LONGEST_NAP = 5.0  # seconds; a bot that sleeps longer in one frame has hung
MAX_MEMORY_BYTES = 1_000_000_000
MAX_FILE_BYTES = 100_000_000
_NAME_LENGTH, _ERROR_LENGTH = 15, 200
_TEAMS = frozenset("0123456789")
_OPTIONS = {"-power": wire.POWER, "-turnspeed": wire.TURN_SPEED, "-turnresistance": wire.RESISTANCE}


def run_bot(link: int, root: Path, file: Path, inputs: Inputs, welcome: Any, *how: Any) -> None:
    """`file` lies in the temporary `root`, unless the bot is attended. `how` is how to run it."""
    for limit, most in (
        (resource.RLIMIT_DATA, MAX_MEMORY_BYTES),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError):  # a lower limit is already in force
            resource.setrlimit(limit, (most, most))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.chdir(file.parent)
    os.environ["TMPDIR"] = str(root / TEMPORARY)
    if file.is_relative_to(root):
        inputs.sandbox, os.environ["HOME"] = root, str(root / HOME)
        sys.addaudithook(partial(copy_before_writing, root))
    inputs.own_this_process()
    client = Client(file, str(inputs.sandbox or inputs.home), BotWelcome(*welcome), link)
    try:
        _run_as_main(file, client.module(), *how)
    except BaseException as error:
        client.report_ending(client.explain(error))
    else:
        client.report_ending("it ended without calling start")


def _run_as_main(
    file: Path, library: ModuleType, names: list[str], source: bytes, arguments: list[str]
) -> None:
    # The bot may have modules of its own called `agent` or `arena`.
    for name in [*sys.modules]:
        if name.partition(".")[0] in PACKAGES:
            del sys.modules[name]
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, sys.argv[:] = str(file), [file.name, *arguments]
    sys.path[:] = str(file.parent), *sys.path, (temporary := os.environ["TMPDIR"])
    if b"sys.path" in source or file.with_name("__init__.py").is_file():  # it imports from above
        sys.path.append(str(file.parents[1]))
    sys.dont_write_bytecode = True
    for name in names:
        sys.modules[name] = library
        if package := name.rpartition(".")[0]:
            Path(temporary, *package.split(".")).mkdir(parents=True, exist_ok=True)
            vars(import_module(package))[library.__name__] = library
    exec(compile(source, file, "exec"), vars(main))


class Client:
    def __init__(self, file: Path, folder: str, welcome: BotWelcome, link: int) -> None:
        self._file, self._folder, self._link = file, folder, link
        self._screen = Screen(welcome)
        self._keyboard = Keyboard(self._screen)
        self._loop: Callable[[], object] = lambda: None
        self._started = self._quitting = False
        self._errors: dict[tuple[str, type], str] = {}
        self._pack = msgpack.Packer(unicode_errors="replace").pack
        self._clock = None
        if welcome.seed is not None:
            _seed_everything(welcome.seed)
            self._clock = _GameClock(welcome.seed, welcome.fps)
        elif isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)  # someone may be watching

    def module(self) -> ModuleType:
        module = ModuleType("libpyAI", "Xpilot-AI's interface for bots, as palpilot provides it.")
        life_cycle = {"start": self._start, "switchLoop": self._switch, "quitAI": self._quit}
        functions = senses(self._screen) | self._keyboard.functions() | life_cycle
        vars(module).update(functions)
        return module

    def report_ending(self, reason: str) -> None:
        if self._quitting:
            reason = wire.QUIT
        with suppress(OSError):  # the game may have ended first
            os.write(self._link, self._pack(BotReply((), ending=reason)))

    def explain(self, error: BaseException) -> str:
        """The last line of the bot's own that an exception passed through, and what it said."""
        place, step = self._file.name, error.__traceback__
        while step:
            if (file := step.tb_frame.f_code.co_filename).startswith(self._folder):
                place = f"{os.path.relpath(file, self._file.parent)}:{step.tb_lineno}"
            step = step.tb_next
        text = str(error).replace(f"{self._file.parent}/", "").partition("\n")[0]
        if isinstance(error, SyntaxError) and (error.filename or "").startswith(self._folder):
            place, text = f"{Path(error.filename or '').name}:{error.lineno}", error.msg
        if isinstance(error, SystemExit):
            line = f"it exited at {place}" + (f": {text}" if text not in ("", "None") else "")
        elif isinstance(error, MemoryError):
            line = f"it took more than {MAX_MEMORY_BYTES / 1e9:g} GB of memory at {place}"
        else:
            line = f"{place}: {type(error).__name__}: {text}".removesuffix(": ")
        # One wording for each place and kind, so that repeats are counted together.
        return self._errors.setdefault((place, type(error)), line[:_ERROR_LENGTH])

    def _start(self, loop: Callable[[], object], arguments: Iterable[str] = (), /) -> int:
        """Plays until the game ends. A host or port among `arguments` is never read."""
        if self._started:
            raise RuntimeError("start can be called only once")
        self._started = True
        self._switch(loop)
        words, name, team = list(map(str, arguments)), self._file.stem, None
        for option, value in pairwise(words):
            if option.lower() in _OPTIONS:
                self._keyboard.set(_OPTIONS[option.lower()], float(value))
            elif option.lower() == "-name":
                name = value
            elif option.lower() == "-team" and value in _TEAMS:
                team = int(value)
        self._reply(name=(name[:1].upper() + name[1:])[:_NAME_LENGTH] or "Bot", team=team)
        frames = msgpack.Unpacker(use_list=False)
        while data := os.read(self._link, 1 << 16):
            frames.feed(data)
            for fields in frames:
                error = self._play(Frame(*fields))
                if self._quitting:
                    return 0
                self._reply(error=error)
        return 0

    def _play(self, frame: Frame) -> str:
        """Returns the exception that the bot raised, if any."""
        if self._clock and not self._clock.awake_at(frame.number):
            self._screen.hear(frame)
            return ""
        self._screen.show(frame)
        self._keyboard.reload -= self._keyboard.reload > 0
        try:
            self._loop()
        except MemoryError:
            raise
        except Exception as error:
            return self.explain(error)
        return ""

    def _reply(self, name: str = "", error: str = "", team: int | None = None) -> None:
        keyboard = self._keyboard
        os.write(self._link, self._pack((keyboard.commands, name, keyboard.talk, error, "", team)))
        keyboard.commands.clear()
        keyboard.talk = ""

    def _switch(self, loop: Callable[[], object], /) -> None:
        if not callable(loop):
            raise TypeError("the loop must be callable")
        self._loop = loop

    def _quit(self) -> None:
        self._quitting = True


def _seed_everything(seed: int) -> None:
    """Generators that are given no seed, NumPy's too, draw theirs from the system's entropy."""
    entropy = random.Random(seed)
    own_seed = random.Random.seed

    def seed_from_entropy(generator: random.Random, a: Any = None, version: int = 2) -> None:
        own_seed(generator, entropy.getrandbits(64) if a is None else a, version)

    module: Any = random
    module.Random.seed = seed_from_entropy
    module.seed = module._inst.seed
    module._urandom = os.urandom = entropy.randbytes
    random.seed()


class _GameClock:
    """Replaces the `time` module's clock. Sleeping costs the bot frames, and us no time."""

    def __init__(self, seed: int, fps: int) -> None:
        self._start = _EPOCH + seed % 100_000_000  # bots seed their generators from the clock
        self._fps = fps
        self._seconds = 0.0  # by the bot's clock, which runs ahead of the game's while it sleeps
        self._game_seconds: float | None = None
        self._really_sleep = time.sleep
        module: Any = time
        module.time = module.perf_counter = self._read
        module.time_ns = module.perf_counter_ns = lambda: int(self._read() * 1e9)
        module.sleep = self._sleep

    def awake_at(self, frame: int) -> bool:
        seconds = frame / self._fps
        if self._game_seconds is None:  # the game waits for a bot that sleeps before it joins
            self._start, self._seconds = self._start + self._seconds, 0.0
        self._game_seconds = seconds
        awake = self._seconds <= seconds
        self._seconds = max(self._seconds, seconds)
        return awake

    def _read(self) -> float:
        self._seconds += _TICK
        return self._start + self._seconds

    def _sleep(self, seconds: float) -> None:
        ahead = 0 if self._game_seconds is None else self._seconds + seconds - self._game_seconds
        if ahead > _LONGEST_NAP or threading.current_thread() is not threading.main_thread():
            self._really_sleep(seconds)
        else:
            self._seconds += seconds
