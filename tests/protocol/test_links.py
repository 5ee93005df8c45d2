"""Real sockets on loopback, with and without CURVE."""

import errno
import os
import socket
from contextlib import ExitStack, closing
from dataclasses import replace

import msgpack
import pytest
import zmq
from structlog.testing import capture_logs

from protocol.codec import TO_AGENT, TO_LEARNER, encode
from protocol.messages import PART_BYTES, Goodbye, Population, Refusal
from protocol.plumbing.errors import InputError
from protocol.plumbing.throttle import QUIET_SECONDS, Throttle
from protocol.transport.keys import AgentKeys, LearnerKeys, add_agent, make_keys, revoke_agent
from protocol.transport.links import AgentLink, LearnerLink
from protocol.transport.sockets import Gate, connect, outlasting_a_burst
from tests.processes import free_port, wait_until

HELLO = Refusal(reason="hello")
PART = Population(
    run="r", round=1, first=0, chromosomes=bytes(PART_BYTES), sim_fitness=(), seeds=()
)


class Ends:
    def __init__(self, stack, logs):
        self._stack, self._logs = stack, logs

    def learner(self, keys=None, address="tcp://127.0.0.1:*"):
        gate = self._stack.enter_context(closing(Gate(keys and LearnerKeys.load(keys))))
        return LearnerLink(gate, address)

    def agent(self, address, keys=None):
        return self._stack.enter_context(closing(AgentLink(address, keys)))

    def bare(self, address):
        context = zmq.Context()
        self._stack.callback(context.destroy, linger=0)
        self._socket = context.socket(zmq.DEALER)
        self._socket.routing_id = b"bare"
        self._socket.connect(address)
        return self._socket

    def reasons(self, event):
        return [it["reason"] for it in self._logs if it["event"] == event]


@pytest.fixture
def ends():
    with ExitStack() as stack, capture_logs() as logs:
        yield Ends(stack, logs)


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys")
    return tmp_path / "keys"


def knock(agent, learner):
    """One try. Returns the ids of those whom the learner heard."""
    agent.receive(0)
    agent.send(Goodbye())
    return [sender for sender, _ in learner.receive(0.02)]


def introduce(agent, learner, known=()):
    return wait_until(lambda: set(knock(agent, learner)) - set(known)).pop()


@pytest.mark.parametrize("encrypted", [False, True])
def test_failure_6_each_link_has_an_id_of_its_own_and_gets_only_its_replies(ends, keys, encrypted):
    learner = ends.learner(keys if encrypted else None)
    one, two = (ends.agent(learner.address, encrypted and AgentKeys.load(keys)) for _ in range(2))
    first = introduce(one, learner)
    second = introduce(two, learner, [first])
    learner.send(first, HELLO)
    learner.send(second, PART)
    assert wait_until(lambda: one.receive(0.1)) == [HELLO]
    assert wait_until(lambda: two.receive(0.1)) == [PART]


@pytest.mark.parametrize(
    ("fault", "learner_says", "agent_says"),
    [
        ("unlisted", "not admitted", "does not admit"),
        ("wrong learner", "handshake failed", "have other keys"),
        ("no key", "handshake failed", "may require --keys"),
        ("learner has none", "handshake failed", "or none"),
    ],
)
def test_failure_12_a_wrong_key_is_refused_and_both_ends_say_why(
    ends, keys, tmp_path, monkeypatch, fault, learner_says, agent_says
):
    monkeypatch.setattr("protocol.transport.links.SILENCE_SECONDS", 0.5)
    make_keys(tmp_path / "other")
    good, other = AgentKeys.load(keys), AgentKeys.load(tmp_path / "other")
    learner = ends.learner(None if fault == "learner has none" else keys)
    held = {"unlisted": replace(good, own=other.own), "no key": None, "learner has none": good}
    agent = ends.agent(learner.address, held.get(fault, replace(good, learner=other.learner)))

    def both_have_spoken():
        assert not knock(agent, learner)
        return ends.reasons("agent_refused") and ends.reasons("connection_refused")

    wait_until(both_have_spoken)
    assert learner_says in ends.reasons("agent_refused")[0]
    assert agent_says in ends.reasons("connection_refused")[0]


def test_a_port_that_hangs_up_while_the_learner_restarts_is_not_blamed_on_keys(ends, keys):
    with closing(Gate(LearnerKeys.load(keys))) as gate:
        learner = LearnerLink(gate, "tcp://127.0.0.1:*")
        agent = ends.agent(learner.address, AgentKeys.load(keys))
        learner.send(introduce(agent, learner), HELLO)
        wait_until(lambda: agent.receive(0.1))
    with socket.create_server(("127.0.0.1", int(learner.address.rpartition(":")[2]))) as proxy:
        for _ in range(3):
            proxy.accept()[0].close()
            agent.receive(0.05)
    assert not ends.reasons("connection_refused")


@pytest.mark.parametrize("families", [["AF_INET6"], ["AF_INET6", "AF_INET"], ["AF_INET"]])
def test_ipv6_is_used_for_a_name_that_has_no_other_address(monkeypatch, families):
    found = [(getattr(socket, family),) for family in families]
    monkeypatch.setattr("protocol.transport.sockets.getaddrinfo", lambda *_: found)
    monkeypatch.setattr("protocol.transport.sockets._only_ipv6", {})
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        connect(dealer, f"tcp://localhost:{free_port()}", None)
        assert dealer.ipv6 == ("AF_INET" not in families)


