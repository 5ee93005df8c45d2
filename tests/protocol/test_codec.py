import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol import messages as m
from protocol.bias import Biasing
from protocol.codec import TO_AGENT, TO_LEARNER, VERSION, MessageError, VersionError, encode
from protocol.genes import MAX_VALUES

names = st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=64)
counts = st.integers(0, 2**63 - 1)
numbers = st.floats(-m.MAX_FITNESS, m.MAX_FITNESS)
amounts = st.floats(0, m.MAX_FITNESS)


def few(items):
    return st.lists(items, max_size=4).map(tuple)


keys = st.builds(m.TrialKey, round=counts, trial=counts)
measures = st.dictionaries(names, numbers, max_size=3)
results = st.builds(m.TrialResult, key=keys, fitness=numbers, bias=numbers, measures=measures)
jobs = st.builds(
    m.Job,
    **dict.fromkeys(("run", "pilot", "fingerprint"), names),
    **dict.fromkeys(("lowest_fitness", "highest_fitness"), numbers),
    bits=st.integers(1, 10_000),
    rules=st.dictionaries(names, counts | names, max_size=3),
    play_seconds=amounts,
)
to_learner = st.one_of(
    st.just(m.Goodbye()),
    st.builds(m.TrialResults, run=names, results=few(results)),
    st.builds(
        m.Status,
        **dict.fromkeys(("sequence", "start", "ready_for"), counts),
        **dict.fromkeys(("name", "fingerprint", "run"), names),
        arenas=st.integers(1, m.MAX_ARENAS),
        population=st.tuples(counts, counts),
        trial_seconds=amounts,
        stats=st.builds(m.Stats, fps=amounts, kills=counts),
        flight=st.builds(m.Flight, champion=names, seconds=amounts),
    ),
)
to_agent = st.one_of(
    st.builds(m.Welcome, job=jobs, start=counts),
    st.builds(m.Refusal, reason=names),
    st.builds(m.Receipt, run=names, keys=few(keys)),
    st.builds(
        m.Population,
        run=names,
        round=counts,
        first=counts,
        chromosomes=st.binary(),
        sim_fitness=few(numbers),
        seeds=few(counts),
    ),
    st.builds(
        m.Orders,
        run=names,
        sequence=st.tuples(counts, counts, counts),
        rounds_done=counts,
        trials=few(counts),
        champion=st.none() | st.builds(m.Champion, id=names, round=counts, chromosome=st.binary()),
    ),
)
letters = st.tuples(st.just(TO_LEARNER), to_learner) | st.tuples(st.just(TO_AGENT), to_agent)


@given(letters)
def test_every_message_round_trips_and_only_in_its_own_direction(letter):
    decoder, message = letter
    assert decoder.decode(encode(message)) == message
    with pytest.raises(MessageError):
        (TO_AGENT if decoder is TO_LEARNER else TO_LEARNER).decode(encode(message))


@given(letters, st.data())
def test_failure_11_a_truncated_or_padded_message_gives_one_typed_error(letter, data):
    decoder, frame = letter[0], encode(letter[1])
    for broken in (frame[: data.draw(st.integers(0, len(frame) - 1))], frame + b"\0"):
        with pytest.raises(MessageError):
            decoder.decode(broken)


@given(letters)
def test_a_message_with_any_byte_changed_is_valid_or_refused_in_printable_words(letter):
    decoder, frame = letter[0], encode(letter[1])
    for place in range(min(len(frame), 150)):
        byte = bytes([(frame[place] + 1 + 37 * place % 255) % 256])
        try:
            outcome = decoder.decode(frame[:place] + byte + frame[place + 1 :]).kind
        except MessageError as error:
            outcome = str(error)
        assert m.Refusal(reason=outcome)


def with_result(**changes):
    result = {"key": {"round": 1, "trial": 0}, "fitness": 1.0, "bias": 1.0} | changes
    return msgpack.packb((VERSION, {"kind": "results", "run": "r", "results": [result]}))


BAD_FRAMES = {
    "empty": b"",
    "text": b"GET / HTTP/1.1",
    "no version": msgpack.packb(("1", {"kind": "goodbye"})),
    "true for a version": msgpack.packb((True, {"kind": "goodbye"})),
    "unknown kind": msgpack.packb((VERSION, {"kind": "\x1b[2J"})),
    "unknown field": msgpack.packb((VERSION, {"kind": "goodbye", "a\nb": 1})),
    "deep": b"\x92\x01" + b"\x91" * 100_000 + b"\xc0",
    "deep but allowed by msgpack": b"\x92\x01" + b"\x91" * 500 + b"\xc0",
    "claims four billion items": b"\x92\x01\xdd\xff\xff\xff\xff",
    "oversized": bytes(TO_LEARNER.max_bytes + 1),
    "extension": with_result(fitness=msgpack.ExtType(1, b"x")),
    "nan": with_result(fitness=float("nan")),
    "infinite bias": with_result(bias=float("inf")),
    "huge": with_result(fitness=1e101),
    "text for a number": with_result(fitness="1"),
    "nan measure": with_result(measures={"kills": float("nan")}),
    "control character": with_result(measures={"a\nb": 1.0}),
    "many measures": with_result(measures=dict.fromkeys(map(str, range(1025)), 1.0)),
    "negative trial": with_result(key={"round": 1, "trial": -1}),
    "beyond sqlite": with_result(key={"round": 2**63, "trial": 0}),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_bad_frame_is_refused_in_one_printable_line(name):
    assert TO_LEARNER.decode(with_result())
    with pytest.raises(MessageError) as refusal:
        TO_LEARNER.decode(BAD_FRAMES[name])
    assert str(refusal.value).isprintable()


def test_another_version_is_named_whatever_its_fields():
    with pytest.raises(VersionError, match=f"version 99 meets version {VERSION}"):
        TO_LEARNER.decode(msgpack.packb((99, "anything")))


def test_failure_11_the_largest_messages_round_trip():
    size, rng = m.MAX_POPULATION, np.random.default_rng(0)
    population = m.Population(
        run="r",
        round=1,
        first=0,
        chromosomes=rng.bytes(m.PART_BYTES + 4 * MAX_VALUES),
        sim_fitness=tuple(rng.random(size).tolist()),
        seeds=(2**63 - 1,) * size,
    )
    assert TO_AGENT.decode(encode(population)) == population
    longest = {chr(0x20000 + index) * 64: 1.0 for index in range(m.MAX_MEASURES)}
    result = m.TrialResult(
        key=m.TrialKey(round=1, trial=1), fitness=1.0, bias=1.0, measures=longest
    )
    report = m.TrialResults(run="r", results=(result,) * (m.MAX_MEASURES_SENT // m.MAX_MEASURES))
    assert TO_LEARNER.decode(encode(report)) == report


@given(st.sampled_from(Biasing), st.floats(0, 1e6), st.floats(1e-3, 1e6))
def test_a_bias_turns_simulated_fitness_into_live(biasing, live, simulated):
    bias = biasing.between(live, simulated)
    assert biasing.apply(simulated, bias) == pytest.approx(live, abs=1e-6)
    assert biasing.apply(simulated, biasing.neutral) == simulated


def test_the_bias_of_a_chromosome_with_no_simulated_fitness_is_one():
    assert Biasing.RATIO.between(500.0, 0.0) == 1
