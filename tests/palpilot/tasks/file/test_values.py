"""What reaches a task file's functions, and what they may declare and return."""

import numpy as np
import pytest

from palpilot.task import knob
from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.serving import run_trials
from protocol.genes import by_row
from protocol.plumbing.errors import InputError
from tests.palpilot.tasks.file.files import FIRST_LINE, load, notes, write


def test_genes_and_conditions_arrive_in_range_and_in_their_declared_types(tmp_path):
    task = load(
        tmp_path,
        """
        FITNESS = np.array([0, np.inf], np.float32)
        TRIAL_SECONDS, AGENTS = np.float32(5), np.int64(2)
        class Genes:
            duty = gene(np.float64(0.3), 0.9)
            legs: int = gene(2, 8)
            gait = bits(2, count=2)
        class Conditions:
            lag: int = knob(np.int64(2), np.float32(0), 8, steps=np.int8(17))
            floor = choice(*np.array(["wood", "ice"]))
            load = choice(1, np.float32(2.5))
            mass: float = 1
            wet = np.True_
            arms = np.array([1.0, 2.0])
            shape = lambda: "cannot be sent"
        def simulate(genes, conditions, seed):
            del conditions.shape
            note(f"{vars(genes)} {vars(conditions)} {seed!r}")
            return {"fitness": np.float32(0.5), np.str_("up"): np.True_, "n": np.array(3)}
        """,
        sim={"mass": np.float32(1.5), "wet": np.False_, "arms": [3, 4]},
    )
    simulator = task.simulator(1)
    measures = simulator.score(np.array([[0.3 + 0.6 + 1e-16, 8, 0, 3]]), np.array([2**32 + 7]), {})
    assert notes(tmp_path) == [
        "{'duty': 0.9, 'legs': 8, 'gait': array([0, 3])} {'lag': 2, 'floor': 'wood', 'load': 1.0, "
        "'mass': 1.5, 'wet': False, 'arms': array([3., 4.])} 7"
    ]
    assert measures == {"fitness": [0.5], "up": [1], "n": [3]}
    assert repr(simulator.knobs["lag"].values) == repr(tuple(range(9)))


def test_a_knob_stays_inside_ends_that_have_many_digits():
    values = knob(0.5, 1 / 3, 2 / 3).values
    assert (values[0], values[-1]) == (1 / 3, 2 / 3)


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("del live_trial", {}, "must define live_trial"),
        ("def play(genes): pass", {}, r"play must be a function of \(genes, conditions, seed\)"),
        ("class Genes: x = 3", {}, "Genes.x must be declared"),
        ("sys.exit(3)", {}, f"task.py:{FIRST_LINE}: SystemExit: 3"),
        ("raise GeneratorExit", {}, f"task.py:{FIRST_LINE}: GeneratorExit"),
        ("FITNESS = (1, np.nan)", {}, "FITNESS must rise"),
        ("TRIAL_SECONDS = [1]", {}, r"TRIAL_SECONDS: .* not the list \[1\]"),
        ("class Conditions: a = knob('1', 0, 2)", {}, "knob's value must be a number, not str"),
        ("class Conditions: a = choice(1, 'b')", {}, "not int and str"),
        ("class Conditions: mass = 1.0", {"sim": {"mas": 1}}, "did you mean sim.mass"),
        ("class Conditions: a = 1", {"sim": {"a": 0.5}}, "sim.a: .* type int, not the float 0.5"),
        ("class Conditions: a = 1.0\nLIVE = {'a': np.ones(2)}", {}, "LIVE.a: .* not the ndarray"),
        ("", {"pilot": "rules"}, "for the Xpilot game"),
    ],
)
def test_a_faulty_declaration_names_the_cause(tmp_path, text, settings, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text, **settings).simulator(1)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("sys.exit()", "SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("return np.float32('nan')", "simulate returned a fitness of nan"),
        ("return -1", "outside FITNESS"),
        ("return", "for 'fitness', not NoneType"),
        ("return {'score': 1}", "with the key 'fitness'"),
        ("return {'fitness': 1, 'path': np.ones((3, 2))}", r"not ndarray of shape \(3, 2\)"),
        ("return {'fitness': [1, 2]}", "for 'fitness', not list"),
        ("return {'fitness': 1, 'path': [1, 'far']}", r"for 'path\[1\]', not str"),
        ("return {'fitness': 1, 'path': np.ones(10**6)}", "numbers in all"),
        ("return {'fitness': 1, 'x': [1], 'x[0]': 2}", "two measures called"),
        ("return {'fitness': 1, 2: 3}", "not the int 2"),
    ],
)
def test_a_faulty_trial_names_its_line_and_the_cause(tmp_path, statement, cause):
    path = write(tmp_path, f"def simulate(*_): {statement}\nFITNESS = (0, 9)")
    with pytest.raises(InputError, match=f"task.py:{FIRST_LINE}: .*{cause}"):
        list(run_trials(TaskFile(path), "simulate", np.ones((1, 1)), [0], {}))


def test_a_trajectory_becomes_a_measure_for_each_place_whatever_its_length(tmp_path):
    source = """
        def simulate(genes, conditions, seed):
            return {"fitness": 0, "path": np.arange(seed), "pair": (True, np.nan), "none": []}
        """
    simulator = load(tmp_path, source).simulator(1)
    measures = simulator.score(np.ones((2, 1)), np.array([2, 11]), {})
    simulator.close()
    rows = by_row(measures)
    assert list(rows) == ["fitness", "pair", "path"]
    assert rows["pair"] == ["pair[0]"]
    short, long = np.transpose([measures[name] for name in rows["path"]])
    np.testing.assert_array_equal(short, [0, 1, *[np.nan] * 9])
    assert long.tolist() == list(range(11))


def test_a_log_knob_has_equal_ratios_and_must_be_positive(tmp_path):
    source = "class Conditions:\n    drag: float = knob(0.01, 1e-4, 1, steps=5, log=True)"
    drag = load(tmp_path, source, sim={"drag": 0.1}).simulator(1).knobs["drag"]
    assert (drag.start, drag.values) == (0.1, (1e-4, 1e-3, 0.01, 0.1, 1))
    with pytest.raises(ValueError, match="low must be above 0"):
        knob(0.5, 0, 1, log=True)
