"""What a client knows of its own commands: how late they take effect, and when its gun is ready.

A server echoes the number of the last command that it has obeyed, and the arena does the same.
Every later command is still in flight. So the lag is measured, and no pilot is told it. The
same echo shows whether the link is uneven, and the ship's heading shows whether that costs turns.
"""

from typing import Annotated

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.structs import Row, Struct
from arena.senses.angles import angle_apart

KEPT_FRAMES = 64  # more than the longest lag and jitter
_FIRST_MEMORY, _MEMORY = 8, 64  # frames over which the link is judged, at first and at most
_UNEVEN = 0.08  # the share of rough frames from which a link counts as uneven


class SentCommand(Struct):
    turn: float  # degrees, as the ship will turn them
    thrust: bool
    fire: bool
    shoots: bool  # the gun will be ready for it
    is_new: bool  # in a frame that the client missed, the keys only stay as they were


class Link(Struct):
    """What a pilot that foresees has found of its link, in running means over this game."""

    frames: int  # that it has watched
    rough: float  # the share that followed a missed one, or showed two commands at once
    lossy: float  # the share that lacked a turn which was asked for
    lag: float  # the age of the echo
    frame: int  # the last that was watched
    heading: float  # in that frame
    in_flight_from: int  # and the first command that had not been obeyed


class CommandLog(Struct):
    frame: int  # the one whose command comes next
    gun_ready_at: int  # the first frame whose command can shoot
    gap: int  # frames since the last that was seen
    echo: int
    link: Link
    ring: Annotated[Row[SentCommand], KEPT_FRAMES]


@kernel
def command_of(log: CommandLog, frame: int) -> SentCommand:
    return log.ring[frame & (KEPT_FRAMES - 1)]


@kernel
def clear_commands(log: CommandLog, frame: int) -> None:
    """For a life that begins in this frame."""
    link = log.link
    if frame <= link.frame:  # a new game
        link.frames, link.rough, link.lossy, link.lag = 0, 0.0, 0.0, 0.0
    log.frame = log.gun_ready_at = link.in_flight_from = frame
    link.frame = frame - 1
    before = command_of(log, frame - 1)
    before.thrust = before.fire = False


@kernel
def log_command(log: CommandLog, turn: float, thrust: bool, fire: bool, fire_repeat: int) -> None:
    command, shoots = command_of(log, log.frame), fire & (log.frame >= log.gun_ready_at)
    command.turn, command.thrust, command.fire = turn, thrust, fire
    command.shoots, command.is_new = shoots, True
    log.gun_ready_at = log.frame + fire_repeat if shoots else log.gun_ready_at
    log.frame += 1


@kernel
def measure_lag(log: CommandLog, frame: int, echo: int, fire_repeat: int) -> int:
    """Bring the log up to `frame`, and return the age of the oldest command in flight."""
    log.gap, log.echo = frame - log.frame + 1, echo
    if log.frame != frame:
        _log_missed_frames(log, frame, fire_repeat)
    if echo + 1 >= frame:
        return 0
    for sent in range(max(echo + 1, frame - KEPT_FRAMES + 1), frame):
        if command_of(log, sent).is_new:
            return frame - sent
    return 0


@rare_kernel
def _log_missed_frames(log: CommandLog, frame: int, fire_repeat: int) -> None:
    last = command_of(log, log.frame - 1)
    thrust, fire = last.thrust, last.fire
    log.frame = min(max(log.frame, frame - KEPT_FRAMES), frame)
    while log.frame < frame:
        log_command(log, 0.0, thrust, fire, fire_repeat)
        command_of(log, log.frame - 1).is_new = False


@kernel
def watch_link(log: CommandLog, lag: int, heading: float) -> None:
    """Take in this frame, as it was sent. A second call does nothing."""
    link, in_flight_from = log.link, log.frame - lag
    if link.frame == log.frame:
        return
    rough, lost = log.gap > 1, False
    if in_flight_from > link.in_flight_from + 1 and link.frame == log.frame - log.gap:
        count, asked = 0, 0.0
        for frame in range(max(link.in_flight_from, in_flight_from - KEPT_FRAMES), in_flight_from):
            count += command_of(log, frame).is_new
            asked += command_of(log, frame).turn
        rough |= count > 1
        lost = count > 1 and angle_apart(link.heading + asked, heading) > 1
    link.frames += 1
    weight = 1 / min(_FIRST_MEMORY + link.frames, _MEMORY)
    link.rough += weight * (rough - link.rough)
    link.lossy += weight * (lost - link.lossy)
    link.lag += max(weight, 1 / link.frames) * (max(log.frame - 1 - log.echo, 0) - link.lag)
    link.frame, link.heading, link.in_flight_from = log.frame, heading, in_flight_from


@kernel
def is_uneven(log: CommandLog) -> bool:
    return log.link.rough > _UNEVEN


@kernel
def usual_lag(log: CommandLog, lag: int) -> int:
    """An overdue command lengthens the lag that is measured, but does not hold up the next."""
    return min(lag, int(log.link.lag + 0.25)) if is_uneven(log) else lag


@kernel
def chance_of_loss(log: CommandLog, frame: int) -> float:
    """Of that frame's turn. It doubles once a command is late, since the next may catch up."""
    return min(log.link.lossy * (1 + (log.frame - frame > log.link.lag)), 1.0)
