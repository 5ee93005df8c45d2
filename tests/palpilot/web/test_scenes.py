"""Scenes, and their way from an agent to a browser."""

import asyncio
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from agent.service import SceneSender
from arena.game.conditions import Conditions, Rules
from arena.game.scenes import lineup_scenes
from arena.game.setups import Setup
from arena.game.trials import play
from arena.maps.reader import load_map
from arena.pilots.loading import load_pilot
from learner.service.relay import MAX_VIEWERS, Relay, Subscriptions
from palpilot.web.server import BrowserChannel, wall_data
from protocol.codec import MessageError, encode
from protocol.messages import Invitation
from protocol.scenes import (
    LAPSE_SECONDS,
    MAX_VIEWS,
    TO_RELAY,
    Scene,
    SceneIn,
    ShipView,
    Subscribe,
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
    offered = SceneIn(arena=0, scene=scene(0).model_copy(update={"wall_map": WallMap.of(shapes)}))
    rows = wall_data(TO_RELAY.decode(encode(offered)).scene.wall_map)["rows"]
    assert [[int(digit, 16) for digit in row] for row in rows] == shapes.tolist()


@pytest.mark.parametrize("packed", [b"", b"not zlib", zlib.compress(bytes(3))])
def test_a_damaged_wall_map_is_refused(packed):
    with pytest.raises(ValueError, match=r"reshape|decompressing"):
        WallMap(columns=2, rows=2, packed=packed).shapes()


@given(st.integers(0, len(encode(SceneIn(arena=0, scene=scene(0)))) - 1))
def test_a_scene_cut_short_is_refused(length):
    with pytest.raises(MessageError):
        TO_RELAY.decode(encode(SceneIn(arena=0, scene=scene(0)))[:length])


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

    looks = 0

    def scene(self, _arena):
        self.looks += 1
        return scene(self.looks)


def test_an_agent_looks_at_its_arenas_only_while_invited_and_at_a_bounded_rate():
    stream, arenas = SceneSender(arena_count=4), Counting()
    assert stream.offers(arenas, now=0) == []
    stream.invite(Invitation(run="r", port=1, arenas=(3, 4)), now=1)
    offers = [it for now in np.arange(1, 100, 0.001) for it in stream.offers(arenas, now)]
    assert {it.arena for it in offers} == {3}
    assert 16 * LAPSE_SECONDS <= len(offers) == arenas.looks <= 26 * LAPSE_SECONDS


def test_a_scene_goes_to_those_who_wish_for_it_until_their_wish_lapses():
    board, offered = Subscriptions(), SceneIn(arena=3, scene=scene(0))
    board.labels = {"id-of-ann": "ann"}
    board.receive("keen", Subscribe(views=(VIEW,)), now=0)
    board.receive("elsewhere", Subscribe(views=(View(agent="ann", arena=0),)), now=0)
    board.tick(1)
    assert [(to, it.view) for to, it in board.receive("id-of-ann", offered, 1)] == [("keen", VIEW)]
    assert board.receive("stranger", offered, 1) == []
    board.tick(LAPSE_SECONDS)
    assert (board.watched, board.receive("id-of-ann", offered, LAPSE_SECONDS)) == ((), [])


def test_the_relay_serves_only_so_many():
    board = Subscriptions()
    board.labels = {"id-of-ann": "ann"}
    for viewer in range(100):
        own = [View(agent=f"agent-{viewer}", arena=arena) for arena in range(9)]
        board.receive(str(viewer), Subscribe(views=(VIEW, *own)), now=0)
    board.tick(0)
    assert len(board.watched) == MAX_VIEWS
    assert len(board.receive("id-of-ann", SceneIn(arena=3, scene=scene(0)), 0)) == MAX_VIEWERS


def test_two_relays_that_want_one_port_both_listen():
    gate, address = Gate(None), f"tcp://127.0.0.1:{free_port()}"
    first, second = Relay(gate, address), Relay(gate, address)
    assert first.address != second.address
    gate.close()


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
