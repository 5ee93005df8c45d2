"""Pilots by name or by file, built-in and users' alike.

A `Pilot` is code with its genes, and a `Flyer` is a pilot with values for them. A pilot's `fly` is
compiled at its first use, once for each content, and a failure there names the line at fault.
"""

import hashlib
import importlib
import pickle
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from inspect import ismodule
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numba.core.errors import NumbaError, NumbaWarning
from numpy.typing import NDArray

from arena.bots.driver import BotDriver
from arena.bots.files import inputs_with_data, is_bot
from arena.bots.process import Bot, load_bot
from arena.jit.compiling import INTERPRETED, cached, compiling
from arena.jit.loops import limit_loops, named_by, users_functions
from arena.jit.structs import Struct, record
from arena.pilots.policy import Policy, PolicyDriver
from arena.senses.actions import Layouts, compile_pilot
from protocol.bundles import Bundle, fingerprint, load_module, split_arguments
from protocol.champions import read_champion
from protocol.genes import GeneTable, Values
from protocol.inputs import OWNER, WRITTEN, Inputs
from protocol.plumbing.errors import InputError

# Those that need no training.
ACES = ("ace", "ace1")  # today's weights, and those of release 0.2.0
BUILT_IN = (*ACES, "expert", "idle", "robot", "rules", "sel", "standin")
USUAL_HIDDEN, MAX_HIDDEN = 16, 1024  # units of `net`, whose full name has their number: net16
_NET = re.compile(r"net([0-9]{0,9})", re.IGNORECASE)
MEMORY_WORDS = 4096
_NO_MEMORY = record([])

# A ship is flown by its compiled pilot, by actions from outside, or by its raw controls.
Control = Literal["pilot", "actions", "raw"]


@dataclass(frozen=True)
class Pilot:
    name: str
    source: Path
    fingerprint: str = ""  # of a user's file with its imports
    genes: GeneTable = field(default_factory=GeneTable)
    memory: np.dtype[Any] = _NO_MEMORY
    gene_record: np.dtype[Any] | None = None  # if it holds more than `genes`
    rules: tuple[str, ...] = ()
    fly: Any = None  # None for one that has no compiled code
    # The genes as a champion file shows them, and back.
    to_table: Callable[[dict[str, Any]], dict[str, Any]] = dict
    from_table: Callable[[dict[str, Any]], dict[str, Any]] = dict
    control: Control = "pilot"
    board: Callable[..., Any] | None = None  # makes a `Driver`, for a pilot that runs in Python
    bot: Bot | None = None  # for a file that imports libpyAI
    policy: Policy | None = None  # a Python function, for which `fly` only observes
    reads: Inputs | None = field(default=None, compare=False)  # for a user's file
    # For a network: the places, among its values, of the weights that carry each input.
    inputs: Mapping[str, NDArray[np.intp]] = field(default_factory=dict, compare=False)

    def describe(self, values: Values) -> dict[str, Any]:
        return self.to_table(self.genes.named(values))

    def stored(self, values: Values) -> Values:
        """Values as `fly` reads them from memory, where a whole number's word holds an integer."""
        if self.bot or not self.genes.whole.any():
            return values
        words = np.array(values, np.float64, order="C")
        words.view(np.int64)[..., self.genes.whole] = np.rint(words[..., self.genes.whole])
        return words

    @cached_property
    def layouts(self) -> Layouts:
        """The records of its genes and of its memory."""
        fields = [
            (name, (np.int64 if gene.whole else np.float64, (gene.count,) if gene.count else ()))
            for name, gene in self.genes.items()
        ]
        return self.gene_record or record(fields), self.memory

    @cached_property
    def address(self) -> int:
        """Of its compiled code. The first use compiles it."""
        return observing_pilot().address if self.policy else _compile(self)


class Flyer(NamedTuple):
    """A pilot with values for its genes: ready to fly."""

    pilot: Pilot
    values: Values


def is_built_in(name: str) -> bool:
    return name.lower() in BUILT_IN or is_net(name)


