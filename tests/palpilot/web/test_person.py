"""A person's arena, on a clock that the test turns."""

import pytest

from agent.arenas.base import Ended, Trial
from agent.arenas.human import IDLE_SECONDS, HumanArena, PressedKeys
from arena.units import DEGREES_PER_HEADING, FPS
from palpilot.settings import validated
from palpilot.tasks.xpilot.task import XpilotTask
from protocol.messages import TrialKey

KEY = TrialKey(round=1, trial=0)


class Sitting:
    def __init__(self):
        task = XpilotTask(validated({"trial_seconds": 15}))
        self.pressed, self.sights, self.ended, self.now = PressedKeys(), [], [], 0.0
        self.arena = HumanArena(task.live_schedule(), self.pressed, self.sights.append)
        self.play(2, "fire")
        # Genes at their lowest neither thrust nor hit, so the trial runs its full time.
        self.arena.start(Trial(KEY, task.genes.low, seed=1))
        self.play(FPS + 2)

    def play(self, frames, *keys, heard=True):
        for _ in range(frames):
            self.now += 1 / FPS
            if heard:
                self.pressed.hold(frozenset(keys), self.now)
            self.ended += self.arena.poll(self.now)

    @property
    def ship(self):
        return self.sights[-1].scene.ships[1]


@pytest.fixture
def sitting():
    return Sitting()


def test_play_against_the_champion_is_not_broken_by_the_clock_or_a_new_champion(sitting):
    genes = sitting.arena.genes
    sitting.arena.cancel(KEY)
    sitting.arena.fly(genes.low, 0)
    sitting.play(FPS + 4, "left")
    sitting.sights.clear()
    sitting.play(20 * FPS, "left")
    sitting.arena.fly(genes.defaults, 0)
    sitting.play(FPS, "left")
    frames = [sight.scene.frame for sight in sitting.sights]
    assert {sight.phase for sight in sitting.sights} == {"flying"}
    assert frames == sorted(frames)
    assert frames[-1] - frames[0] > 20 * FPS


def test_a_tap_between_two_frames_turns_by_one_heading(sitting):
    before = sitting.ship.heading
    sitting.pressed.hold(frozenset({"left"}), sitting.now)
    sitting.play(3)
    assert sitting.ship.heading - before == DEGREES_PER_HEADING
    sitting.play(8, "right")
    assert 60 < (before - sitting.ship.heading) % 360 <= 8 * 15


def test_a_trial_that_the_person_stays_for_is_scored(sitting):
    sitting.play(15 * FPS, "left")
    (ended,) = sitting.ended
    assert (ended.key, ended.measures["fitness"] > 0) == (KEY, True)
    assert sitting.sights[-1].score["trials_scored"] == 1


def leaves(sitting):
    sitting.pressed.leave()
    sitting.play(1)


def leaves_and_is_back_within_a_frame(sitting):
    sitting.pressed.leave()
    sitting.play(1, "left")


def loses_the_connection(sitting):
    sitting.play(2 * FPS, heard=False)


def walks_away(sitting):
    sitting.play(int(IDLE_SECONDS * FPS))


@pytest.mark.parametrize(
    "absence", [leaves, leaves_and_is_back_within_a_frame, loses_the_connection, walks_away]
)
def test_a_trial_with_any_absence_is_not_scored(sitting, absence):
    absence(sitting)
    assert sitting.ended == [Ended(KEY, None)]
    assert sitting.arena.free == 0
    sitting.play(2, "left")
    assert sitting.arena.free == 1


def test_the_game_stands_still_while_the_person_is_away(sitting):
    sitting.play(FPS, "thrust")
    leaves(sitting)
    scene = sitting.sights[-1].scene
    sitting.play(3 * FPS)
    assert (sitting.sights[-1].phase, sitting.sights[-1].scene) == ("away", scene)


def test_flying_into_a_wall_is_a_death_and_nobodys_kill(sitting):
    while sitting.ship.alive:
        sitting.play(1, "thrust")
    score = sitting.sights[-1].score
    assert (score["deaths"], score["enemy_kills"], score["kills"]) == (1, 0, 0)
