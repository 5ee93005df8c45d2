"""Arenas on real servers, and on a socket that replays a recording of one."""

import socket
from contextlib import closing, contextmanager
from dataclasses import replace
from time import monotonic

import numpy as np
import pytest
from structlog.testing import capture_logs

from agent.arenas.base import Ended, Schedule, Trial
from agent.xpilot.arenas.private import PrivateArenas, play
from agent.xpilot.arenas.remote import RemoteArenas
from agent.xpilot.server import HOST, PrivateServer, ServerError
from agent.xpilot.session.connection import wait
from arena.game import trials
from arena.game.conditions import Conditions, Rules
from arena.game.setups import Game, Setup
from arena.pilots.loading import load_pilot
from arena.senses.logbook import read_entries, take_entries
from protocol.genomes import BitGenome
from protocol.messages import TrialKey
from protocol.plumbing.errors import InputError

FAST = {"framesPerSecond": 100}
OPTIONS_REPLY = bytes.fromhex("4501f4ed2800") + b"shotSpeed:21\0maxPauseTime:3600\0"


def setup(frames, pilot="expert", **conditions):
    return Game(load_pilot(pilot), Conditions(senses="client", **conditions), Rules(frames=frames))


def schedule(first, changes=None):
    return Schedule(
        first, changes or {}, lambda it, new: replace(it, conditions=it.conditions.changed(new))
    )


def trial(number=0, round_=1):
    bits = np.random.default_rng(0).integers(2, size=sum(load_pilot("expert").genes.widths))
    return Trial(
        TrialKey(round=round_, trial=number),
        BitGenome(load_pilot("expert").genes).decode(bits),
        seed=number,
        stage=round_,
    )


def poll_until(arenas, condition):
    """The trials that ended meanwhile."""
    ended, deadline = [], monotonic() + 60
    while not condition(ended):
        assert monotonic() < deadline
        if isinstance(arenas, RemoteArenas):
            wait([game.connection for game in arenas.games], 0.05)
        ended += arenas.poll(monotonic())
    return ended


def remote(frames, *servers):
    addresses = [(HOST, server.port) for server in servers]
    return closing(RemoteArenas(schedule(setup(frames)), addresses, "Pal"))


@contextmanager
def replayed(capture, frames):
    """Arenas, and an iterator that passes them the next datagram and gives the trials it ends."""
    contact, game = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    with contact, game:
        for each in (contact, game):
            each.bind((HOST, 0))
        contact.settimeout(30)
        arenas = RemoteArenas(schedule(setup(frames)), [contact.getsockname()], "Pal")
        arenas.poll(0)
        _, client = contact.recvfrom(4096)
        ports = capture.game_port.to_bytes(2), game.getsockname()[1].to_bytes(2)

        def polls():
            for port, data in [(0, OPTIONS_REPLY), *capture.datagrams[:-1]]:
                if port == capture.game_port:
                    game.sendto(data, client)
                else:
                    contact.sendto(data.replace(*ports), client)
                assert wait([arenas.games[0].connection], 30)
                yield arenas.poll(0)
            game.sendto(b"\x04kicked out\0", client)
            assert wait([arenas.games[0].connection], 30)
            yield arenas.poll(0)

        with closing(arenas):
            yield arenas, polls()


def test_a_replayed_game_is_scored_from_the_next_spawn_and_a_kick_is_an_error(robot):
    with replayed(robot, frames=10) as (arenas, polls):
        assert arenas.scene(0) is None
        while not arenas.free:
            next(polls)
        arenas.start(trial(7))
        scene = arenas.scene(0)
        (ended,) = next(filter(None, polls))
        assert arenas.scene(0).frame == robot.expected["respawn_frames"][0] + 10
        with pytest.raises(ServerError, match="kicked out"):
            list(polls)
    assert ended.measures["fitness"] == 10
    assert (arenas.totals.frames, arenas.totals.deaths) == (robot.expected["frames"]["count"], 1)
    assert (scene.trial, scene.wall_map.columns) == (7, 32)


