"""The built-in live arenas: any number of simulated games on one real-time clock."""

import numpy as np

from agent.arenas.base import Arenas, Ended, FrameClock, Schedule, Trial, one_row
from arena.game.games import Games
from arena.game.scenes import Camera
from arena.game.setups import Lineup, Setup
from arena.jit.pointers import address_of
from arena.jit.separate import load
from arena.senses.logbook import Logbook, take_entries, write_entry
from protocol.genes import Values
from protocol.messages import TrialKey
from protocol.scenes import Scene

FRAMES_PER_POLL = 400_000  # of ships, in all arenas, so that a fast clock leaves time for messages
DRIVER_COST = 200  # of a frame that Python takes part in, roughly, in compiled frames


class Stage:
    """A game for each arena, under the conditions of one part of the schedule."""

    def __init__(self, setup: Setup, lineup: Lineup, count: int, logbook: Logbook) -> None:
        self.setup = setup
        self.games, self.camera = Games(lineup, count), Camera(lineup)
        self.games.pilot(0, 0).logbook_address = address_of(logbook)
        load(write_entry)  # now, since an agent that falls silent is dropped


class BuiltInArenas(Arenas):
    """Each arena plays in one stage at a time, and its games in the others stand still."""

    def __init__(self, schedule: Schedule[Setup], count: int, speed: float) -> None:
        super().__init__(schedule.at(0).pilot.genes)
        self.trials: dict[int, TrialKey] = {}  # by arena
        self._schedule, self._count = schedule, count
        self._logbook = Logbook.new()
        self._stages = {
            setup: Stage(setup, self._lineup(setup), count, self._logbook)
            for setup in schedule.stages.values()
        }
        self._playing: dict[int, Stage] = {}  # by arena
        # One clock serves all, so a schedule of maps with their own frame rates has the first's.
        self._fps = int(schedule.at(0).world.fps)
        self.trial_seconds = schedule.at(0).rules.frames / self._fps / speed
        lineups = [stage.games.lineup for stage in self._stages.values()]
        ships = count * max(len(lineup.ships) for lineup in lineups)
        if any(lineup.has_drivers for lineup in lineups):
            ships *= DRIVER_COST
        self._clock = FrameClock(speed, max(1, FRAMES_PER_POLL // ships), self._fps)
        self._champion: tuple[Setup, Values] | None = None

    @property
    def free(self) -> int:
        return self._count - len(self.trials)

    def start(self, trial: Trial) -> None:
        arena = next(arena for arena in range(self._count) if arena not in self.trials)
        setup = self._schedule.at(trial.stage)
        self.trials[arena] = trial.key
        self._begin(arena, setup, trial.values, trial.seed)

    def cancel(self, key: TrialKey) -> None:
        arena = next(arena for arena, held in self.trials.items() if held == key)
        del self.trials[arena]
        self._playing[arena].games.stop(arena)

    def fly(self, champion: Values | None, stage: int) -> None:
        setup, before = self._schedule.at(stage), self._champion
        self._champion = None if champion is None else (setup, champion)
        idle = [arena for arena in range(self._count) if arena not in self.trials]
        if before and before[0] is setup and champion is not None:
            self._seat(idle, setup, champion)
            return
        for each in self._stages.values():
            each.games.stop(idle)

    def poll(self, now: float) -> list[Ended]:
        frames, late = self._clock.due(now)
        if not frames:
            return []
        kills, deaths = self._total("kills"), self._total("deaths")
        self.totals.frames += self._advance(frames)
        self.totals.kills += self._total("kills") - kills
        self.totals.deaths += self._total("deaths") - deaths
        self.totals.late_frames += late
        self.totals.game_seconds = self.totals.frames / self._fps
        ended = []
        over = np.all([stage.games.over for stage in self._stages.values()], axis=0)
        for arena in np.flatnonzero(over).tolist():
            if arena in self.trials:
                stage = self._playing[arena]
                measures = stage.setup.our_measures(stage.games.measures([arena]))
                ended.append(Ended(self.trials.pop(arena), one_row(measures)))
            if self._champion:
                self._begin(arena, *self._champion, int(self.rng.integers(2**63)))
        return ended

    def observe(self) -> tuple[bytes, str]:
        stage = self._playing.get(0)
        return take_entries(self._logbook), stage.setup.map.text if stage else ""

    def poll_again_at(self, now: float) -> float:
        return self._clock.next_at(now)

    def scene(self, arena: int) -> Scene | None:
        if (stage := self._playing.get(arena)) is None:
            return None
        trial = self.trials[arena].trial if arena in self.trials else None
        return stage.camera.scene(stage.games, arena, trial)

    def close(self) -> None:
        for stage in self._stages.values():
            stage.games.stop()

    def _lineup(self, setup: Setup) -> Lineup:
        return setup.lineup(setup.pilot.genes.defaults)

    def _total(self, name: str) -> int:
        """Over our ships, in all games."""
        stages = self._stages.values()
        return sum(int(each.games.tallies[name][:, each.setup.our_ships].sum()) for each in stages)

    def _advance(self, frames: int) -> int:
        """Returns how many frames were played."""
        for stage in self._stages.values():
            stage.games.step(frames)
        return frames

    def _begin(self, arena: int, setup: Setup, values: Values, seed: int) -> None:
        stage = self._stages[setup]
        if before := self._playing.get(arena):
            before.games.stop(arena)
        if arena == 0 and stage is not before:  # a record tells of one map
            take_entries(self._logbook)
        self._playing[arena] = stage
        self._seat([arena], setup, values)
        stage.games.reset(arena, seed)

    def _seat(self, arenas: list[int], setup: Setup, values: Values) -> None:
        for ship in range(setup.conditions.ships):
            self._stages[setup].games.genes(ship)[arenas] = setup.pilot.stored(values)
