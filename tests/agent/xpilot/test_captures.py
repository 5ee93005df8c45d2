"""The codec and the client against recorded conversations with a real server."""

from agent.xpilot.codec import commands
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.codec.stream import PlayerScore, ScoreNotice, ServerPlayer
from agent.xpilot.session.client import ClientPhase
from agent.xpilot.session.events import (
    Death,
    DeathCause,
    DisconnectReason,
    Joined,
    Spawned,
)
from arena.bots.wire import Key
from arena.units import BLOCK_PIXELS
from tests.agent.xpilot.logs import only, own_deaths, view_of


def test_map_and_players(capture):
    _, events = capture.play()
    (joined,) = only(Joined, events)
    server_map, expected = joined.server_map, capture.expected
    for name in ("name", "width", "height", "fps"):
        assert getattr(server_map, name) == expected["map"][name]
    assert "".join(server_map.rows).count("x") == expected["map"]["wall_blocks"]
    assert len(server_map.base_headings) == expected["map"]["bases"]
    assert joined.me.id == expected["my_id"]
    players = [joined.me, *only(ServerPlayer, events)]
    assert {str(player.id): player.nick for player in players} == expected["players"]


def test_frames(capture):
    client, events = capture.play()
    frames = {frame.number: frame for frame in only(ServerFrame, events)}
    found = {"count": len(frames), "first": min(frames), "last": max(frames)}
    assert found == capture.expected["frames"]
    assert view_of(events).missed_frames == 0
    radar_cell = client.server_map.width * BLOCK_PIXELS / 256
    for sample in capture.expected["samples"]:
        frame, own = frames[sample["frame"]], sample["self"]
        assert frame.key_echo == sample["key_echo"]
        assert frame.own == (
            *(own[name] for name in ("x", "y", "vx", "vy", "dir", "fuel")),
            bool(own["status"] & 1),
            bool(own["status"] & 8),
        )
        others = {int(i): (*ship, False) for i, ship in sample["ships"].items() if i != "1"}
        assert frame.ships == others
        assert sorted(map(list, frame.shots)) == sample["shots"]
        assert frame.radar == [(x * radar_cell, y * radar_cell) for x, y in sample["radar"]]


def test_kills_deaths_and_scores(capture):
    _, events = capture.play()
    expected = capture.expected
    assert view_of(events).kills == len(expected["kill_frames"])
    assert [death for death in only(Death, events) if death.player != 1] == [
        Death(frame, 2, DeathCause.SHOT, 1) for frame in expected["kill_frames"]
    ]
    assert own_deaths(events) == [
        Death(frame, 1, DeathCause.SHOT, 2) for frame in expected["death_frames"]
    ]
    spawns = [expected["frames"]["first"], *expected["respawn_frames"]]
    assert only(Spawned, events) == [Spawned(frame) for frame in spawns]
    assert only(ScoreNotice, events) == [
        ScoreNotice(notice[1], notice[-1]) for notice in expected["score_notices"]
    ]
    scores = {
        str(score.player): {"hundredths": score.hundredths, "life": score.life}
        for score in only(PlayerScore, events)
    }
    assert scores == expected["final_scores"]


def test_the_visit_ends_as_recorded(capture):
    client, events = capture.play()
    assert events[-1].reason is DisconnectReason.LEFT
    assert client.phase is ClientPhase.ENDED


def test_acknowledgements_are_those_that_the_server_accepted(capture):
    client, _ = capture.play([])
    acks = []
    for datagram in capture.datagrams:
        client.receive(datagram, 0)
        acks += [data[:9] for _, data in client.outgoing(0) if data[0] == 43]
    assert acks == [data[:9] for data in capture.sent if data[0] == 43]
    assert int.from_bytes(acks[-1][1:5]) == capture.expected["reliable_bytes"]


def test_keyboard_packets_are_those_that_the_server_accepted(capture):
    keyboards = [data[:14] for data in capture.sent if data[0] == 24]
    choices = [(), (Key.FIRE,), (Key.THRUST,), (Key.FIRE, Key.THRUST)]
    used = {
        keys
        for sequence, packet in enumerate(keyboards, 1)
        for keys in choices
        if commands.keyboard(sequence, keys) == packet
    }
    assert used >= set(choices[:3])
