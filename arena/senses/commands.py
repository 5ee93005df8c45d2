"""What a client knows of its own commands: how late they take effect, and when its gun is ready.

A server echoes the number of the last command that it has obeyed, and the arena does the same.
Every later command is still in flight. So the lag is measured, and no pilot is told it.
"""

from typing import Annotated

from arena.jit.compiling import kernel, rare_kernel
from arena.jit.structs import Row, Struct

KEPT_FRAMES = 64  # more than the longest lag and jitter


class SentCommand(Struct):
    turn: float  # degrees, as the ship will turn them
    thrust: bool
    fire: bool
    shoots: bool  # the gun will be ready for it
    is_new: bool  # in a frame that the client missed, the keys only stay as they were


class CommandLog(Struct):
    frame: int  # the one whose command comes next
    gun_ready_at: int  # the first frame whose command can shoot
    ring: Annotated[Row[SentCommand], KEPT_FRAMES]


@kernel
def command_of(log: CommandLog, frame: int) -> SentCommand:
    return log.ring[frame & (KEPT_FRAMES - 1)]


@kernel
def clear_commands(log: CommandLog, frame: int) -> None:
    """For a life that begins in this frame."""
    log.frame = log.gun_ready_at = frame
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
