"""The client's handshake, controls and endings, without sockets."""

import pytest

from agent.xpilot.codec import commands, contact
from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.session.client import PATIENCE, ClientPhase, Datagram, XpilotClient
from agent.xpilot.session.events import DisconnectReason
from arena.bots.wire import Key

PORT = 15345


def reply(request, status=0, rest=b""):
    return Datagram(PORT, bytes.fromhex("4501f4ed") + bytes([request, status]) + rest)


@pytest.fixture
def playing(duel):
    client, _ = duel.play(duel.datagrams[:8])
    client.outgoing(0)
    return client


@pytest.mark.parametrize(
    ("received", "question"),
    [(0, contact.join_queue("Pal")), (3, commands.verify("Pal")), (5, commands.PLAY)],
)
def test_an_unanswered_step_is_repeated(duel, received, question):
    client, _ = duel.play(duel.datagrams[:received])
    assert client.outgoing(0)[-1].data == question
    assert client.outgoing(0.01) == []
    assert [datagram.data for datagram in client.outgoing(1)] == [question]


def test_options_are_asked_for_until_all_have_come():
    client = XpilotClient("Pal", PORT, 0)
    client.receive(reply(0x28, rest=b"friction:0\0maxPauseTime:3600\0"), 0)
    assert client.outgoing(1) == [(PORT, contact.LIST_OPTIONS)]
    client.receive(reply(0x28, rest=b"shotSpeed:21\0"), 1)
    assert client.outgoing(1) == [(PORT, contact.join_queue("Pal"))]
    assert client.options == {"friction": "0", "maxPauseTime": "3600", "shotSpeed": "21"}


@pytest.mark.parametrize(
    ("status", "reason", "rejoin", "words"),
    [
        (2, DisconnectReason.FULL, True, "full"),
        (5, DisconnectReason.LOCKED, True, "too many clients"),
        (12, DisconnectReason.WRONG_VERSION, False, "4.5.5"),
        (77, DisconnectReason.REFUSED, False, "77"),
    ],
)
def test_refusals(status, reason, rejoin, words):
    client = XpilotClient("Pal", PORT, 0)
    (disconnect,) = client.receive(reply(1, status), 0)
    assert (disconnect.reason, disconnect.rejoin) == (reason, rejoin)
    assert words in disconnect.message
    assert client.outgoing(1) == []


@pytest.mark.parametrize("returning", [False, True])
def test_a_name_is_taken_only_if_the_server_lists_it(returning):
    def listing(nick):
        return reply(0x21, rest=f"PLAYERS ( 1/ 8)..:\n 1... *2 {nick:<19}000     0\n\0".encode())

    client = XpilotClient("Pal", PORT, 0, options={}, returning=returning)
    assert client.receive(reply(1, 8), 0) == []
    assert client.outgoing(0) == [(PORT, contact.LIST_PLAYERS)]
    assert client.receive(listing("Pal two"), 0) == []
    assert client.outgoing(1) == [(PORT, contact.join_queue("Pal"))]
    client.receive(reply(1, 8), 1)
    (disconnect,) = client.receive(listing("PAL"), 1)
    assert (disconnect.reason, disconnect.rejoin) == (DisconnectReason.NAME_TAKEN, returning)


@pytest.mark.parametrize(
    ("text", "reason", "rejoin"),
    [
        (b"kicked out", DisconnectReason.KICKED, False),
        (b"timeout 08", DisconnectReason.DROPPED, True),
        (b"server exiting", DisconnectReason.SERVER_CLOSED, True),
        (b"shutting down: bedtime", DisconnectReason.SERVER_CLOSED, True),
        (b"Name already in use", DisconnectReason.NAME_TAKEN, False),
        (b"Not enough bases for players", DisconnectReason.FULL, True),
    ],
)
def test_farewells(duel, playing, text, reason, rejoin):
    quit_packet = Datagram(duel.game_port, b"\4" + text + b"\0")
    (disconnect,) = playing.receive(quit_packet, 0)
    assert (disconnect.reason, disconnect.rejoin) == (reason, rejoin)
    assert playing.receive(quit_packet, 0) == []  # a server sends it twice


def test_a_farewell_from_another_port_is_ignored(duel, playing):
    assert playing.receive(Datagram(duel.game_port + 1, b"\4kicked out\0"), 0) == []
    assert playing.phase is ClientPhase.PLAYING


def test_silence_counts_from_the_newest_frame(duel, playing):
    playing.receive(duel.datagrams[8], 5)
    assert playing.expire(4 + PATIENCE) == []
    (disconnect,) = playing.expire(5 + PATIENCE)
    assert (disconnect.reason, disconnect.rejoin) == (DisconnectReason.SILENCE, True)


def test_quitting_needs_no_answer(duel, playing):
    playing.quit(0)
    assert playing.outgoing(0) == [(duel.game_port, commands.QUIT)]
    assert playing.receive(duel.datagrams[8], 0) == []
    assert [disconnect.reason for disconnect in playing.expire(2)] == [DisconnectReason.LEFT]


def test_a_turn_is_sent_once_and_keys_stay_down(duel, playing):
    playing.control(PlayerInput(turn=5, thrust=True))
    (first,) = playing.outgoing(0)
    assert first.data.endswith(commands.keyboard(2, [Key.THRUST]) + bytes.fromhex("49fffb"))
    assert playing.outgoing(0) == []
    playing.receive(duel.datagrams[8], 0)
    (second,) = playing.outgoing(0)
    assert second.data.endswith(commands.keyboard(3, [Key.THRUST, Key.DUMMY]))
