"""An approximation of the robot built into the Xpilot server: the 2005 paper's opponent."""

from arena.pilot import (
    Action,
    Rng,
    Senses,
    Struct,
    angle_apart,
    compiled,
    direction_of,
    enemy_distance,
    open_space,
    track,
    turn_between,
    uniform,
    wall_feeler,
    wall_hides_enemy,
)

RULES = ("evade", "attack", "cruise")
EVADE, ATTACK, CRUISE = range(len(RULES))

SHOT_RANGE, SHIP_RANGE, WALL_RANGE, FIRING_RANGE, CLOSE_RANGE = 216.0, 96.0, 350.0, 1000.0, 105.0
SLOW, FAST, TOP_SPEED = 3.0, 8.0, 30.0
# The server's robot throttles down to 27.5. A pilot has one power, 45, so it pulses instead.
THROTTLE = 27.5 / 45
ACCELERATION, FRAMES_TO_TURN_ROUND, HULL = 1.8, 8.0, 20.0
LINED_UP = 45.0


class Memory(Struct):
    frames: int
    throttle: float


@compiled
def fly(senses: Senses, genes: object, memory: Memory, rng: Rng) -> Action:
    memory.frames += 1
    course = track(senses)
    if senses.speed > TOP_SPEED or wall_ahead(senses, course) or traffic_ahead(senses):
        turn = turn_between(senses.heading, course + 180)
        return Action(turn, abs(turn) <= LINED_UP, False, EVADE)
    if senses.enemy_on_radar and not wall_hides_enemy(senses):
        distance = enemy_distance(senses)
        frames = distance / (senses.shot_speed + 1)
        aim = direction_of(
            senses.enemy_dx + frames * (senses.enemy_vx - senses.vx),
            senses.enemy_dy + frames * (senses.enemy_vy - senses.vy),
        )
        thrust = keep_speed(senses, memory, course, SLOW if distance < CLOSE_RANGE else FAST)
        fire = distance < FIRING_RANGE and memory.frames % 2 == 0
        return Action(turn_between(senses.heading, aim), thrust, fire, ATTACK)
    goal = 90.0 if uniform(rng, 0.0, 1.0) < 0.5 else course
    thrust = keep_speed(senses, memory, course, SLOW)
    return Action(turn_between(senses.heading, goal), thrust, False, CRUISE)


@compiled
def wall_ahead(senses: Senses, course: float) -> bool:
    """Whether a wall lies on the track, nearer than the ship can stop."""
    speed = senses.speed
    stopping = HULL + speed * FRAMES_TO_TURN_ROUND + speed * speed / (2 * ACCELERATION)
    reach = min(stopping, WALL_RANGE)
    return speed > 0 and open_space(senses) < reach and wall_feeler(senses, reach, course) < reach


@compiled
def traffic_ahead(senses: Senses) -> bool:
    """Whether the enemy or an incoming shot is near, on the side that the ship moves toward."""
    if senses.enemy_in_view and near_ahead(senses, senses.enemy_dx, senses.enemy_dy, SHIP_RANGE):
        return True
    for index in range(senses.shot_count):
        shot = senses.shots[index]
        incoming = shot.dx * shot.vx + shot.dy * shot.vy < 0  # its own shots are leaving
        if incoming and near_ahead(senses, shot.dx, shot.dy, SHOT_RANGE):
            return True
    return False


@compiled
def near_ahead(senses: Senses, dx: float, dy: float, reach: float) -> bool:
    return dx * dx + dy * dy < reach * reach and dx * senses.vx + dy * senses.vy > 0


@compiled
def keep_speed(senses: Senses, memory: Memory, course: float, speed: float) -> bool:
    """Whether to thrust: when too slow, or when drifting away from where the nose points."""
    if senses.speed >= speed and angle_apart(senses.heading, course) < 90:
        return False
    memory.throttle += THROTTLE
    pulse = memory.throttle >= 1
    memory.throttle -= pulse
    return pulse
