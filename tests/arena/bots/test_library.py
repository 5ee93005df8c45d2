"""The module's answers to frames that the tests make up."""

import cmath
import math
import random
from pathlib import Path

import pytest

from arena.bots import wire
from arena.bots.client.main import Client
from arena.bots.client.tracking import aim, muzzle
from arena.bots.wire import BotStanding
from tests.arena.bots.frames import AT_REST, WELCOME

UNDEFINED = -(2**31)


@pytest.fixture
def ai():
    client = Client(Path("bot.py"), "/nowhere", WELCOME._replace(seed=None), link=-1)
    module = client.module()
    numbers = iter(range(1000))
    module.show = lambda **changes: client._play(AT_REST._replace(number=next(numbers), **changes))
    module.commands = client._keyboard.commands
    module.commands.clear()
    module.show()
    return module


def exactly(*values):
    return [(value, type(value)) for value in values]


def test_it_has_all_159_names(ai):
    names = {name for name in vars(ai) if not name.startswith("__")} - {"show", "commands"}
    assert len(names) == 159
    assert all(callable(getattr(ai, name)) for name in names)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("thrust", (1.0,)),
        ("thrust", ()),
        ("turn", (3.0,)),
        ("turnToDeg", (90.0,)),
        ("wallFeeler", (500, 90.0)),
        ("wallFeelerRad", (500.0, 1.0)),
        ("aimdir", (0.0,)),
        ("enemyNameId", (None,)),
        ("angleDiff", (1.0, 2)),
        ("setPower", ("5",)),
        ("fireShot", (1,)),
        ("talk", (5,)),
    ],
)
def test_a_wrong_argument_is_a_type_error(ai, name, arguments):
    with pytest.raises(TypeError):
        getattr(ai, name)(*arguments)


def test_own_motion(ai):
    assert exactly(ai.selfTrackingDeg(), ai.selfSpeed(), ai.selfAlive()) == exactly(90.0, 0.0, 1)
    ai.show(vy=5)
    assert int(ai.selfTrackingDeg()) == 89  # since the original's pi is a little large
    ai.show(vx=3, vy=-4, alive=False)
    assert (ai.selfSpeed(), ai.selfTrackingDeg()) == (5, pytest.approx(306.87, abs=0.01))
    assert (ai.selfAlive(), ai.selfShield(), ai.selfRadarX()) == (0, -1, -1)


def test_empty_slots_and_absent_ids(ai):
    for place in (0, -1, 500):
        assert exactly(
            *(ai.enemyDistance(place), ai.enemySpeed(place), ai.enemyHeadingDeg(place)),
            *(ai.enemyShield(place), ai.enemyName(place), ai.enemyScore(place), ai.aimdir(place)),
            *(ai.enemyTrackingDeg(place), ai.shotAlert(place), ai.enemyReload(place)),
        ) == exactly(9999.0, -1.0, -2.8125, 255, "", None, -1, -1.0, -1, -1)
    assert exactly(
        *(ai.closestShipId(), ai.enemyDistanceId(-1), ai.enemyDistanceId(7), ai.enemyNameId(7)),
        *(ai.enemyTrackingDegId(7), ai.enemyShieldId(7), ai.closestRadarX(), ai.ballX()),
    ) == exactly(-1, 9999.0, -1.0, None, None, -1, -1, -1)


def test_a_ship_is_followed_from_its_third_frame_on_screen(ai):
    for y in (500, 503):
        ai.show(ships=[(7, 700, y, 64, False)])
        assert (ai.closestShipId(), ai.screenEnemyX(0), ai.enemyHeadingDeg(0)) == (7, 700, 180)
        assert (ai.enemyDistance(0), ai.enemySpeed(0), ai.enemyTrackingDeg(0)) == (9999, 0, -1)
        assert ai.enemyTrackingDegId(7) is None
    ai.show(ships=[(8, 510, 500, 0, True), (7, 700, 508, 64, False)])
    assert (ai.enemySpeed(0), ai.enemyTrackingDegId(7)) == (4, 90)
    assert (ai.closestShipId(), ai.screenEnemyX(1)) == (8, 510)
    assert exactly(ai.enemyShield(1), ai.aimdir(0)) == exactly(1, 13)


def test_a_parked_ship_has_no_course_and_no_aim(ai):
    for _ in range(3):
        ai.show(ships=[(7, 700, 500, 0, False)])
    assert math.isnan(ai.enemyTrackingDeg(0))
    assert (ai.enemyDistance(0), ai.aimdir(0)) == (200, UNDEFINED)
    ai.turnToDeg(UNDEFINED)
    assert not ai.commands


def test_the_aim_is_nearly_always_the_true_intercept():
    rng, right = random.Random(0), 0
    for _ in range(2000):
        offset = cmath.rect(rng.uniform(50, 380), rng.uniform(0, math.tau))
        motion = cmath.rect(rng.uniform(0, 5), rng.uniform(0, math.tau))
        across = (motion / offset * abs(offset)).imag
        true = math.degrees(cmath.phase(offset) + math.asin(across / 21))
        right += abs((aim(offset, motion, 21) - true + 180) % 360 - 180) <= 1
    assert 0.96 < right / 2000 < 1
    assert aim(100, 30j, 21) == UNDEFINED


