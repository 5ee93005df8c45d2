"""Starting and stopping a real server, and what a player makes of its refusals and restarts."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from random import Random
from time import monotonic, sleep

import pytest

from agent.xpilot.arenas.private import Lockstep
from agent.xpilot.codec import contact
from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.stream import PlayerScore
from agent.xpilot.server import HOST, PrivateServer, ServerError
from agent.xpilot.session.client import Datagram, XpilotClient
from agent.xpilot.session.connection import ServerConnection, wait
from agent.xpilot.session.events import Disconnected, DisconnectReason, Spawned
from protocol.plumbing.errors import InputError
from tests.agent.xpilot.logs import own_deaths, step, view_of

PATIENCE = "agent.xpilot.session.client.PATIENCE"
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
    with (
        PrivateServer(box, options=FAST) as server,
        ServerConnection(HOST, server.port, "Pal") as first,
    ):
        until(first, Spawned)
        with ServerConnection(HOST, server.port, "Pal") as second:
            disconnect = until(second, Disconnected)
    assert (disconnect.reason, second.ended) == (DisconnectReason.NAME_TAKEN, disconnect)
    assert disconnect.message.startswith(f"{HOST}:{server.port}: the name Pal is taken")


def test_many_players_join_at_once_from_one_address(write_map):
    five_bases = write_map(["xxxxxxxxxxxx", "x _ _ _ _ _x", "xxxxxxxxxxxx"])
    with PrivateServer(five_bases, options=FAST) as server, ExitStack() as stack:
        players = [
            stack.enter_context(ServerConnection(HOST, server.port, f"Pal{n}")) for n in range(5)
        ]
        while not all(player.client.frame_number for player in players):
            wait(players, 0.05)
            assert not [e for p in players for e in p.poll() if isinstance(e, Disconnected)]


@pytest.mark.parametrize(("bases", "rejoin"), [("_ _", False), ("0 1", True)])
def test_a_team_server_says_that_its_free_bases_are_the_robots(write_map, bases, rejoin):
    teams = write_map(["xxxxxxx", f"x {bases} x", "xxxxxxx"])
    with PrivateServer(teams, options={**FAST, "teamPlay": True}) as server, ExitStack() as stack:
        if rejoin:
            until(stack.enter_context(ServerConnection(HOST, server.port, "First")), Spawned)
        player = stack.enter_context(ServerConnection(HOST, server.port, "Pal"))
        disconnect = until(player, Disconnected)
    assert (disconnect.reason, disconnect.rejoin) == (DisconnectReason.NO_TEAM, rejoin)
    assert "+reserveRobotTeam" in disconnect.message


def test_a_full_server_is_joined_once_it_has_room(write_map, monkeypatch):
    one_base = write_map(["xxxxx", "x   x", "x _ x", "x   x", "xxxxx"])
    with PrivateServer(one_base, options=FAST) as server:
        with ServerConnection(HOST, server.port, "Pal") as first:
            until(first, Spawned)
            monkeypatch.setattr(PATIENCE, 1)
            second = ServerConnection(HOST, server.port, "Mate")
            while (disconnect := until(second, Disconnected)).reason is DisconnectReason.SILENCE:
                pass  # so short a patience can run out on a busy machine
            assert (disconnect.reason, disconnect.rejoin) == (DisconnectReason.FULL, True)
        with second:
            until(second, Spawned)


@pytest.mark.parametrize(
    ("stop", "reason"),
    [("terminate", DisconnectReason.SERVER_CLOSED), ("kill", DisconnectReason.SILENCE)],
)
def test_a_restarted_server_is_rejoined(box, stop, reason, monkeypatch):
    monkeypatch.setattr(PATIENCE, 1 if stop == "kill" else 20)
    with (
        PrivateServer(box, options=FAST) as server,
        ServerConnection(HOST, server.port, "Pal") as connection,
    ):
        until(connection, Spawned)
        server.sync()  # SIGTERM can hang a server that is busy admitting a player
        getattr(server.process, stop)()
        server.process.wait(30)
        assert until(connection, Disconnected).reason is reason
        with PrivateServer(box, options={**FAST, "shotSpeed": 9}, port=server.port):
            until(connection, Spawned)
            assert connection.client.options["shotSpeed"] == "9"


def test_a_wrong_version_is_final(box):
    with PrivateServer(box) as server, socket.socket(type=socket.SOCK_DGRAM) as link:
        link.settimeout(30)
        link.sendto(b"\x46" + contact.LIST_OPTIONS[1:], (HOST, server.port))
        client = XpilotClient("Pal", server.port, 0)
        (disconnect,) = client.receive(Datagram(server.port, link.recv(4096)), 0)
    assert (disconnect.reason, disconnect.rejoin) == (DisconnectReason.WRONG_VERSION, False)


def test_deaths_add_up_over_a_bad_link(box, monkeypatch):
    monkeypatch.setattr(PATIENCE, 1e6)
    random, events, held = Random(3), [], []
    with PrivateServer(box, stepped=True) as server, socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((HOST, 0))
        link.setblocking(False)
        client = XpilotClient("Pal", server.port, 0)
        for tick in range(4000):
            now = tick / 16
            client.control(PlayerInput(thrust=tick < 3500))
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
    assert not any(isinstance(event, Disconnected) for event in events)
    lives = [event.life for event in events if isinstance(event, PlayerScore)]
    assert len(own_deaths(events)) == lives[-1] > 5
    assert view_of(events).missed_frames > 0


def _waiting(link):
    try:
        data, (_, port) = link.recvfrom(65535)
    except BlockingIOError:
        return None
    return Datagram(port, data)


def test_a_server_does_not_outlive_a_killed_parent(box):
    script = (
        "import pathlib, sys; from agent.xpilot.server import PrivateServer;"
        "server = PrivateServer(pathlib.Path(sys.argv[1]));"
        "print(server.port, flush=True); input()"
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
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        server.process.kill()
        server.process.wait()
        with pytest.raises(ServerError, match="xpilots has stopped"):
            step(game, [PlayerInput()])


def test_a_map_saved_on_windows_is_the_same_map(box):
    def server_map():
        with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
            game.spawn()
            client = game.connections[0].client
            return client.server_map, client.options["gravity"]

    clean = server_map()
    box.write_text(box.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert server_map() == clean


def test_unusable_maps_are_named(write_map, tmp_path):
    with pytest.raises(InputError, match=r"cannot read the map .*missing\.xp"):
        PrivateServer(tmp_path / "missing.xp")
    (tmp_path / "notes.xp").write_text("gravity: 0\n")
    with pytest.raises(InputError, match="no mapData"):
        PrivateServer(tmp_path / "notes.xp")
    with pytest.raises(ServerError, match=r"has no bases"):
        PrivateServer(write_map(["xxx", "x x", "xxx"]))


def test_a_map_needs_a_base_for_each_ship(write_map):
    server = PrivateServer(write_map(["xxx", "x_x", "xxx"]), stepped=True, robot=True)
    with server, Lockstep(server, ["Pal"]) as game, pytest.raises(ServerError, match="2 bases"):
        game.spawn()


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ServerError, match="not on PATH"):
        PrivateServer(tmp_path / "any.xp")
