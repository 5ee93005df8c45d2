"""Starting and stopping a real server, and what a player makes of its refusals and restarts."""

import socket
import subprocess
import sys
from pathlib import Path
from random import Random
from time import monotonic, sleep

import pytest

from agent.xpilot.codec import contact
from agent.xpilot.codec.commands import Controls
from agent.xpilot.codec.stream import Score
from agent.xpilot.lockstep import Lockstep
from agent.xpilot.server import HOST, Server, ServerError
from agent.xpilot.session.client import Client, Datagram
from agent.xpilot.session.connection import Connection, wait
from agent.xpilot.session.events import Died, Ended, Reason, Spawned

FAST = {"framesPerSecond": 100}


def until(connection, kind):
    deadline = monotonic() + 30
    while monotonic() < deadline:
        for event in connection.poll():
            if isinstance(event, kind):
                return event
        wait([connection], 0.05)
    pytest.fail(f"no {kind} in time")


def is_free(port):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def test_a_taken_name_is_final(box):
    with Server(box, options=FAST) as server, Connection(HOST, server.port, "Pal") as first:
        until(first, Spawned)
        with Connection(HOST, server.port, "Pal") as second:
            ending = until(second, Ended)
    assert (ending.reason, second.ended) == (Reason.NAME_TAKEN, ending)
    assert ending.message.startswith(f"{HOST}:{server.port}: the name Pal is taken")


def test_a_full_server_is_joined_once_it_has_room(write_map):
    one_base = write_map(["xxxxx", "x   x", "x _ x", "x   x", "xxxxx"])
    with Server(one_base, options=FAST) as server:
        with Connection(HOST, server.port, "Pal") as first:
            until(first, Spawned)
            second = Connection(HOST, server.port, "Mate", patience=1)
            while (ending := until(second, Ended)).reason is Reason.SILENCE:
                pass  # so short a patience can run out on a busy machine
            assert (ending.reason, ending.rejoin) == (Reason.FULL, True)
        with second:
            until(second, Spawned)


@pytest.mark.parametrize(
    ("stop", "reason"), [("terminate", Reason.SERVER_CLOSED), ("kill", Reason.SILENCE)]
)
def test_a_restarted_server_is_rejoined(box, stop, reason):
    patience = 1 if stop == "kill" else 20
    with (
        Server(box, options=FAST) as server,
        Connection(HOST, server.port, "Pal", patience=patience) as connection,
    ):
        until(connection, Spawned)
        server.sync()  # SIGTERM can hang a server that is busy admitting a player
        getattr(server.process, stop)()
        server.process.wait(30)
        assert until(connection, Ended).reason is reason
        with Server(box, options={**FAST, "shotSpeed": 9}, port=server.port):
            until(connection, Spawned)
            assert connection.client.options["shotSpeed"] == "9"


def test_a_wrong_version_is_final(box):
    with Server(box) as server, socket.socket(type=socket.SOCK_DGRAM) as link:
        link.settimeout(30)
        link.sendto(b"\x46" + contact.LIST_OPTIONS[1:], (HOST, server.port))
        client = Client("Pal", server.port, 0)
        (ending,) = client.receive(Datagram(server.port, link.recv(4096)), 0)
    assert (ending.reason, ending.rejoin) == (Reason.WRONG_VERSION, False)


def test_deaths_add_up_over_a_bad_link(box):
    random, events, held = Random(3), [], []
    with Server(box, stepped=True) as server, socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((HOST, 0))
        link.setblocking(False)
        client = Client("Pal", server.port, 0, patience=1e6)
        for tick in range(4000):
            now = tick / 16
            client.control(Controls(thrust=tick < 3500))
            for port, data in client.outgoing(now):
                for _ in range(random.choice([0, 1, 1, 1, 2])):
                    link.sendto(data, (HOST, port))
            server.sync()
            server.tick()
            server.sync()
            while datagram := _waiting(link):
                held += [datagram] * random.choice([0, 1, 1, 1, 2])
            random.shuffle(held)
            while held and random.random() < 0.8:
                events += client.receive(held.pop(), now)
    assert not any(isinstance(event, Ended) for event in events)
    lives = [event.life for event in events if isinstance(event, Score)]
    assert sum(isinstance(event, Died) for event in events) == lives[-1] > 5
    assert client.missed_frames > 0


def _waiting(link):
    try:
        data, (_, port) = link.recvfrom(65535)
    except BlockingIOError:
        return None
    return Datagram(port, data)


def test_a_server_does_not_outlive_a_killed_parent(box):
    script = (
        "import pathlib, sys; from agent.xpilot.server import Server;"
        "server = Server(pathlib.Path(sys.argv[1])); print(server.port, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, box],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as parent:
        port = int(parent.stdout.readline())
        assert not is_free(port)
        parent.kill()
    deadline = monotonic() + 30
    while not is_free(port):
        assert monotonic() < deadline
        sleep(0.02)


def test_a_server_that_dies_is_an_error(box):
    with Server(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        server.process.kill()
        server.process.wait()
        with pytest.raises(ServerError, match="xpilots has stopped"):
            game.step([Controls()])


def test_a_map_saved_on_windows_is_the_same_map(box):
    def world():
        with Server(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
            game.spawn()
            client = game.connections[0].client
            return client.world, client.options["gravity"]

    clean = world()
    box.write_text(box.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert world() == clean


def test_unusable_maps_are_named(write_map, tmp_path):
    with pytest.raises(ServerError, match=r"cannot read the map .*missing\.xp"):
        Server(tmp_path / "missing.xp")
    (tmp_path / "notes.xp").write_text("gravity: 0\n")
    with pytest.raises(ServerError, match="no mapData"):
        Server(tmp_path / "notes.xp")
    with pytest.raises(ServerError, match=r"has no bases"):
        Server(write_map(["xxx", "x x", "xxx"]))


def test_a_map_needs_a_base_for_each_ship(write_map):
    server = Server(write_map(["xxx", "x_x", "xxx"]), stepped=True, robot=True)
    with server, Lockstep(server, ["Pal"]) as game, pytest.raises(ServerError, match="2 bases"):
        game.spawn()


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ServerError, match="not on PATH"):
        Server(tmp_path / "any.xp")
