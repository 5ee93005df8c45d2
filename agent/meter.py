"""An agent's frame rate, measured, and its line in the log."""

import structlog

from agent.arenas import Totals
from protocol.messages import Stats

REPORT_SECONDS = 10.0

log = structlog.get_logger()


class Meter:
    """Times whole frames, from one poll that played some to another."""

    def __init__(self) -> None:
        self._since: tuple[float, float] | None = None  # a time, and the frames by then
        self._frames = 0.0
        self._fps = 0.0
        self._reported = False

    def read(self, totals: Totals, now: float) -> None:
        played, self._frames = totals.frames != self._frames, totals.frames
        if self._since is None:
            self._since = (now, totals.frames) if played else None
            return
        seconds, frames = now - self._since[0], totals.frames - self._since[1]
        due = seconds >= (REPORT_SECONDS if played else 2 * REPORT_SECONDS)
        if due or (played and seconds >= 1 and not self._reported):
            self._fps = frames / seconds
        if due:
            self._since, self._reported = (now, totals.frames), True
            log.info("agent_stats", **self.stats(totals).model_dump())

    def stats(self, totals: Totals) -> Stats:
        return Stats(
            fps=round(self._fps, 2),
            late_frames=totals.late_frames,
            kills=totals.kills,
            deaths=totals.deaths,
        )
