import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena import units
from arena.maps.reader import BUILT_IN, load_map, parse_map
from protocol.common.errors import InputError
from tests.arena.scenes import BOX_TEXT

PLAIN = "gravity: 0\nplayerStartsShielded: no\nmapWidth: 4\nmapHeight: 3\n"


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
    assert wall_map.bases == ((1, 2, units.NORTH), (3, 1, units.WEST), (3, 2, units.NORTH))


@pytest.mark.parametrize(
    ("options", "repeat"),
    [
        ("", 2),
        ("Fire Repeat Rate : 7 # a comment\n", 7),
        ("fireRepeat: 5\nfireRepeatRate: 6\n", 6),
        ("fireRepeat: \\override: 5\nfireRepeatRate: 6\n", 5),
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
    ("text", "feature"),
    [
        (small().replace("gravity: 0", ""), "gravity"),
        (small(options="edgeWrap: yes\n"), "edge wrap"),
        (small("_r_"), "cannons"),
        (small("_@_"), "wormholes"),
        (small(options="itemMineProb: 1e-6\n"), "items"),
    ],
)
def test_what_the_arena_lacks_is_named_and_walls_only_plays_the_rest(text, feature):
    with pytest.raises(InputError, match=f"needs {feature}.*--walls-only"):
        parse_map(text)
    assert parse_map(text, walls_only=True).physics == load_map("box").physics


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no mapData"),
        ("hello", "line 1"),
        (small("_"), "1 bases"),
        (small(options="shotSpeed: fast\n"), "shotspeed.*'fast'"),
        (small(options="shotSpeed: 2,5\n"), "shotspeed.*'2,5'"),
        (small(options="mapWidth: 901\n"), "mapwidth"),
        (small(options="define: A expand: A\nexpand: A\n"), "macros"),
        (small("\nx_ _\nx\nxxxx"), "empty line"),
        (small("x_\t_"), "tab"),
        (small(options="fireRepeat: 1\nshotLife: 500\n"), "shots in flight"),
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
