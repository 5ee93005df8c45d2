"""The row of inputs that `net` and the Gymnasium environments see.

Directions are in the ship's own frame: `AHEAD` is along its nose, and `LEFT` is across it. In a
mirror image of the game, the even inputs stay the same and the odd inputs change sign. The even
ones come first. An input about something that is absent, such as a shot, is 0.
"""

from enum import IntEnum, auto


class Input(IntEnum):
    # Even: the ship.
    ONE = 0  # always 1, so its weights are the biases
    SPEED = auto()
    VELOCITY_AHEAD = auto()
    GUN_WAIT = auto()
    GUN_READY = auto()
    # Even: walls.
    WALL_URGENCY = auto()  # speed over the distance to the wall on the track
    MUST_BRAKE = auto()  # the ship can barely stop before that wall
    BRAKE_AHEAD = auto()  # as much, times how well the nose points to brake
    WALL_PUSH_AHEAD = auto()  # the thrust that would keep it off the walls on each axis of the map
    WALL_IN_FRONT = auto()
    WALL_BEHIND = auto()
    WALLS_BESIDE = auto()
    # Even: the nearest enemy.
    NO_ENEMY = auto()
    ENEMY_IN_VIEW = auto()
    ENEMY_HIDDEN = auto()  # by a wall
    DETOUR_AHEAD = auto()  # the way round that wall
    ENEMY_DISTANCE = auto()
    ENEMY_CLOSE = auto()
    ENEMY_AHEAD = auto()
    ENEMY_RECEDING = auto()
    ENEMY_VELOCITY_AHEAD = auto()
    ENEMY_FACING_US = auto()
    ENEMY_THRUSTING = auto()
    ENEMY_TURNING = auto()
    ENEMY_TURNING_AWAY = auto()
    COLLISION = auto()
    # Even: a shot that this ship could fire.
    AIMED = auto()
    AIM_ERROR = auto()
    WOULD_HIT = auto()
    WOULD_ARRIVE_SOON = auto()
    WOULD_HIT_SOON = auto()
    # Even: a shot that the enemy could fire.
    GUN_THREAT = auto()
    GUN_THREAT_ABEAM = auto()  # it would come from the side
    GUN_RISK_COASTING = auto()
    GUN_RISK_THRUSTING = auto()
    GUN_RISK_SWERVING = auto()  # to the safer side
    # Even: shots in flight.
    SHOT_THREAT = auto()  # of the worst one
    SHOT_PASSES_AHEAD = auto()
    SHOT_VELOCITY_AHEAD = auto()
    RISK_COASTING = auto()
    RISK_THRUSTING = auto()
    RISK_SWERVING = auto()
    # Odd.
    VELOCITY_LEFT = auto()
    BRAKE_TURN = auto()
    TRACK_FREER_LEFT = auto()
    WALL_PUSH_LEFT = auto()
    WALL_ON_LEFT = auto()
    DETOUR_TURN = auto()
    ENEMY_LEFT = auto()
    ENEMY_CIRCLING = auto()
    ENEMY_VELOCITY_LEFT = auto()
    ENEMY_FACING_ASIDE = auto()
    ENEMY_TURNING_LEFT = auto()
    ENEMY_THRUSTING_ASIDE = auto()
    COLLISION_SIDE = auto()
    AIM_TURN = auto()  # 1 at a frame's turn or more
    AIM_TURN_WIDE = auto()  # 1 at a right angle or more
    AIM_TURN_WHEN_READY = auto()  # fades while the gun must wait
    GUN_THREAT_SIDE = auto()
    GUN_RISK_LEFT = auto()  # how much riskier a swerve to the left is than one to the right
    SHOT_PASSES_LEFT = auto()
    SHOT_VELOCITY_LEFT = auto()
    SHOT_OBLIQUE = auto()  # which turn brings the nose across its path
    RISK_LEFT = auto()


INPUT_COUNT = len(Input)
EVEN_COUNT = int(Input.VELOCITY_LEFT)
ODD_COUNT = INPUT_COUNT - EVEN_COUNT
INPUT_LIMIT = 4.0  # no input is larger in size; most stay within 1
