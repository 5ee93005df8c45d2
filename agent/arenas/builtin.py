"""The built-in live arenas: any number of simulated games on one real-time clock."""

import math
from typing import Any

import numpy as np

from agent.arenas.base import Ended, Totals, Trial
from agent.arenas.clock import FrameClock
from agent.arenas.schedule import Schedule
from arena.game.match import Match, advance
from arena.game.scenes import Camera
from arena.game.setups import Setup
from arena.units import FPS
from protocol.common.genes import Values
from protocol.messages import TrialKey
from protocol.scenes import Scene

FRAMES_PER_POLL = 200_000  # over all arenas, so that a fast clock leaves time for messages


class BuiltInArenas:
    sockets = ()

    def __init__(self, schedule: Schedule[Setup], count: int, speed: float) -> None:
        self.totals = Totals()
        self.genes = schedule.at(0).pilot.genes
        self.matches: Any = Match.array(count)
        self.trials: dict[int, TrialKey] = {}  # by arena
        self.setups = [schedule.at(0)] * count
        self.trial_seconds = schedule.at(0).rules.frames / FPS / speed
        self._schedule = schedule
        self._clock = FrameClock(speed, FRAMES_PER_POLL // count)
        self._champion: tuple[Setup, Values] | None = None
        self._rng = np.random.default_rng()
        self._cameras = {setup: Camera(setup) for setup in schedule.stages.values()}
        for setup in schedule.stages.values():
            setup.start(Match.new(), setup.pilot.genes.defaults, seed=0)  # compile now

    @property
    def free(self) -> int:
        return len(self.matches) - len(self.trials)

    def start(self, trial: Trial) -> None:
        arena = next(arena for arena in range(len(self.matches)) if arena not in self.trials)
        setup = self._schedule.at(trial.key.round)
        self.trials[arena] = trial.key
        self._begin(arena, setup, trial.values, trial.seed)

    def cancel(self, key: TrialKey) -> None:
        arena = next(arena for arena, held in self.trials.items() if held == key)
        del self.trials[arena]
        self.matches[arena].clock.frames_left = 0

    def fly(self, champion: Values, round_: int) -> None:
        setup = self._schedule.at(round_)
        self._champion = setup, champion
        idle = [arena for arena in range(len(self.matches)) if arena not in self.trials]
        self.matches["clock"]["frames_left"][idle] = 0

    def poll(self, now: float) -> list[Ended]:
        due = self._clock.due(now)
        if not due.frames:
            return []
        tallies = self.matches["outcome"]["tally"]
        kills, deaths = tallies["kills"].sum(), tallies["deaths"].sum()
        self.totals.frames += self._advance(due.frames)
        self.totals.kills += int(tallies["kills"].sum() - kills)
        self.totals.deaths += int(tallies["deaths"].sum() - deaths)
        self.totals.late_frames += due.late
        self.totals.game_seconds = self.totals.frames / FPS
        ended = []
        for arena in np.flatnonzero(self.matches["clock"]["frames_left"] <= 0).tolist():
            self.setups[arena].check(self.matches[arena])
            if arena in self.trials:
                ended.append(Ended(self.trials.pop(arena), self._measures(arena)))
            if self._champion:
                self._begin(arena, *self._champion, int(self._rng.integers(2**63)))
        return ended

    def poll_again_at(self, now: float) -> float:
        return self._clock.next_at(now)

    def scene(self, arena: int) -> Scene | None:
        if not self.matches[arena].world_address:
            return None
        trial = self.trials[arena].trial if arena in self.trials else None
        return self._cameras[self.setups[arena]].scene(self.matches[arena], trial)

    def close(self) -> None:
        pass

    def _advance(self, frames: int) -> int:
        """Returns how many frames were played."""
        advance(self.matches, frames)
        return frames

    def _begin(self, arena: int, setup: Setup, values: Values, seed: int) -> None:
        self.setups[arena] = setup
        setup.start(self.matches[arena], values, seed, keep_flight_stats=arena in self.trials)

    def _measures(self, arena: int) -> dict[str, float]:
        outcome = self.matches["outcome"][arena : arena + 1]
        columns = self.setups[arena].measures(outcome, with_flight_stats=True)
        return {name: float(it[0]) for name, it in columns.items() if math.isfinite(it[0])}