def test_shots_are_listed_by_alert_from_their_third_frame(ai):
    for frame in range(3):
        assert ai.shotX(0) == -1
        ai.show(shots=[(500, 520 + 20 * frame), (740 - 20 * frame, 529)])
    assert (ai.shotX(0), ai.shotY(0), ai.shotDist(0)) == (700, 530, 202)
    assert (ai.shotVel(0), ai.shotVelDir(0), ai.shotAlert(0)) == (20, 180, 30 + 5 * 10)
    assert (ai.shotAlert(1), ai.shotAlert(2)) == (30000, -1)


def test_a_shot_traced_to_a_gun_shows_sooner_and_starts_the_reload(ai):
    ship = [(7, 200, 500, 0, False)]
    for shots in ([], [], [(236, 500)]):
        ai.show(ships=ship, shots=shots)
    assert (ai.enemyReload(0), ai.shotX(0)) == (0, -1)
    ai.show(ships=ship, shots=[(257, 500)])
    assert (ai.enemyReload(0), ai.shotX(0)) == (12, 257)
    ai.show(ships=ship, shots=[(278, 500)])
    assert ai.enemyReloadId(7) == 11


def test_a_gun_is_sought_at_the_heading_taken_for_degrees(ai):
    assert muzzle(100 + 100j, 64) == 107 + 116j
    for shots in ([], [], [(764, 500)], [(743, 500)]):
        ai.show(ships=[(7, 800, 500, 64, False)], shots=shots)
    assert (ai.enemyReload(0), ai.shotX(0)) == (0, -1)


def test_some_questions_by_id_find_the_bots_own_ship(ai):
    ai.show(x=300, ships=[(7, 300, 500, 0, False)])
    own = ai.selfID()
    assert (ai.screenEnemyXId(own), ai.screenEnemyYId(own)) == (300, 500)
    assert (ai.enemyHeadingDegId(own), ai.enemyShieldId(own), ai.closestShipId()) == (90, -1, -1)
    ai.show(alive=False)
    assert ai.screenEnemyXId(own) == -1


def test_feelers(ai):
    assert exactly(
        *(ai.wallFeeler(1000, 0), ai.wallFeeler(100, 0), ai.wallFeeler(1000, -180, 1, 1)),
        *(ai.wallFeelerRad(1000, math.pi / 2), ai.wallBetween(500, 500, 0, 500)),
        ai.wallBetween(500, 500, 35, 500),
    ) == exactly(585, 100, 466, 585, 466.0, -1)


@pytest.mark.parametrize(
    ("name", "value", "moves"),
    [
        ("turn", 90, [-22]),
        ("turn", -8, [2]),
        ("turn", 2, [0]),
        ("turn", 0, []),
        ("turnToDeg", 91, []),
        ("turnToDeg", 100, [-2]),
        ("turnToDeg", 0, [22]),
        ("turnToDeg", 269, [-22]),
        ("turnToDeg", 270, [22]),
        ("turnToDeg", -100, [-22]),
        ("turnToDeg", 460, []),
    ],
)
def test_turns_are_pushes_of_the_pointer(ai, name, value, moves):
    assert getattr(ai, name)(value) is None
    assert ai.commands == [(wire.POINTER, move) for move in moves]


def test_settings_and_reload(ai):
    assert exactly(ai.getPower(), ai.getTurnSpeed()) == exactly(45.0, 35.0)
    ai.setPower(99), ai.setTurnSpeedDeg(15), ai.lessPower(), ai.swapSettings()
    assert (ai.getPower(), ai.getTurnSpeed()) == (35, 25)
    ai.swapSettings()
    assert (ai.getPower(), ai.getTurnSpeed()) == (49.5, 40)
    ai.fireShot(), ai.show(), ai.fireShot()
    assert ai.selfReload() == 11


def test_scores_and_messages(ai):
    ai.show(
        standings=[BotStanding(0, "Me", 1, 2, -3.391), BotStanding(7, "Far", 2, 0, 10.0)],
        messages=["old", "hello [Far]", "new", " < A draw >"],
        awards=[("[Wall]", -3.391)],
    )
    ai.show()
    assert (ai.selfName(), ai.selfScore(), ai.selfLives(), ai.selfTeam()) == ("Me", -3.39, 2, 1)
    assert (ai.enemyNameId(7), ai.enemyScoreId(7), ai.enemyName(0)) == ("Far", 10, "")
    assert [ai.scanGameMsg(place) for place in range(3)] == ["new", "old", ""]
    assert [ai.scanMsg(place) for place in range(3)] == [" < A draw >", "hello [Far]", ""]
    assert (ai.hud(0), ai.hudScore(0), ai.hudTimeLeft(0), ai.hud(1)) == (
        "[Wall] -3.4",
        "-3.4",
        98,
        "",
    )


def test_angles(ai):
    pairs = (350, 10), (10, 350), (0, 180), (180, 0), (0, 900)
    assert [ai.angleDiff(*pair) for pair in pairs] == [20, -20, 180, -180, 180]
    assert (ai.angleAdd(350, 20), ai.angleAdd(10, -30), ai.radToDeg(-1.0)) == (10, -20, -57)
    assert (ai.angleDiff(180, UNDEFINED), ai.angleAdd(UNDEFINED, -1)) == (-52, 127)
    assert (ai.radToDeg(math.pi), ai.degToRad(180)) == (179, pytest.approx(3.1415926536, abs=1e-14))
