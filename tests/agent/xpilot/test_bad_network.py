"""Damaged, lost, repeated and reordered datagrams."""

from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.xpilot.codec import contact
from agent.xpilot.codec.frames import ServerFrame, StreamSlice, decode_datagram
from agent.xpilot.codec.stream import ReliableStream
from agent.xpilot.codec.wire import DamagedError
from agent.xpilot.session.client import Datagram
from agent.xpilot.session.events import Death, Disconnected, DisconnectReason
from tests.agent.xpilot.logs import only, view_of

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
HANDSHAKE = 6  # datagrams before the first frame


def slices_of(capture):
    server_map = capture.play()[0].server_map
    return [
        part
        for port, data in capture.datagrams
        if port == capture.game_port
        for part in decode_datagram(data, server_map)
        if isinstance(part, StreamSlice)
    ]


def damage(data, random):
    start = random.randrange(len(data))
    end = random.choice([start, start + 1, start + 4, len(data)])
    return data[:start] + random.randbytes(random.choice([0, 1, 1, 4])) + data[end:]


@quick
@given(
    noise=st.binary(max_size=200),
    kind=st.sampled_from([b"", b"\x06", b"\x2a", b"\x45\x01\xf4\xed"]),
)
def test_noise_raises_only_the_one_error(duel, noise, kind):
    server_map = duel.play(duel.datagrams[:HANDSHAKE])[0].server_map
    with suppress(DamagedError):
        assert isinstance(decode_datagram(kind + noise, server_map), list)
    with suppress(DamagedError):
        assert isinstance(contact.decode_reply(kind + noise), contact.Reply)
    with suppress(DamagedError):
        assert isinstance(ReliableStream().feed(StreamSlice(0, 0, noise)), list)


def test_a_frame_cut_anywhere_is_damaged(duel):
    server_map = duel.play()[0].server_map
    frames = [data for _, data in duel.datagrams[HANDSHAKE:-1]]
    longest = max((data for data in frames if len(decode_datagram(data, server_map)) == 1), key=len)
    for size in range(1, len(longest)):
        with pytest.raises(DamagedError):
            decode_datagram(longest[:size], server_map)


@quick
@given(random=st.randoms(use_true_random=True), share=st.sampled_from([0.05, 0.5]))
def test_a_client_survives_damage_and_ends_once(capture, random, share):
    datagrams = [
        Datagram(port, damage(data, random) if random.random() < share else data)
        for port, data in capture.datagrams
    ]
    client, events = capture.play(datagrams)
    client.outgoing(0)
    events += client.expire(60)
    assert [event for event in events if isinstance(event, Disconnected)] == events[-1:] != []


@quick
@given(random=st.randoms(use_true_random=True))
def test_the_stream_is_the_same_however_it_is_cut_and_shuffled(capture, random):
    whole = b"".join(piece.data for piece in slices_of(capture))
    stream, records = ReliableStream(), []
    while stream.byte_count < len(whole):
        start = max(0, stream.byte_count + random.randint(-40, 20))
        records += stream.feed(StreamSlice(start, 0, whole[start : start + random.randint(0, 60)]))
    assert records == ReliableStream().feed(StreamSlice(0, 0, whole))
    assert len(records) > 10


@quick
@given(random=st.randoms(use_true_random=True))
def test_loss_repeats_and_reordering_change_no_count(capture, random):
    game = list(enumerate(capture.datagrams[HANDSHAKE:-1]))
    arrivals = [
        (index + random.uniform(0, 6), datagram)
        for index, datagram in game
        for _ in range(random.choice([0, 1, 1, 2]))
    ]
    stale = random.sample(capture.datagrams[:HANDSHAKE], 3)
    resent = [d for _, d in game]  # as a server repeats what was not acknowledged
    _, events = capture.play(
        [*capture.datagrams[:HANDSHAKE], *(d for _, d in sorted(arrivals)), *stale, *resent]
    )
    numbers = [event.number for event in events if isinstance(event, ServerFrame)]
    assert all(a < b for a, b in pairwise(numbers))
    assert view_of(events).missed_frames == numbers[-1] - numbers[0] + 1 - len(numbers)
    assert [(death.player, death.by) for death in only(Death, events)] == [(2, 1), (1, 2)]
    assert not only(Disconnected, events)


def test_a_server_whose_frames_cannot_be_read_is_named_as_such(duel):
    foreign = [Datagram(port, data[:20] + b"\0\0" + data[20:]) for port, data in duel.datagrams]
    client, _ = duel.play(duel.datagrams[:HANDSHAKE] + foreign[HANDSHAKE : HANDSHAKE + 3])
    (disconnect,) = client.expire(60)
    assert disconnect.reason is DisconnectReason.GARBLED


def test_an_unknown_record_ends_the_visit(duel):
    opening = duel.datagrams[:3]
    slice_with_type_99 = bytes.fromhex("2a 0001 00000000 00000000 63")
    _, events = duel.play([*opening, Datagram(duel.game_port, slice_with_type_99)])
    assert [(event.reason, event.rejoin) for event in events] == [(DisconnectReason.GARBLED, True)]


def test_options_that_the_server_cut_off_are_dropped():
    header = bytes.fromhex("4501f4ed2800")
    overlong = b"defaultShipShape:".ljust(80, b"(")
    reply = contact.decode_reply(header + b"a:1\0" + overlong + b"b:x:y\0shotSpeed:2")
    assert reply.content == {"a": "1", "b": "x:y"}
