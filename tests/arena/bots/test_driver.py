"""Bots in the arena."""

import json
import os
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from arena.game.conditions import Conditions, Handicaps, Rules
from arena.game.failures import PilotError
from arena.game.setups import Lineup, ShipSetup, world_of
from arena.game.trials import play_lineup
from arena.pilots.loading import load_pilot

EXAMPLE = str(Path(__file__).parents[3] / "examples" / "libpyai_bot.py")
RECORDER = """
import json, libpyAI as ai
frame, seen = 0, []
def loop():
    global frame
    seen.append(({ask}))
{do}
    frame += 1
ai.start(loop, ["-name", "Probe"])
json.dump(seen, open({log!r}, "w"))
"""


def lineup(*pilots, frames, conditions=None, **first):
    ships = [
        ShipSetup(load_pilot(str(pilot)), team=team, **(first if team == 0 else {}))
        for team, pilot in enumerate(pilots)
    ]
    return Lineup(world_of(conditions or Conditions()), tuple(ships), Rules(frames=frames))


@pytest.fixture
def probe(tmp_path, monkeypatch):
    """What `ask` gave in each frame of a game in which the bot did `do`."""
    monkeypatch.setattr("arena.bots.process._LEAVING_SECONDS", 20)

    def probe(do, ask, frames=30, enemy="idle", **options):
        bot, log = tmp_path / "probe.py", tmp_path / "seen"
        do = textwrap.indent(textwrap.dedent(do), "    ")
        bot.write_text(RECORDER.format(do=do, ask=ask, log=str(log)))
        play_lineup(lineup(bot, enemy, frames=frames, **options), np.array([0]))
        assert not load_pilot(str(bot)).bot.exceptions
        return json.loads(log.read_text())

    return probe


@pytest.mark.parametrize(
    ("do", "degrees"),
    [
        ("if frame == 0: ai.turnLeft(1)", 13.4),
        ("ai.setTurnSpeedDeg(20); ai.turnRight(1)", -20.5),
        ("ai.turnLeft(1); ai.setTurnSpeed(64)", 13.4),  # the key never changes again
        ("ai.turnLeft(1); ai.turnRight(1)", 0),
        ("ai.turn(64)", 4.6),
        ("ai.turn(64); ai.turn(64); ai.turnRight(1)", 2 * 4.6 - 13.4),
        ("ai.turn(8)", 1.5),
        ("ai.turn(2)", -1.5),
    ],
)
def test_steady_turning(probe, do, degrees):
    headings = np.unwrap(probe(do, "ai.selfHeadingDeg()", frames=63), period=360)
    assert (headings[62] - headings[2]) / 60 == pytest.approx(degrees, abs=0.08)


def test_lag_delays_its_commands(probe):
    headings = probe("ai.turnLeft(1)", "ai.selfHeadingDeg()", handicaps=Handicaps(lag=3))
    assert headings[:4] == [90] * 4 != headings[1:5]
    with pytest.raises(PilotError, match="sets its own power"):
        probe("pass", "0", handicaps=Handicaps(power=20))


def test_a_wall_costs_points_and_respawning_forgets_held_keys(probe):
    ask = "ai.selfAlive(), ai.selfVelY(), ai.selfScore(), ai.selfLives(), ai.scanGameMsg(0)"
    do = "if frame == 0: ai.thrust(1)\nif frame == 100: ai.turnLeft(0)"
    seen = probe(do, ask, frames=105)
    death = [row[0] for row in seen].index(0)
    assert "has entered" in seen[death - 1][4]
    assert seen[death][2:] == [-3.39, 1, "Probe smashed against a wall."]
    assert [row[0] for row in seen].count(0) == 3 * 16 + 1
    assert seen[96][:2] == seen[100][:2] == [1, seen[100][1]]
    assert seen[104][1] > seen[100][1] + 5


HUNT = """
    ai.lockClose()
    ai.turnToDeg(int(ai.lockHeadingDeg()))
    if abs(ai.angleDiff(int(ai.lockHeadingDeg()), int(ai.selfHeadingDeg()))) < 3: ai.fireShot()
"""


def test_a_lock_finds_the_enemy_and_a_kill_earns_ten(probe):
    ask = "ai.selfLockDist(), ai.closestRadarX(), ai.selfScore(), ai.enemyScoreId(1), ai.hud(0)"
    seen = probe(HUNT, f"{ask}, ai.scanGameMsg(0)", frames=300)
    assert seen[0][0] == 0 < seen[1][0]
    assert [row[1] == -1 for row in seen[5:10]] == [False, False, False, True, True]
    kill = next(row for row in seen if row[2])
    assert kill == [0, -1, 10, -10, "Idle 10.0", "Idle was killed by a shot from Probe."]