def is_net(name: str) -> bool:
    return _NET.fullmatch(name) is not None


def load_pilot(name: str) -> Pilot:
    if net := _NET.fullmatch(name):
        return load_net(int(net[1] or USUAL_HIDDEN))
    if name.lower() in ACES:  # they differ only in their defaults, so they share their champions
        return _ace(name.lower(), called="ace")
    if name.lower() in BUILT_IN:
        return _pilot_of(importlib.import_module(f"arena.pilots.{name.lower()}"), "")
    if split_arguments(name)[0].suffix.lower() != ".py":
        choices = ", ".join(sorted([*BUILT_IN, "net"]))
        raise InputError(f"there is no pilot {name!r}; give one of {choices}, or a .py file")
    sources = Bundle.of(Path(name))
    file: Any = {"name": sources.path.name, "source": sources.path, "fingerprint": sources.digest}
    if is_bot(sources):
        bot = load_bot(sources)
        board = partial(BotDriver, bot)
        file["genes"] = bot.marks.genes if bot.marks else GeneTable()
        return Pilot(**file, control="raw", board=board, bot=bot, reads=bot.inputs)
    module = load_module(Path(name))
    if hasattr(module, "policy") and not hasattr(module, "fly"):
        policy = Policy(module.policy, sources.path)
        file |= {"policy": policy, "board": partial(PolicyDriver, policy)}
        return replace(observing_pilot(), reads=inputs_with_data(sources), **file)
    return _pilot_of(module, sources.digest, sources.inputs)


@cache
def observing_pilot() -> Pilot:
    """One that is flown by actions from outside, and keeps the inputs of `net` in its memory."""
    observer = _pilot_of(importlib.import_module("arena.pilots.policy"), "")
    return replace(observer, name="learner", control="actions")


def load_flyer(name: str, style: Mapping[str, float] | None = None) -> Flyer:
    """A built-in name, a pilot file or a champion file. `style` changes some of its genes."""
    path, _ = split_arguments(name)
    if is_built_in(name) or path.suffix.lower() == ".py":
        pilot = _ace("ace1", called="ace1") if name.lower() == "ace1" else load_pilot(name)
        values = pilot.genes.defaults
    elif path.suffix or path.is_file():
        pilot, values = _load_champion(path)
    else:
        choices = ", ".join(BUILT_IN)
        raise InputError(f"there is no pilot {name!r}; give one of {choices}, or a champion file")
    try:
        return Flyer(pilot, pilot.genes.parse(style, values) if style else values)
    except InputError as error:
        raise InputError(f"style of {name}: {error}") from None


def _load_champion(path: Path) -> Flyer:
    champion = read_champion(path)
    try:
        name = champion.pilot
        if name.lower().endswith(".py"):
            name = str(path.with_name(Path(name).name))
            if fingerprint(Path(name)) != champion.fingerprint:
                raise InputError(f"{name} is not the file that it evolved with")
        pilot = load_pilot(name)
        return Flyer(pilot, pilot.genes.parse(pilot.from_table(champion.genes)))
    except InputError as error:
        raise InputError(f"champion {path}: {error}") from None


@cache
def _ace(weights: str, called: str) -> Pilot:
    """A `net` whose genes default to those of a shipped champion."""
    net, values = _load_champion(Path(__file__).with_name("net") / f"{weights}.json")
    return replace(net, name=called, genes=net.genes.with_defaults(values))


@cache
def load_net(hidden: int) -> Pilot:
    if hidden % 2 or not 2 <= hidden <= MAX_HIDDEN:
        raise InputError(f"net has an even number of hidden units, 2 to {MAX_HIDDEN}, not {hidden}")
    network = importlib.import_module("arena.pilots.net.network")
    declared, memory = network.declarations(hidden)
    genes = GeneTable.of(declared)
    return Pilot(
        name=f"net{hidden}",
        source=Path(network.__file__ or ""),
        genes=genes,
        memory=memory.dtype,
        fly=network.fly_for(hidden),
        inputs=network.places_of_inputs(len(genes.defaults)),
    )


