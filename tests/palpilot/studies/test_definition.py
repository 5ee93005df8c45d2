import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palpilot.studies import load_study
from palpilot.studies.definition import BUILT_IN
from palpilot.studies.running import check_cases
from protocol.plumbing.errors import InputError

FILE = """
seeds = 3
first_seed = 100
methods = ["paper", "oracle"]

[live]
lag = [1, 2]

[[arms]]
name = "As-is 1.5"

[[arms]]
name = "slow"
methods = ["sim-only"]
live.lag = 4
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "mine.toml").write_text(FILE)
    return tmp_path / "mine.toml"


def test_arms_and_sweeps_come_to_cases(path):
    study = load_study(path)
    assert list(study.seeds) == [100, 101, 102]
    assert [(it.arm, it.swept, it.methods, it.settings.live) for it in study.cases] == [
        ("As-is 1.5", {"live.lag": 1}, ("paper", "oracle"), {"lag": 1}),
        ("As-is 1.5", {"live.lag": 2}, ("paper", "oracle"), {"lag": 2}),
        ("slow", {}, ("sim-only",), {"lag": 4}),
    ]


def test_overrides_beat_arms_and_arms_can_be_picked(path):
    study = load_study(path, {"seeds": 1, "live.lag": 7, "methods": "oracle, paper"}, ["SLOW"])
    (case,) = study.cases
    assert (len(study.seeds), case.settings.live) == (1, {"lag": 7})
    assert case.methods == ("oracle", "paper")


def test_a_file_from_another_editor_is_the_same_study(path):
    clean = load_study(path)
    typed = FILE.replace("first_seed", "First-Seed").replace("sim-only", "Sim_Only")
    path.write_bytes(typed.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_study(path) == clean


def test_an_empty_file_is_not_taken_for_the_defaults(path):
    path.write_text("# to do\n")
    with pytest.raises(InputError, match="no settings"):
        load_study(path)


@given(st.dictionaries(st.sampled_from(["lag", "jitter"]), st.sets(st.integers(0, 4), min_size=1)))
def test_sweeps_give_every_combination_once(sweeps):
    cases = load_study({"live": {key: [*values] for key, values in sweeps.items()}}).cases
    combinations = {tuple(case.settings.live.items()) for case in cases}
    assert len(cases) == len(combinations) == math.prod(map(len, sweeps.values()))


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 2]}, "seeds"),
        ({"seed": 1}, "first_seed"),
        ({"metods": ["paper"]}, "did you mean methods"),
        ({"methods": ["best"]}, "sim-only"),
        ({"methods": ["paper", "PAPER"]}, "twice"),
        ({"speed": 3}, "no effect"),
        ({"generations": 0}, "last generation"),
        ({"generations": 10}, "paper would play no round"),
        ({"schedule.9.lag": 1}, "ends before round 9"),
        ({"live.lag": []}, "sweep"),
        ({"live.lag": [1, 1]}, "twice"),
        ({"live.lag": [1, 99]}, "live.lag"),
        ({"sim.map": "nowhere.xp"}, "nowhere.xp"),
        ({"arms": {"slow": {"live.lag": 1}}}, r"\[\[arms\]\]"),
        ({"arms": [{"live.lag": 1}]}, "name"),
        ({"arms": [{"name": "a"}, {"name": "A"}]}, "twice"),
        ({"arms": [{"name": "a", "seeds": 2}]}, "arm 'a': .* whole study"),
        ({"fleet": [{"name": "a", "lagg": 2}, {"name": "b"}]}, "did you mean live.lag"),
        ({"champion_games": 1, "fleet": [{"name": "a"}, {"name": "b"}]}, "each agent"),
        ({key: list(range(1, 999)) for key in ["interval", "sim_trials"]}, "1,000 cases"),
        ({"seeds": 10_000, "sim_trials": list(range(1, 9))}, "100,000 runs"),
        ({"methods": ["randomised"], "randomise.lag": 2}, "a list"),
        ({"methods": ["randomised"], "randomise.lag": [0, 99]}, "lag"),
        ({"round_delay": 3}, "needs anytime"),
        ({"round_delay": 15, "anytime": True}, "below interval"),
        ({"baseline": "b", "arms": [{"name": "a"}]}, "no arm 'b'"),
        ("paper-2012", "paper-2011"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(study, cause):
    with pytest.raises(InputError, match=cause):
        check_cases(load_study(study).cases)


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_studies_are_valid(name):
    study = load_study(name)
    check_cases(study.cases)
    assert study.heading.description


def test_the_2005_study_has_that_papers_settings():
    (case,) = load_study("paper-2005").cases
    settings = case.settings
    assert (settings.population, settings.fitness, case.compared_at) == (128, "survival", 145)


def test_a_list_within_a_sweep_is_one_value():
    cases = load_study({"sim.opponent": ["sel", ["sel", "robot"]]}).cases
    assert [it.settings.sim["opponent"] for it in cases] == ["sel", ["sel", "robot"]]
    assert cases[1].swept == {"sim.opponent": "sel + robot"}


@pytest.mark.parametrize(("given", "rule"), [({}, "method"), ({"champion": "contest"}, "contest")])
def test_paper_keeps_its_own_rule_under_a_preset_unless_told_otherwise(given, rule):
    (case,) = load_study({"preset": "strong", **given}).cases
    assert case.for_method("paper").settings.champion == rule
    assert case.for_method("oracle").settings.champion == "contest"
