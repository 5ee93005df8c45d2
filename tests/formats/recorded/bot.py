import libpyAI as ai  # noqa: N813


def steer(heading, target):
    turn = ai.angleDiff(heading, target)
    ai.turnLeft(turn > 10)
    ai.turnRight(turn < -10)
    if abs(turn) <= 10:
        ai.turnToDeg(target % 360)
    return abs(turn)


def loop():
    heading, course = int(ai.selfHeadingDeg()), int(ai.selfTrackingDeg())
    ai.lockClose()
    aim = ai.aimdir(0)
    if aim < 0:  # no enemy on screen, or one at rest
        aim = int(ai.lockHeadingDeg())

    if ai.wallFeeler(600, course) < 25 * ai.selfSpeed():
        ai.thrust(steer(heading, course + 180) < 45)
    elif 0 < ai.shotAlert(0) < 70:
        ai.thrust(steer(heading, ai.shotVelDir(0) + 90) < 60)
    else:
        ai.thrust(ai.selfSpeed() < 3 and ai.selfLockDist() > 300)
        if steer(heading, aim) < 8:
            ai.fireShot()


ai.start(loop, ["-name", "Example", "-join", "localhost"])