@cache
def _pilot_of(module: ModuleType, fingerprint: str, reads: Inputs | None = None) -> Pilot:
    source = Path(module.__file__ or "")
    fly = getattr(module, "fly", None)
    code = getattr(fly if INTERPRETED else getattr(fly, "py_func", None), "__code__", None)
    if code is None or code.co_argcount != 4:
        raise InputError(
            f"{source}: it needs `@compiled def fly(senses, genes, memory, rng)`, "
            "or `def policy(observation)`"
        )
    try:
        genes = GeneTable.of(module.Genes) if hasattr(module, "Genes") else GeneTable()
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if fingerprint:
        limit_loops(fly)
    memory = _NO_MEMORY
    if hasattr(module, "Memory"):
        if not issubclass(module.Memory, Struct) or module.Memory.dtype.itemsize > 8 * MEMORY_WORDS:
            raise InputError(f"{source}: Memory must be a Struct of {MEMORY_WORDS} numbers at most")
        memory = module.Memory.dtype
    return Pilot(
        name=source.name if fingerprint else source.stem,
        source=source,
        fingerprint=fingerprint,
        genes=genes,
        memory=memory,
        rules=tuple(getattr(module, "RULES", ())),
        fly=fly,
        to_table=getattr(module, "to_table", dict),
        from_table=getattr(module, "from_table", dict),
        reads=reads,
    )


def _compile(pilot: Pilot) -> int:
    fly, source = pilot.fly, pilot.source
    own = [pilot.fingerprint, _frozen_values(fly)] if pilot.fingerprint else []
    for function in users_functions(fly) if own else ():
        # numba links by name, and one process may load the code of two sets of constants.
        function.__qualname__ = f"{function.__name__}_{own[1][:16]}"
    try:
        with compiling(f"the pilot {pilot.name}"), warnings.catch_warnings():
            # A pilot with a huge constant array is compiled at each start, and is no worse for it.
            warnings.filterwarnings("ignore", "(?s).*Cannot cache", NumbaWarning)
            return compile_pilot(cached(fly, Path(__file__).parent, *own), pilot.layouts)
    except NumbaError as error:
        raise _compile_error(source, str(error)) from None
    except KeyError as error:  # all that numba says of a field that a record lacks
        raise _unknown_field(source, error.args[0]) from None


def _frozen_values(fly: Any) -> str:
    """A digest of all that the code has read, and of the globals that become constants in it.

    The same source may give them other values at each start, from the environment, say.
    """
    digest = hashlib.sha256()
    for function in users_functions(fly):
        digest.update(Path(function.__code__.co_filename).read_bytes())
        if inputs := cast(Any, function).__builtins__.get(OWNER):
            digest.update(repr(sorted(set(inputs.seen.values()) - {WRITTEN})).encode())
        for value in named_by(function):
            if type(value) is not tuple and not callable(value) and not ismodule(value):
                digest.update(_as_bytes(value))
    return digest.hexdigest()


def _as_bytes(value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:
        return repr(value).encode()


def _unknown_field(source: Path, name: str) -> InputError:
    lines = source.read_text("utf-8-sig").splitlines()
    uses = (n for n, line in enumerate(lines, 1) if re.search(rf"\.{re.escape(name)}\b", line))
    return InputError(f"{source}:{next(uses, 1)}: does not compile: no field {name!r}")


def _compile_error(source: Path, report: str) -> InputError:
    # numba reports the innermost place first, by a path that may be relative.
    place = re.search(rf'{re.escape(source.name)}(?:", line | \()(\d+)', report)
    lines = [line for line in report.splitlines() if line and "Failed in nopython" not in line]
    reason = next((line.strip() for line in lines if " of dense must " in line), lines[0])
    if "No conversion from" in reason and "return" in reason:
        reason = "fly must return Action(turn, thrust, fire)"
    return InputError(f"{source}:{place[1] if place else 1}: does not compile: {reason}")
