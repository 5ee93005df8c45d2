import re
from pathlib import Path

import numpy as np
import pytest
import structlog
from hypothesis import given
from hypothesis import strategies as st

from arena import units
from arena.maps.catalogue import GROUPS, SPELLINGS
from arena.maps.options import Extent, Gravity, MapRules, Physics
from arena.maps.reader import BUILT_IN, load_map, parse_map
from arena.maps.world import build_world
from protocol.plumbing.errors import InputError
from tests.arena.scenes import BOX_TEXT

PLAIN = "gravity: 0\nitemProbMult: 0\nmapWidth: 4\nmapHeight: 3\n"


def small(rows="x_ _\nw#$1\nqsa", options=""):
    return f"{PLAIN}{options}mapData: \\multiline: END\n{rows}\nEND\n"


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_maps_load(name):
    assert len(load_map(name).bases) >= 2


def test_the_first_row_is_the_top_and_bases_go_column_by_column():
    wall_map = parse_map(small())
    slopes = units.SLOPES
    assert wall_map.shapes.tolist() == [
        [slopes["q"], slopes["s"], slopes["a"], 0],
        [slopes["w"], units.WALL, 0, 0],
        [units.WALL, 0, 0, 0],
    ]
    assert wall_map.bases == ((1, 2, units.NORTH, 0), (3, 1, units.WEST, 1), (3, 2, units.NORTH, 0))


@pytest.mark.parametrize(
    ("options", "repeat"),
    [
        ("", 2),
        ("Fire Repeat Rate : 7 # a comment\n", 7),
        ("fireRepeat: 5\nfireRepeatRate: 6\n", 6),
        ("fireRepeat: \\override: 5\nfireRepeatRate: \\override: 6\n", 5),
        ("define: SLOW \\multiline: X\nfireRepeat: 9\nX\nexpand: SLOW\n", 9),
    ],
)
def test_options_follow_the_servers_rules(options, repeat):
    assert parse_map(small(options=options)).physics.fire_repeat == repeat


def test_an_extra_border_is_a_ring_of_wall():
    wall_map = parse_map(small(options="extraBorder: ON\n"))
    assert wall_map.shapes.shape == (5, 6)
    assert (wall_map.shapes[0] == units.WALL).all()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("\n\n# caf\xe9\n" + text + "\n\n").encode("latin-1"),
        lambda text: text.replace("shotMass", "SHOTMASS").replace(": no", ": No ").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, save):
    (tmp_path / "map.xp").write_bytes(save(BOX_TEXT))
    wall_map, box = load_map(str(tmp_path / "map.xp")), load_map("box")
    assert (wall_map.physics, wall_map.bases) == (box.physics, box.bases)
    assert np.array_equal(wall_map.shapes, box.shapes)


@pytest.mark.parametrize(
    ("line", "field", "value", "note"),
    [
        (
            "shotLife: 060",
            "shot_life",
            48,
            "line 5: shotLife is '060', which the server reads as 48",
        ),
        ("shotLife: 0x10", "shot_life", 16, "reads as 16"),
        ("shotLife: 9.9", "shot_life", 9, "reads as 9"),
        ("shotSpeed: 2,5", "shot_speed", 2, "reads as 2.0"),
        ("shotSpeed: fast", "shot_speed", 21, "not a number, so the default holds"),
        ("edgeBounce: 0", "edge_bounce", True, "not yes or no"),
        ("selfImmunity: 1", "self_immunity", False, "not yes or no"),
        ("mapName:\nshotLife: 9", "shot_life", 60, "next line is taken as its value"),
        ("shotLife 9", "shot_life", 60, "not 'name: value': line 5"),
        ("shotLive: 9", "shot_life", 60, "no such option.*shotlive .line 5"),
        ("port: 9", "shot_life", 60, "does not let a map set contactPort"),
        ("itemProbFact: 1", "shot_life", 60, "scatters a few items by default"),
    ],
)
def test_a_value_is_read_as_the_server_reads_it_with_a_note(line, field, value, note):
    wall_map = parse_map(small(options=line + "\n"))
    assert getattr(wall_map.physics, field) == value
    assert len(wall_map.notes) == 1
    assert re.search(note, wall_map.notes[0])


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("_  _\nxxxxx\nxxxx   ", "blocks beyond mapWidth = 4 are dropped: line 7"),
        ("_  _\n \n \nx\n \nx", "rows beyond mapHeight = 3 are dropped: line 9, 11"),
        ("_  _\n XX?", "'?', 'X' in mapData is open space.*3 in all, first at line 7, column 2"),
        ("_ @_", "wormholes are open space"),
    ],
)
def test_blocks_that_vanish_are_logged_once_with_their_place(tmp_path, rows, note):
    (tmp_path / "map.xp").write_text(small(rows))
    with structlog.testing.capture_logs() as logs:
        for _ in range(2):
            load_map(str(tmp_path / "map.xp"))
    assert len(logs) == 1
    assert re.search(note.replace("?", r"\?"), logs[0]["note"])


