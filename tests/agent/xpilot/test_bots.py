"""libpyAI bots on a real server, stepped."""

import json
import subprocess
import sys

import numpy as np
import pytest

from agent.xpilot.arenas.private import play
from agent.xpilot.server import PrivateServer
from arena.game.conditions import Conditions, Rules
from arena.game.setups import Game
from arena.pilots.loading import load_pilot
from protocol.plumbing.errors import InputError

HUNTER = """
import json, libpyAI as ai
seen = []
def loop():
    seen.append([ai.selfHeadingDeg(), ai.selfScore(), ai.scanGameMsg(0), ai.scanMsg(0)])
    if len(seen) < 40:
        ai.setTurnSpeed(35 if len(seen) < 20 else 64)
        ai.turnLeft(0)
        ai.turnLeft(len(seen) < 39)
        return ai.talk("hello") if len(seen) == 5 else None
    ai.lockClose()
    ai.turnToDeg(int(ai.lockHeadingDeg()))
    if abs(ai.angleDiff(int(ai.lockHeadingDeg()), int(ai.selfHeadingDeg()))) < 3:
        ai.fireShot()
ai.start(loop, ["-join", "127.0.0.1", "-port", "1"])
json.dump(seen, open({log!r}, "w"))
"""


def test_a_bot_turns_locks_talks_and_scores_on_a_real_server(box, tmp_path, monkeypatch):
    monkeypatch.setattr("arena.bots.process._LEAVING_SECONDS", 20)
    (tmp_path / "hunter.py").write_text(HUNTER.format(log=str(tmp_path / "seen")))
    conditions = Conditions(map=str(box), opponent="idle")
    setup = Game(load_pilot(str(tmp_path / "hunter.py")), conditions, Rules(frames=200))
    assert play(setup, np.zeros((1, 0)), np.array([0]))["kills"][0] >= 1
    headings, scores, events, chat = zip(*json.loads((tmp_path / "seen").read_text()), strict=True)
    turned = np.diff(np.unwrap(headings[:39], period=360))
    assert (turned[4:18].mean(), turned[23:].mean()) == pytest.approx((13.4, 24.5), rel=0.04)
    assert 10 in scores
    assert "Opponent was killed by a shot from Pal." in events
    assert "hello [Pal]" in chat


def test_a_bot_flies_with_the_genes_of_its_trial(box, tmp_path):
    text = "import libpyAI as ai\nSTEP = 1  # gene: 0 to 9\nexit(f'{STEP!r}')"
    (tmp_path / "bot.py").write_text(text)
    setup = Game(load_pilot(str(tmp_path / "bot.py")), Conditions(map=str(box)), Rules(frames=9))
    with pytest.raises(InputError, match=r"bot.py:3: 7 \(STEP = 7\)"):
        play(setup, np.array([[7.0]]), np.array([0]))


def test_fly_joins_under_the_bots_name_at_our_address_until_it_quits(box, tmp_path):
    (tmp_path / "brief.py").write_text(
        "import libpyAI as ai\n"
        "open('flights', 'a').write('+')\n"
        "def loop():\n"
        "    if ai.selfAlive(): print('I am', ai.selfName(), ai.selfTeam()); ai.quitAI()\n"
        "ai.start(loop, ['-name', 'dumbo', '-join', '127.0.0.1', '-port', '1'])\n"
    )
    (tmp_path / "flights").write_text("earlier")
    with PrivateServer(box, options={"framesPerSecond": "100"}) as server:
        at = "--xpilot", f"127.0.0.1:{server.port}"
        command = [sys.executable, "-m", "palpilot", "fly", tmp_path / "brief.py", *at]
        flown = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert flown.returncode == 0, flown.stderr
    assert "I am Dumbo 255" in flown.stderr
    assert (tmp_path / "flights").read_text() == "earlier+"
    assert f"files=[flights] folder={tmp_path}" in flown.stderr