def test_trials_on_two_servers_and_then_the_champion(box):
    with (
        PrivateServer(box, robot=True, options=FAST) as first,
        PrivateServer(box, robot=True, options=FAST) as second,
        remote(40, first, second) as arenas,
    ):
        arenas.fly(trial().values, 1)
        poll_until(arenas, lambda _: arenas.free == 2)
        for number in range(2):
            arenas.start(trial(number))
        assert arenas.free == 0
        arenas.cancel(trial(0).key)
        poll_until(arenas, lambda _: arenas.free)
        arenas.start(trial(2))
        ended = poll_until(arenas, lambda ended: len(ended) == 2)
        scenes = [arenas.scene(number) for number in range(2)]
    assert {each.key.trial for each in ended} == {1, 2}
    assert all(each.measures["frames"] == 40 or each.measures["deaths"] for each in ended)
    assert [(scene.trial, scene.ships[0].name) for scene in scenes] == [(None, "expert")] * 2


def test_a_server_with_no_opponent_takes_no_trials_and_says_so(box):
    with (
        PrivateServer(box, stepped=True) as server,
        capture_logs() as logs,
        remote(40, server) as arenas,
    ):
        poll_until(arenas, lambda _: server.tick() or arenas.totals.frames > 200)
        assert arenas.free == 0
    assert [log["event"] for log in logs][-2:] == ["server_joined", "no_opponent"]


def test_a_restart_breaks_the_trial_off_and_it_can_be_played_again(box):
    with PrivateServer(box, robot=True, options=FAST) as server, remote(60, server) as arenas:
        poll_until(arenas, lambda _: arenas.free)
        arenas.start(trial())
        poll_until(arenas, lambda _: arenas.games[0].attempts[0].frames_left < 60)
        server.sync()
        server.process.terminate()
        assert poll_until(arenas, bool) == [Ended(trial().key, None)]
        assert arenas.free == 0
        server.process.wait(30)
        with PrivateServer(box, robot=True, options=FAST, port=server.port):
            poll_until(arenas, lambda _: arenas.free)
            arenas.start(trial())
            (ended,) = poll_until(arenas, bool)
    assert ended.measures["frames"] > 0


def test_a_taken_name_is_bad_input(box):
    with PrivateServer(box, options=FAST) as server, remote(40, server) as first:
        poll_until(first, lambda _: first.totals.frames)
        with remote(40, server) as second, pytest.raises(InputError, match="name Pal is taken"):
            poll_until(second, bool)


def test_private_arenas_follow_the_schedule(box):
    changes = {2: {"lag": 4, "opponent": "server-robot", "map": str(box)}}
    with closing(PrivateArenas(schedule(setup(200), changes), 2, speed=1000)) as arenas:
        arenas.start(trial(0, round_=1))
        arenas.start(trial(1, round_=2))
        poll_until(arenas, lambda it: len(it) == 2)
        logs = [read_entries(take_entries(game.pilot.view.logbook)) for game in arenas.games]
        prompt, lagged = (np.median(log["frame"] - log["echo"]) for log in logs)
        assert [arenas.scene(number).wall_map.columns for number in range(2)] == [32, 24]
        assert [[it.nick for it in game.pilot.view.others.values()] for game in arenas.games] == [
            ["Opponent"],
            ["Robo"],
        ]
        servers = [game.server for game in arenas.games]
        arenas.fly(trial().values, 2)
        poll_until(arenas, lambda _: arenas.scene(0).wall_map.columns == 24)
        servers += [game.server for game in arenas.games]
    assert prompt < 2 < 3 < lagged
    assert all(server.process.poll() is not None for server in servers)


def test_the_real_game_measures_what_the_arena_does(box):
    """The bounds are many standard errors wide, since a server cannot be seeded."""
    it = setup(1920, "sel")
    values, seeds = np.tile(it.pilot.genes.defaults, (20, 1)), np.arange(20)
    real = play(it, values, seeds)
    ours = trials.play(Setup(it.pilot, it.conditions, it.rules), values, seeds)
    assert real.keys() == ours.keys()
    assert np.array_equal(real["fitness"], real["frames_alive"] + 1000 * real["kills"])
    assert real["kills"].sum() > 0
    for name in ("frames", "frames_alive", "frames_both_alive"):
        assert np.mean(real[name]) == pytest.approx(np.mean(ours[name]), rel=0.3), name


def test_a_pilot_lowers_its_starting_shield_and_shoots(box):
    box.write_text(box.read_text() + "allowShields: yes\nplayerStartsShielded: yes\n")
    it = setup(500, "sel", map=str(box), opponent="idle")
    assert play(it, it.pilot.genes.defaults[None], np.arange(1))["kills"] > 0