def test_a_round_ends_for_the_winner_too_with_its_bonus(probe, tmp_path):
    box = Path(EXAMPLE).parents[1] / "arena" / "maps" / "box.xp"
    (tmp_path / "rounds.xp").write_text(box.read_text() + "limitedLives: yes\nworldLives: 0\n")
    conditions = Conditions(map=str(tmp_path / "rounds.xp"), map_rules=True)
    ask = "ai.selfScore(), ai.selfAlive(), ai.scanGameMsg(0), ai.scanMsg(0)"
    assert next(row for row in probe(HUNT, ask, 300, conditions=conditions) if row[0]) == [
        *(19.9, 0, "Probe is the Deadliest Player with a kill ratio of 1/0."),
        " < Probe has won the game! >",
    ]


def test_without_teams_all_players_have_one_team(probe):
    ask = "ai.closestShipId(), ai.selfTeam(), ai.enemyTeam(0), ai.enemyTeamId(1)"
    assert next(row for row in probe("pass", ask, 400, "sel") if row[0] == 1) == [1, 255, 255, -1]


def test_allies_make_it_a_game_of_teams(tmp_path):
    text = "import libpyAI as ai\nai.start(lambda: exit(f'{ai.selfTeam()} {ai.enemyTeamId(2)}'))"
    (tmp_path / "bot.py").write_text(text)
    duel = lineup(tmp_path / "bot.py", "idle", frames=1)
    ships = duel.ships[0], ShipSetup(load_pilot("idle"), team=0), duel.ships[1]
    with pytest.raises(PilotError, match=r": 0 1$"):
        play_lineup(Lineup(duel.world, ships, duel.rules), np.array([0]))


@pytest.mark.parametrize(("do", "first_shot"), [("", None), ("if frame == 20: ai.shield()", 34)])
def test_a_shield_keeps_the_gun_waiting(probe, tmp_path, do, first_shot):
    box = Path(EXAMPLE).parents[1] / "arena" / "maps" / "box.xp"
    options = "allowShields: yes\nfireRepeatRate: 13\nselfImmunity: no\n"
    (tmp_path / "shields.xp").write_text(options + box.read_text() + options)
    conditions = Conditions(map=str(tmp_path / "shields.xp"))
    seen = probe(f"{do}\nai.fireShot()", "ai.shotX(0)", 60, conditions=conditions)
    # A shot is listed in its third frame.
    assert next((frame - 2 for frame, x in enumerate(seen) if x != -1), None) == first_shot


def test_self_destruction_and_talk(probe):
    do = "if frame == 0: ai.selfDestruct(); ai.talk('bye')"
    seen = probe(do, "ai.selfAlive(), ai.selfScore(), ai.scanGameMsg(0), ai.scanMsg(0)", 151)
    assert seen[149][0] == 1
    assert seen[150] == [0, 0, "Probe has committed suicide.", "bye [Probe]"]


def test_a_seed_gives_one_game_and_the_example_fights():
    game = lineup(EXAMPLE, "robot", frames=1000)
    measures = play_lineup(game, np.array([1, 1, 2]), threads=2)
    rows = np.hstack(list(measures.values())).tolist()
    assert rows[0] == rows[1] != rows[2]
    assert measures["kills"][:, 0].sum() > 0


def test_a_forfeit_stops_nobody_else(tmp_path):
    (tmp_path / "bad.py").write_text("import libpyAI as ai\nai.start(exit)")
    errors, game = [], lineup(tmp_path / "bad.py", EXAMPLE, frames=300)
    measures = play_lineup(game, np.array([0]), on_failure=errors.append)
    assert [(error.ship, str(error)) for error in errors] == [
        (0, "bad.py forfeits: it exited at bad.py:2")
    ]
    assert measures["frames"][0, 1] == 300
    assert measures["kills"][0, 1] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process choose its cores")
def test_a_bot_shares_one_core_with_its_game_until_that_ends(probe):
    usual = os.sched_getaffinity(0)
    ask = f"[list(__import__('os').sched_getaffinity(it)) for it in (0, {os.getpid()})]"
    bots, games = probe("pass", ask)[-1]
    assert bots == games
    assert len(bots) == 1
    assert os.sched_getaffinity(0) == usual
