"""Users' pilot files and champion files."""

import json
import shutil

import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_flyer, load_pilot
from protocol.plumbing.errors import InputError

HEAD = """from arena.pilot import *
class Genes:
    weights = gene(0, 1, count=2)
@compiled
def fly(senses, genes, memory, rng):
"""


def fitness(name, opponent="sel"):
    pilot, values = load_flyer(str(name))
    setup = Setup(pilot, Conditions(opponent=str(opponent)), Rules())
    return play(setup, np.tile(values, (8, 1)), np.arange(8))["fitness"].tolist()


def test_a_copy_of_a_built_in_pilot_flies_just_like_it_on_either_side(tmp_path):
    copy = tmp_path / "mine.py"
    copy.write_bytes(load_pilot("sel").source.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert fitness(copy) == fitness("sel", copy) == fitness("sel")


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("    x = 1\n    return Action(x +, 1)", r"mine.py:7: SyntaxError"),
        ("    x = 1\n    return Action(senses.colour, True, True, 0)", r"py:7: does not .*colour"),
        ("    x = 1\n    return 3.0", r"mine.py:7: does not compile: fly must return Action"),
        ("    x = 0.0\n    return Action(senses.vx / x, True, True, 0)", r"mine.py:7: .*NaN"),
        ("    x = 2\n    return Action(genes.weights[x], True, True, 0)", r"mine.py:7: IndexError"),
        ("    x = 1\n    while x: x = 2\n    return Action(x, 0, 0)", r"py:7: this loop did not"),
        (
            "    x = 1\n    for _ in range(9**18): x += 1\n    return Action(x, 0, 0)",
            r"py:7: this l",
        ),
    ],
)
def test_a_faulty_pilot_is_blamed_at_its_own_line(tmp_path, body, error):
    (tmp_path / "mine.py").write_text(HEAD + body)
    with pytest.raises(InputError, match=error):
        fitness(tmp_path / "mine.py")


def test_an_endless_loop_in_a_module_beside_the_pilot_is_named(tmp_path):
    helper = "import numba\n@numba.njit\ndef spin(x):\n    while x < 9999:\n        x *= 1\n"
    (tmp_path / "spinning.py").write_text(helper)
    body = "    spinning.spin(senses.x)\n    return Action(0, 0, 0)"
    (tmp_path / "mine.py").write_text(f"import spinning\n{HEAD}{body}")
    with pytest.raises(InputError, match=r"spinning.py:4: this loop did not end"):
        fitness("sel", tmp_path / "mine.py")


def test_whole_numbers_will_do_in_an_action(tmp_path):
    (tmp_path / "mine.py").write_text(HEAD + "    return Action(0, 0, 0, 0)")
    assert fitness(tmp_path / "mine.py") == fitness("idle")


def champion(tmp_path, **changes):
    pilot = load_pilot("expert")
    content = {"format": 1, "pilot": "expert", "genes": pilot.describe(pilot.genes.defaults)}
    (tmp_path / "champion.json").write_text(json.dumps(content | changes), "utf-8-sig")
    return tmp_path / "champion.json"


def test_a_champion_file_flies_its_genes(tmp_path):
    assert fitness(champion(tmp_path)) == fitness("expert")


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"format": 3}, "format"),
        ({"genes": {"span": 1}}, "offset_inc has no value"),
        ({"genes": {"spam": 1}}, "no gene 'spam'"),
        ({"genes": {"span": 1000}}, "span runs from 0 to 63"),
        ({"pilot": "nobody"}, "no pilot 'nobody'"),
        ({"pilot": "mine.py", "fingerprint": "0"}, "not the file that it evolved with"),
    ],
)
def test_a_broken_champion_names_the_cause(tmp_path, changes, error):
    shutil.copy(load_pilot("expert").source, tmp_path / "mine.py")
    with pytest.raises(InputError, match=error):
        load_flyer(str(champion(tmp_path, **changes)))
