import json
from pathlib import Path

import pytest

from agent.xpilot.server import find_xpilots
from agent.xpilot.session.client import Datagram, XpilotClient

CAPTURES = Path(__file__).parent / "captures"
CONTACT_PORT = 15345

RULES = """\
gravity: 0
allowShields: no
playerStartsShielded: no
shotMass: 0.8
fireRepeatRate: 13
maxUnshieldedWallBounceSpeed: 5
"""


class Capture:
    """A recorded conversation between a client named Pal and a real server."""

    def __init__(self, name):
        lines = [json.loads(line) for line in (CAPTURES / name).read_text().splitlines()]
        self.expected = json.loads((CAPTURES / "expected.json").read_text())[name]
        received = [(x["port"], bytes.fromhex(x["hex"])) for x in lines if x["dir"] == "s2c"]
        admission = [data for port, data in received if port == "contact"][-1]
        self.game_port = int.from_bytes(admission[-2:])
        ports = {"contact": CONTACT_PORT, "game": self.game_port}
        self.datagrams = [Datagram(ports[port], data) for port, data in received]
        self.sent = [bytes.fromhex(x["hex"]) for x in lines if x["dir"] == "c2s"]

    def play(self, datagrams=None, **settings):
        """A client that has received these datagrams at time 0, and its events."""
        client = XpilotClient("Pal", CONTACT_PORT, 0, options={}, **settings)
        datagrams = self.datagrams if datagrams is None else datagrams
        return client, [event for datagram in datagrams for event in client.receive(datagram, 0)]


@pytest.fixture(scope="session", params=["robot.jsonl", "duel.jsonl"])
def capture(request):
    return Capture(request.param)


@pytest.fixture(scope="session")
def duel():
    return Capture("duel.jsonl")


@pytest.fixture(scope="session")
def robot():
    return Capture("robot.jsonl")


@pytest.fixture
def write_map(tmp_path):
    """Writes a map for the real server, and skips the test where there is no such server."""
    if not find_xpilots():
        pytest.skip("needs the Xpilot 4.5.5 server, xpilots, on PATH")

    def write(rows):
        path = tmp_path / "test.xp"
        size = f"mapWidth: {len(rows[0])}\nmapHeight: {len(rows)}\n"
        path.write_text(RULES + size + "\n".join(["mapData: \\multiline: END", *rows, "END\n"]))
        return path

    return write


@pytest.fixture
def box(write_map):
    """A walled map of 24 x 20 blocks with two bases on one row."""
    inside = ["x" + " " * 22 + "x"]
    return write_map(["x" * 24, *inside * 9, "x       _       _      x", *inside * 8, "x" * 24])
