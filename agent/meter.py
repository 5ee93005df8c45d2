"""What an agent measures of its play: the frame rate, and the champion's record."""

from dataclasses import dataclass

import structlog

from agent.arenas.base import Totals
from protocol.messages import Flight, Stats

REPORT_SECONDS = 10.0

log = structlog.get_logger()


@dataclass
class _Record:
    """A `Flight` that is cheap to add to, as every poll does."""

    champion: str = ""
    seconds: float = 0.0
    kills: int = 0
    deaths: int = 0


class Meter:
    """Times whole frames, from one poll that played some to another."""

    def __init__(self) -> None:
        self._since: tuple[float, float] | None = None  # a time, and the frames by then
        self._frames = 0.0
        self._fps = 0.0
        self._reported = False
        self._credited = 0.0, 0, 0  # seconds, kills and deaths
        self._reign, self._unreported = _Record(), _Record()

    def credit(self, champion: str | None, totals: Totals, arenas: int) -> None:
        """Add the play since the last call to the champion's record, if every arena flew it."""
        seconds, kills, deaths = self._credited
        self._credited = totals.game_seconds, totals.kills, totals.deaths
        if champion and self._credited != (seconds, kills, deaths):
            if self._reign.champion != champion:
                self._reign = _Record()
            for record in (self._reign, self._unreported):
                record.champion = record.champion or champion
                record.seconds += arenas * max(0, totals.game_seconds - seconds)
                record.kills += max(0, totals.kills - kills)
                record.deaths += max(0, totals.deaths - deaths)

    @property
    def flight(self) -> Flight:
        return Flight(**vars(self._reign))

    def take_flight(self) -> Flight:
        """Since the last call, under the name of the champion who flew first."""
        record, self._unreported = self._unreported, _Record()
        return Flight(**vars(record))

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
