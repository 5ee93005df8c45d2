"""A pilot on a real server, whose datagrams are held for uneven times on their way there."""

from collections import deque
from contextlib import closing
from random import Random

import numpy as np
import pytest

from agent.xpilot.arenas.private import PrivateGame
from agent.xpilot.kernels import ServerTrial
from agent.xpilot.server import find_xpilots
from palpilot.settings import validated
from palpilot.tasks.xpilot.games import named_game


class DelayingSocket:
    """It holds each datagram for one of `delays`, in frames, and keeps their order."""

    def __init__(self, socket, delays, seed):
        self._socket, self._delays, self._random = socket, delays, Random(seed)
        self._held, self._frame = deque(), 0

    def __getattr__(self, name):
        return getattr(self._socket, name)

    def sendto(self, *datagram):
        self._held.append((self._frame + self._random.choice(self._delays), datagram))

    def end_frame(self):
        while self._held and self._held[0][0] <= self._frame:
            self._socket.sendto(*self._held.popleft()[1])
        self._frame += 1


def fitness_behind(pilot, delays, games, **live):
    setup, values = named_game(pilot, validated({"live_arena": "xpilot", "live": live}), "live")
    fitness = []
    with closing(PrivateGame()) as game:
        for seed in range(games):
            game.begin(ServerTrial(setup, values, seed))
            game.spawn()
            ours = game._lockstep.connections[0]
            ours._socket = link = DelayingSocket(ours._socket, delays, seed)
            while not game.trial_is_over:
                link.end_frame()
                game.step()
            fitness += [*(game.measures() or {}).get("fitness", ())]
    return np.array(fitness)


@pytest.mark.slow
@pytest.mark.skipif(not find_xpilots(), reason="needs the Xpilot 4.5.5 server, xpilots, on PATH")
def test_ace_keeps_much_of_its_fitness_when_datagrams_arrive_in_bunches():
    even, uneven = (fitness_behind("ace", delays, 20).mean() for delays in ([0], [0, 1]))
    assert 0.35 * even < uneven < even
