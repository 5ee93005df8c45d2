"""Scenes, and their way from an agent to a browser."""

import asyncio
import zlib
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from agent.service import StreamingLink
from arena.game.conditions import Conditions, Rules
from arena.game.scenes import lineup_scenes
from arena.game.setups import Setup
from arena.game.trials import play
from arena.maps.reader import load_map
from arena.pilots.loading import load_pilot
from learner.service.relay import MAX_VIEWERS, InvitingLink, Subscriptions
from palpilot.web.server import BrowserChannel, wall_data
from protocol.codec import MessageError, encode
from protocol.messages import MAX_VIEWS
from protocol.scenes import (
    LAPSE_SECONDS,
    TO_RELAY,
    Scene,
    ShipView,
    Shown,
    View,
    WallMap,
)
from protocol.transport.sockets import Gate
from tests.processes import free_port

CHART = WallMap.of(np.zeros((2, 2), np.uint8))
VIEW = View(agent="ann", arena=3)


def scene(frame):
    ship = ShipView(name="sel", alive=True, x=1, y=2, heading=90, thrust=False)
    return Scene(wall_map=CHART, frame=frame, ships=(ship,), shots=())


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 15)))
def test_walls_reach_the_page_as_they_are(shapes):
    offered = Shown(view=VIEW, scene=scene(0).model_copy(update={"wall_map": WallMap.of(shapes)}))
    rows = wall_data(TO_RELAY.decode(encode(offered)).scene.wall_map)["rows"]
    assert [[int(digit, 16) for digit in row] for row in rows] == shapes.tolist()


@pytest.mark.parametrize("packed", [b"", b"not zlib", zlib.compress(bytes(3))])
def test_a_damaged_wall_map_is_refused(packed):
    with pytest.raises(ValueError, match=r"reshape|decompressing"):
        WallMap(columns=2, rows=2, packed=packed).shapes()


@given(st.integers(0, len(encode(Shown(view=VIEW, scene=scene(0)))) - 1))
def test_a_scene_cut_short_is_refused(length):
    with pytest.raises(MessageError):
        TO_RELAY.decode(encode(Shown(view=VIEW, scene=scene(0)))[:length])


def test_a_film_shows_the_very_trial_that_is_scored():
    pilot = load_pilot("expert")
    setup = Setup(pilot, Conditions(map="pinwheel"), Rules())
    scenes = list(lineup_scenes(setup.lineup(pilot.genes.defaults), seed=3))
    measures = play(setup, pilot.genes.defaults[None], np.array([3]))
    ours = scenes[-1].ships[0]
    assert (len(scenes) - 1, ours.kills, ours.deaths) == tuple(
        measures[name][0] for name in ("frames", "kills", "deaths")
    )
    assert ours.kills + ours.deaths > 0
    assert (scenes[0].wall_map.shapes() == load_map("pinwheel").shapes).all()
    assert {it.ships[0].rule for it in scenes} <= set(pilot.rules)
    assert ours.feelers[0] - ours.feelers[1] == pytest.approx(2 * 15, abs=0.2)


class Counting:
    """Arenas that move on each time they are looked at."""

    def __init__(self):
        self.looks = []

    def scene(self, arena):
        self.looks.append(arena)
        return scene(len(self.looks))


def test_an_agent_looks_at_its_arenas_only_while_watched_and_at_a_bounded_rate():
    port, arenas = free_port(), Counting()
    orders = SimpleNamespace(watched=(), relay_port=port)
    agent = SimpleNamespace(orders=orders, arenas=arenas, is_well=lambda now: now < 3)
    with closing(StreamingLink(f"tcp://127.0.0.1:{port}", None, agent, arena_count=4)) as link:
        for now in np.arange(0, 5, 0.001):
            orders.watched = (3, 4) if now >= 1 else ()
            link.send_scenes(now)
    assert set(arenas.looks) == {3}
    assert 2 * 16 <= len(arenas.looks) <= 2 * 26


def test_a_scene_goes_to_those_who_wish_for_it_until_their_wish_lapses():
    board, other = Subscriptions(), View(agent="ann", arena=0)
    board.renew("keen", (VIEW,), now=0)
    board.renew("elsewhere", (other,), now=0)
    assert (board.watched(1), board.viewers_of(VIEW)) == ((VIEW, other), ["keen"])
    assert (board.watched(LAPSE_SECONDS), board.viewers_of(VIEW)) == ((), [])


def test_the_relay_serves_only_so_many():
    board = Subscriptions()
    for viewer in range(100):
        own = [View(agent=f"agent-{viewer}", arena=arena) for arena in range(9)]
        board.renew(str(viewer), (VIEW, *own), now=0)
    assert (len(board.watched(0)), len(board.viewers_of(VIEW))) == (MAX_VIEWS, MAX_VIEWERS)


def test_a_relay_whose_usual_port_is_taken_listens_on_another(monkeypatch):
    monkeypatch.setattr("learner.service.relay.PORT_OFFSET", 0)
    with closing(Gate(None)) as gate:
        link = InvitingLink(gate, "tcp://127.0.0.1:*")
        assert link.relay_address != link.address


def test_a_stalled_browser_is_kept_only_the_latest_scene():
    class Stalled:
        def __init__(self):
            self.sent, self.wakes = asyncio.Queue(), asyncio.Event()

        async def accept(self):
            pass

        async def receive(self):
            await asyncio.Future()

        async def send_json(self, message):
            await self.sent.put(message)
            await self.wakes.wait()

    async def stall():
        browser = Stalled()
        channel = BrowserChannel(browser)
        talk = asyncio.create_task(channel.serve(print))
        channel.post(scene(0))
        first = await browser.sent.get()
        for frame in range(1, 1000):
            channel.post(scene(frame))
            await asyncio.sleep(0)
        browser.wakes.set()
        second = await browser.sent.get()
        talk.cancel()
        return first, second

    first, second = asyncio.run(stall())
    assert (first["scene"]["frame"], second["scene"]["frame"]) == (0, 999)
    assert ("map" in first, "map" in second) == (True, False)
