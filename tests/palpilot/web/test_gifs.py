"""`palpilot duel --gif`."""

import json

import numpy as np
import pytest
from PIL import Image, ImageSequence

from palpilot.settings import Settings
from palpilot.web.gifs import write_duel_gif
from palpilot.web.pictures import BANNER, ENEMIES, OURS, SIDE, WALL, ScenePainter
from protocol.plumbing.errors import InputError
from protocol.scenes import Scene, ShipView, WallMap
from tests.processes import palpilot, refused


def test_a_gif_shows_both_ships_moving_in_real_time(tmp_path):
    path = tmp_path / "fight.gif"
    options = ["--trials", 2, "--json", "--gif", path, "--gif-seconds", 2]
    assert json.loads(palpilot("duel", "expert", "sel", *options).stdout)["trials"] == 2
    with Image.open(path) as gif:
        frames = [(it.convert("RGB"), it.info["duration"]) for it in ImageSequence.Iterator(gif)]
    assert sum(delay for _, delay in frames) == 2000
    first, last = (frames[at][0].crop((0, BANNER, SIDE, BANNER + SIDE)) for at in (0, -1))
    assert {OURS, ENEMIES[0], WALL} <= {colour for _, colour in first.getcolors()}
    assert first.tobytes() != last.tobytes()


@pytest.mark.parametrize("wraps", [False, True])
def test_a_large_map_is_followed_and_its_edges_join_if_it_wraps(wraps):
    def ship(team, x):
        return ShipView(name="", team=team, alive=True, x=x, y=3500, heading=0, thrust=False)

    wall_map = WallMap.of(np.zeros((200, 200), np.uint8), wraps)
    ships = ship(0, 100), ship(1, 500), ship(2, 6800)
    scene = Scene(wall_map=wall_map, frame=0, ships=ships, shots=())
    picture = ScenePainter(wall_map, ("a", "b")).paint([scene])
    below_radar = picture.crop((0, BANNER + SIDE // 3, SIDE, BANNER + SIDE))
    colours = {colour for _, colour in below_radar.getcolors(SIDE * SIDE)}
    assert [colour in colours for colour in (OURS, *ENEMIES[:2])] == [True, True, wraps]


@pytest.mark.parametrize(
    ("name", "seconds", "cause"),
    [("champion.json", 1, "ends in .gif"), ("no/a.gif", 1, "cannot write"), ("a.gif", 0, "1 to")],
)
def test_a_gif_that_cannot_be_made_says_why(tmp_path, name, seconds, cause):
    with pytest.raises(InputError, match=cause):
        write_duel_gif("sel", "idle", Settings(), False, tmp_path / name, seconds)
    assert not list(tmp_path.iterdir())


def test_a_gif_is_refused_before_the_duel_begins():
    assert "ends in .gif" in refused("duel", "sel", "idle", "--trials", 0, "--gif", "fight.png")
