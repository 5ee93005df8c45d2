import libpyAI as ai


def loop():
    ai.lockClose()
    turn = ai.angleDiff(int(ai.selfHeadingDeg()), int(ai.lockHeadingDeg()))
    ai.turnLeft(turn > 10)
    ai.turnRight(turn < -10)
    ai.fireShot()


ai.start(loop, ["-name", "Gunner"])