@pytest.mark.parametrize(
    ("options", "fuel"), [("initialFuel: 5000\n", 2600), ("maxFuel: 300\n", 300), ("", 1000)]
)
def test_the_first_fuel_is_limited_as_on_the_server(options, fuel):
    assert build_world(parse_map(small(options=options))).initial_fuel == fuel * units.FUEL_UNIT


@pytest.mark.parametrize(
    ("options", "feature"),
    [
        ("itemMineProb: 1e-6\nitemProbFact: 1\n", "items"),
        ("initialMines: 1\ninitialArmors: 2\n", "starting items"),
        ("cannonsUseItems: yes\nitemProbMult: 1\n", "cannons with items"),
        ("maxAsteroidDensity: 0.1\n", "asteroids"),
        ("turnFuel: yes\n", "fuel for turning"),
        ("maxVisibleObjects: 5\n", "hidden shots"),
        ("playersRadar: no\n", "ships hidden from radar"),
        ("limitedVisibility: on\n", "limited visibility"),
    ],
)
def test_what_the_arena_lacks_is_named_with_advice_that_works(options, feature):
    text = small("_r_", options)
    with pytest.raises(InputError, match=f"needs {feature} .*--walls-only") as refusal:
        parse_map(text)
    parse_map(text + "\n".join(re.findall(r"\w+: \w+", str(refusal.value))))
    assert parse_map(text, walls_only=True).physics == load_map("box").physics


@pytest.mark.parametrize(
    "options",
    [
        "asteroidProb: 1\n",
        "itemMineProb: 1\nitemProbMult: 1\nmaxItemDensity: 0\n",
        "initialMines: 3\nmaxMines: 0\n",
        "cannonsUseItems: yes\n",
    ],
)
def test_what_can_never_appear_is_no_reason_to_refuse(options):
    assert not parse_map(small("_r_", options)).notes


def test_a_maps_own_rules_are_listed_and_can_be_kept():
    wall_map = parse_map(small(options="limitedLives: yes\nteams: yes\nFPS: 20\n"))
    assert wall_map.overridden() == ("20 frames a second", "limited lives", "teams")
    assert load_map("box").overridden() == ()
    worlds = [build_world(wall_map, keep_rules) for keep_rules in (False, True)]
    rules = [(world.fps, world.limited_lives, world.team_play) for world in worlds]
    assert rules == [(16, False, False), (20, True, True)]


def test_a_race_plays_only_by_a_trials_rules():
    wall_map = parse_map(small("_A_", "timing: yes\n"))
    assert "a race" in wall_map.overridden()
    assert not wall_map.notes
    with pytest.raises(InputError, match="need a race"):
        build_world(wall_map, keep_rules=True)


def test_every_simulated_option_is_read_and_none_is_listed_twice():
    models = (Extent, Physics, Gravity, MapRules)
    read = {field.alias for model in models for field in model.model_fields.values()}
    assert read | {"mapData"} == {*GROUPS["simulated"], *GROUPS["rules"]}
    assert sum(map(len, GROUPS.values())) == len(set(SPELLINGS.values())) == 293


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no mapData"),
        ("hello", "no mapData"),
        ('<?xml version="1.0"?>\n<XPilotMap version="1.2">', "XPilot NG"),
        (small("x"), "0 bases"),
        (small("_!*"), "needs targets.*balls"),
        (small(options="defaultShipShape: (SH: 9,0 -9,9 -9,-9)\n"), "another hull"),
        (small(options="shotSpeed: inf\n"), "line 5: shotSpeed"),
        (small(options="mapWidth: 901\n"), "mapWidth"),
        (small(options="define: A expand: A\nexpand: A\n"), "macros"),
        (small("\nx_ _\nx\nxxxx"), "line 6: .*empty line"),
        (small("x_\t_"), "line 6: .*tab"),
    ],
)
def test_a_broken_map_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_map(text)


@given(st.integers(0, len(BOX_TEXT)), st.integers(0, 30), st.text(":#\\\n x_9.-", max_size=8))
def test_any_damage_gives_a_map_or_an_input_error(place, length, insert):
    try:
        wall_map = parse_map(BOX_TEXT[:place] + insert + BOX_TEXT[place + length :])
    except InputError:
        return
    assert all(wall_map.shapes[base.row, base.column] == units.OPEN for base in wall_map.bases)


def test_the_manual_lists_every_option():
    page = (Path(__file__).parents[3] / "docs/reference/map-options.md").read_text()
    assert not [name for name in SPELLINGS.values() if f"`{name}`" not in page]
