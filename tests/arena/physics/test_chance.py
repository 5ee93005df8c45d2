"""What the server draws at random, and so no recording can check."""

from collections import Counter

import numpy as np
import pytest

from arena import units
from arena.physics import state
from tests.arena.physics.games import Game, walled


def test_a_cannon_fires_once_in_16_frames_across_its_arc():
    rows = walled("_" + " " * 12, *[" " * 13] * 6, "      r      ")
    game = Game(rows, [0], allowPlayerKilling="no", shipMass=1e4, cannonFlak="no").start()
    game.state.has_debris = False
    headings, lives = [], []
    for _ in range(8000):
        game.play()
        shots = state.shots_of(game.state)
        for shot in shots[(shots["x"] == shots["from_x"]) & (shots["y"] == shots["from_y"])]:
            headings.append(round(np.angle(shot.vx + 1j * shot.vy) / np.pi * units.WEST))
            lives.append(shot.last_frame - game.state.frame + 1)
    assert len(headings) == pytest.approx(500, abs=70)
    assert (min(headings), max(headings)) == (units.NORTH - 20, units.NORTH + 20)
    assert (min(lives), max(lives)) == (8, 31)


def test_a_wormhole_mostly_leads_ahead_and_then_holds_its_exit():
    game, exits = Game(walled(")       ", "  _(   )", "        "), [0]), Counter()
    ship = game.ships[0]

    def fly_in():
        ship.x, ship.y = game.world.bases[0].x, game.world.bases[0].y
        ship.vx = 4
        while ship.wormhole_entered == state.NOBODY:
            game.play()
        game.play()
        return ship.wormhole_left

    for seed in range(200):
        game.start(seed)
        way_out = fly_in()
        assert fly_in() == way_out
        exits[way_out] += 1
    assert exits[0] + exits[2] == 200
    assert exits[0] == pytest.approx(10, abs=8)  # half of the one in ten that is random