def test_a_revoked_agent_is_cut_off_and_let_in_again_with_no_restart(ends, keys, monkeypatch):
    learner = ends.learner(keys)
    lab = AgentKeys.load(add_agent(keys, "lab"))
    agent = ends.agent(learner.address, lab)
    introduce(agent, learner)
    admission = (keys / "learner/admitted/lab.key").read_bytes()
    revoke_agent(keys, "lab")

    def replies():
        agent.send(Goodbye())
        learner.receive(0.02)
        return agent.receive(0.02)

    assert "revoked" in wait_until(replies)[0].reason
    monkeypatch.setattr("protocol.transport.links.SILENCE_SECONDS", 0.5)
    restarted = ends.agent(learner.address, lab)

    def refused_anew():
        assert not knock(restarted, learner)
        return ends.reasons("connection_refused")

    wait_until(refused_anew)
    (keys / "learner/admitted/lab.key").write_bytes(admission)
    assert introduce(restarted, learner)


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "eth0"])
def test_only_loopback_is_open_without_keys(ends, host):
    with pytest.raises(InputError, match="needs --keys"):
        ends.learner(address=f"tcp://{host}:5555")


@pytest.mark.parametrize(
    "address",
    ["", "127.0.0.1:5555", "tcp://127.0.0.1", "tcp://127.0.0.1:70000", "ipc://x", "tcp://:5555"],
)
def test_an_unusable_address_is_refused_at_both_ends(ends, address):
    with pytest.raises(InputError):
        ends.learner(address=address)
    with pytest.raises(InputError):
        ends.agent(address)


def test_a_port_in_use_is_named(ends):
    first = ends.learner()
    with pytest.raises(InputError, match="in use"):
        ends.learner(address=first.address)


def test_a_flood_of_bad_messages_is_counted_and_seldom_logged(ends, monkeypatch):
    monkeypatch.setattr("protocol.plumbing.throttle.QUIET_SECONDS", 1e6)
    learner = ends.learner()
    sender = ends.bare(learner.address)
    for _ in range(100):
        sender.send(b"junk")
        sender.send_multipart([encode(Goodbye())] * 2)
    sender.send(bytes(TO_LEARNER.max_bytes + 1))
    sender.send(encode(Goodbye()))
    assert [message for _, message in wait_until(lambda: learner.receive(0.1))] == [Goodbye()]
    assert learner.warnings.counts["message_refused"] == 201
    assert len(ends.reasons("message_refused")) == 1


def test_an_agent_of_another_version_is_told_so(ends):
    learner = ends.learner()
    sender = ends.bare(learner.address)
    sender.send(msgpack.packb((99, {})))
    wait_until(lambda: learner.receive(0.05) or sender.poll(0))
    assert "version 99" in TO_AGENT.decode(sender.recv()).reason


def test_failures_9_and_10_a_stalled_reader_blocks_nobody_and_resumes(ends, monkeypatch):
    monkeypatch.setattr("protocol.transport.links.SILENCE_SECONDS", 1e6)
    learner = ends.learner()
    stalled, other = ends.agent(learner.address), ends.agent(learner.address)
    stalled_id = introduce(stalled, learner)
    other_id = introduce(other, learner, [stalled_id])
    for _ in range(2000):
        learner.send(stalled_id, PART)
    queued = 2000 - learner.skipped_sends
    assert 0 < queued < 1000
    learner.send(other_id, HELLO)
    assert wait_until(lambda: other.receive(0.1)) == [HELLO]
    read = []
    wait_until(lambda: read.extend(stalled.receive(0.1)) or len(read) == queued)
    wait_until(lambda: learner.send(stalled_id, HELLO) or HELLO in stalled.receive(0.1))


def test_a_send_to_nobody_is_skipped_at_both_ends(ends):
    with closing(Gate(None)) as gate:
        learner = LearnerLink(gate, "tcp://127.0.0.1:*")
        learner.send("00ff", HELLO)
    assert learner.skipped_sends == 1
    ends.agent(learner.address).send(Goodbye())  # and returns at once


def test_a_throttle_says_how_many_it_held_back():
    throttle = Throttle()
    with capture_logs() as logs:
        for now in (0, 1, 2, QUIET_SECONDS):
            throttle.warn(now, "one")
        throttle.warn(QUIET_SECONDS, "two")
    said = [(it["event"], it.get("not_logged")) for it in logs]
    assert said == [("one", None), ("one", 2), ("two", None)]


def test_work_that_found_no_free_file_is_tried_again_but_no_other():
    causes = [errno.ENOSPC, errno.EMFILE]

    def work():
        raise OSError(cause := causes.pop(), os.strerror(cause))

    with pytest.raises(OSError, match="No space"):
        outlasting_a_burst(work)


def test_an_agent_that_knocked_anew_at_a_busy_learner_is_still_one_agent(ends, monkeypatch):
    monkeypatch.setattr("protocol.transport.links.SILENCE_SECONDS", 0.05)
    learner = ends.learner()
    agent, senders = ends.agent(learner.address), set()
    for _ in range(20):  # it rebuilds its socket several times, and the learner reads nothing
        agent.send(Goodbye())
        agent.receive(0.02)
    monkeypatch.undo()

    def heard():
        agent.send(Goodbye())
        senders.update(sender for sender, _ in learner.receive(0.05))
        return senders

    wait_until(heard)
    for _ in range(5):
        heard()
    assert len(senders) == 1
