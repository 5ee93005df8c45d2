"""A bot for Xpilot-AI's libpyAI. Try it with `palpilot duel examples/libpyai_bot.py sel`.

`palpilot run --set pilot=examples/libpyai_bot.py --minutes 3` evolves its marked constants.
"""

import libpyAI as ai  # noqa: N813 (as every bot names it)

FINE_TURN = 10  # gene: 0 to 45 (degrees within which it lets go of the turn keys)
BRAKE_FRAMES = 25  # gene: 0 to 60
BRAKE_ANGLE = 45  # gene: 5 to 120
DODGE_ALERT = 70  # gene: 0 to 200
DODGE_ANGLE = 60  # gene: 5 to 180
CRUISE_SPEED = 3.0  # gene: 0 to 12
CHASE_DISTANCE = 300  # gene: 0 to 800
AIM_ERROR = 8.0  # gene: 1 to 45


def steer(heading, target):
    turn = ai.angleDiff(heading, target)
    ai.turnLeft(turn > FINE_TURN)
    ai.turnRight(turn < -FINE_TURN)
    if abs(turn) <= FINE_TURN:
        ai.turnToDeg(target % 360)
    return abs(turn)


def loop():
    heading, course = int(ai.selfHeadingDeg()), int(ai.selfTrackingDeg())
    ai.lockClose()
    aim = ai.aimdir(0)
    if aim < 0:  # no enemy on screen, or one at rest
        aim = int(ai.lockHeadingDeg())

    if ai.wallFeeler(600, course) < BRAKE_FRAMES * ai.selfSpeed():
        ai.thrust(steer(heading, course + 180) < BRAKE_ANGLE)
    elif 0 < ai.shotAlert(0) < DODGE_ALERT:
        ai.thrust(steer(heading, ai.shotVelDir(0) + 90) < DODGE_ANGLE)
    else:
        ai.thrust(ai.selfSpeed() < CRUISE_SPEED and ai.selfLockDist() > CHASE_DISTANCE)
        if steer(heading, aim) < AIM_ERROR:
            ai.fireShot()


ai.start(loop, ["-name", "Example", "-join", "localhost"])
