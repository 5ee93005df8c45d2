"""What an agent may expect of every kind of `Arenas`."""

import select
import time
from contextlib import ExitStack, closing

import pytest

from agent.arenas.base import Trial
from agent.arenas.human import HumanArena, PressedKeys
from agent.xpilot.server import HOST, PrivateServer, find_xpilots
from arena.maps.reader import BUILT_IN
from palpilot.bench.soak import DummyArenas
from palpilot.settings import validated
from palpilot.tasks.base import load_task
from protocol.messages import TrialKey
from tests.palpilot.tasks.file.files import load


def game(**settings):
    return load_task(validated({"trial_seconds": 2, "speed": 50} | settings))


def need_a_server():
    if not find_xpilots():
        pytest.skip("needs the Xpilot 4.5.5 server, xpilots, on PATH")


class PlayerAtTheKeys(HumanArena):
    """Each poll is a frame, with a key held down."""

    def __init__(self):
        self._keys = PressedKeys()
        super().__init__(game().live_schedule(), self._keys, lambda _: None)
        self._ticks = 0

    def poll(self, now):
        self._ticks += 1
        self._keys.hold(frozenset({"left"}), self._ticks / 16)
        return super().poll(self._ticks / 16)


def private(*_):
    need_a_server()
    return game(live_arena="xpilot").arenas(1)


def remote(_, stack):
    need_a_server()
    options = {"framesPerSecond": 100}
    server = stack.enter_context(PrivateServer(BUILT_IN["box"], robot=True, options=options))
    return game(xpilot=[f"{HOST}:{server.port}"], speed=1).arenas(1)


KINDS = {
    "built in": lambda *_: game().arenas(2),
    "teams": lambda *_: game(live={"ships": 2, "enemies": 3}).arenas(2),
    "person": lambda *_: PlayerAtTheKeys(),
    "file": lambda folder, _: load(folder).arenas(2),
    "dummy": lambda *_: DummyArenas(game().genes, 2, trial_seconds=0.01),
    "private": private,
    "remote": remote,
}


@pytest.fixture(params=[*list(KINDS)[:-1], pytest.param("remote", marks=pytest.mark.slow)])
def arenas(request, tmp_path):
    with ExitStack() as stack:
        yield stack.enter_context(closing(KINDS[request.param](tmp_path, stack)))


def poll_until(arenas, condition):
    """As an agent does. Returns the trials that ended meanwhile."""
    ended, deadline = [], time.monotonic() + 60
    while not condition(ended):
        now = time.monotonic()
        assert now < deadline
        select.select(arenas.sockets, [], [], min(max(0, arenas.poll_again_at(now) - now), 0.002))
        ended += arenas.poll(time.monotonic())
    return ended


def start(arenas, number):
    poll_until(arenas, lambda _: arenas.free)
    free, key = arenas.free, TrialKey(round=1, trial=number)
    arenas.start(Trial(key, arenas.genes.defaults, seed=number))
    assert arenas.free == free - 1
    return key


def test_a_trial_ends_once_with_its_fitness_and_one_that_is_cancelled_never_does(arenas):
    assert arenas.trial_seconds > 0
    arenas.cancel(start(arenas, 0))
    for number, champion in enumerate([arenas.genes.defaults, None], 1):
        key = start(arenas, number)
        arenas.fly(champion, 1)  # which must not disturb a trial
        (ended,) = poll_until(arenas, len)
        assert (ended.key, ended.failure, ended.measures["fitness"] > 0) == (key, None, True)
        assert all(type(it) is float and abs(it) < float("inf") for it in ended.measures.values())
    assert arenas.totals.game_seconds > 0
    assert arenas.scene(0) is None or arenas.scene(0).trial is None
