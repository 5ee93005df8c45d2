"""How the nearest enemy is flying, as told from one frame to the next."""

from arena.jit.compiling import kernel
from arena.jit.structs import Struct
from arena.senses.angles import turn_between, unit_vector

_SETTLING_FRAMES = 3  # in view, before a client knows the enemy's velocity


class Trend(Struct):
    turn: float  # degrees in the last frame
    push: float  # its recent acceleration along its nose: thrust, less recoil
    frames_followed: int
    frame: int  # the last that was seen, with its velocity and heading then
    vx: float
    vy: float
    heading: float


@kernel
def follow(trend: Trend, frame: int, in_view: bool, vx: float, vy: float, heading: float) -> None:
    """Turn and push are 0 unless it has been in view in each of the last few frames."""
    trend.frames_followed *= in_view & (frame == trend.frame + 1)
    if trend.frames_followed >= _SETTLING_FRAMES:
        cosine, sine = unit_vector(heading)
        push = (vx - trend.vx) * cosine + (vy - trend.vy) * sine
        trend.push = 0.5 * (trend.push + push)  # smoothed, since a client sees whole pixels
        trend.turn = turn_between(trend.heading, heading)
    else:
        trend.push = trend.turn = 0.0
    trend.frames_followed += in_view
    trend.frame, trend.vx, trend.vy, trend.heading = frame, vx, vy, heading
