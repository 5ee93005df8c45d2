"""What an agent measures of its play: the frame rate, and the champion's record."""

from dataclasses import replace

import structlog

from agent.arenas.base import Totals
from protocol.messages import Flight, Stats

REPORT_SECONDS = 10.0

log = structlog.get_logger()


class Meter:
    """Times whole frames, from one poll that played some to another."""

    def __init__(self) -> None:
        self._since: tuple[float, float] | None = None  # a time, and the frames by then
        self._frames = 0.0
        self._fps = 0.0
        self._reported = False
        self._credited = Totals()
        self.flight = Flight()
        self._unreported = Flight()

    def credit(self, champion: str | None, totals: Totals, arenas: int) -> None:
        """Add the play since the last call to the champion's record, if every arena flew it."""
        before, self._credited = self._credited, replace(totals)
        if champion and totals != before:
            played = Flight(
                champion=champion,
                seconds=float(arenas * max(0, totals.game_seconds - before.game_seconds)),
                kills=max(0, totals.kills - before.kills),
                deaths=max(0, totals.deaths - before.deaths),
            )
            so_far = self.flight if self.flight.champion == champion else Flight()
            self.flight = _sum(so_far, played)
            self._unreported = _sum(self._unreported, played)

    def take_flight(self) -> Flight:
        """Since the last call, under the name of the champion who flew first."""
        flight, self._unreported = self._unreported, Flight()
        return flight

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


def _sum(earlier: Flight, later: Flight) -> Flight:
    return Flight(
        champion=earlier.champion or later.champion,
        seconds=earlier.seconds + later.seconds,
        kills=earlier.kills + later.kills,
        deaths=earlier.deaths + later.deaths,
    )
