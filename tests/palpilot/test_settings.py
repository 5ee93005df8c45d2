from pathlib import Path

import numpy as np
import pytest

from palpilot.settings import Scope, load_settings
from palpilot.tasks.base import load_task
from protocol.plumbing.errors import InputError

CLEAN = 'population = 32\nmethod = "adaptive"\n[sim]\nturn_limit = 9\n'


def from_file(tmp_path, content, *assignments):
    (tmp_path / "settings.toml").write_bytes(content)
    return load_settings(tmp_path / "settings.toml", assignments, {}, Scope.RUN.keys)


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PALPILOT_POPULATION", "16")
    monkeypatch.setenv("PALPILOT_SIM__LAG", "1")
    monkeypatch.setenv("PALPILOT_SEED", "")
    got = from_file(tmp_path, CLEAN.encode(), "sim.lag=2")
    assert (got.method, got.population, got.sim) == ("adaptive", 16, {"turn_limit": 9, "lag": 2})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.upper().replace("_", "-").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert from_file(tmp_path, content) == from_file(tmp_path, CLEAN.encode())


def test_paths_in_a_file_start_from_its_folder(tmp_path):
    got = from_file(tmp_path, b'pilot = "mine.py"\nsim.map = "my.xp"\nlive.map = "box"')
    assert (got.pilot, got.sim["map"]) == (str(tmp_path / "mine.py"), str(tmp_path / "my.xp"))
    assert got.live["map"] == "box"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"populaton = 3", "did you mean population"),
        (b"population = 1", "population.*not 1"),
        (b"speed = nan", "speed"),
        (b"seed = 1\nSeed = 2", "seed is given twice"),
        (b"seed = 1\nmethod = adaptive", "line 2"),
        ("seed = 1".encode("utf-16"), "not UTF-8"),
        (b"a" + b".a" * 20 + b" = 1", "nests"),
        (b"sim.lagg = 1", "did you mean sim.lag"),
        (b"live.lag = -1", "live.lag"),
        (b"schedule.3.power = 99", "schedule.power"),
        (b"live.style.courage = 1", "no gene 'courage'"),
        (b'pilot = "idle"', "no genes"),
    ],
)
def test_a_bad_setting_names_the_cause(tmp_path, content, cause):
    def start():
        task = load_task(from_file(tmp_path, content))
        task.simulator(1)
        task.check_live()

    with pytest.raises(InputError, match=cause):
        start()


@pytest.mark.parametrize("name", ["2024", "007", "1e3", "true", "2024-01-31"])
def test_a_folder_may_have_any_name(name):
    assert load_settings(None, [f"dir={name}"], {}, Scope.RUN.keys).dir == Path(name)


def test_a_map_with_no_suffix_is_a_file_unless_it_is_built_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").touch(), Path("box").touch()
    got = load_settings(None, ["sim.map=mine", "live.map=box"], {}, Scope.RUN.keys)
    assert (got.sim["map"], got.live["map"]) == ("./mine", "box")


def test_a_tilde_is_the_home_folder(tmp_path):
    got = from_file(tmp_path, b'dir = "~/runs"', "live.map=~/my.xp")
    assert (got.dir, got.live["map"]) == (Path.home() / "runs", str(Path.home() / "my.xp"))
    assert from_file(tmp_path, b"dir = 2024").dir == tmp_path / "2024"


def test_numpys_values_count_as_pythons_and_others_are_refused_by_key_and_type():
    flags = {"seed": np.int64(3), "sim": {"lag": np.uint8(2), "walls_only": np.True_}}
    got = load_settings(None, [], flags | {"pilot": Path("my.py")}, Scope.RUN.keys)
    assert (got.seed, got.sim, got.pilot) == (3, {"lag": 2, "walls_only": True}, "my.py")
    assert type(got.sim["lag"]) is int
    with pytest.raises(InputError, match=r"sim\.lag: .* not a set"):
        load_settings(None, [], {"sim": {"lag": {2}}}, Scope.RUN.keys)
    with pytest.raises(InputError, match=r"seed: .* not a list"):
        load_settings(None, [], {"seed": np.arange(2)}, Scope.RUN.keys)


def test_a_preset_fills_in_only_what_was_not_given():
    got = load_settings(None, ["pilot=RULES", "population=8"], {}, Scope.RUN.keys).with_presets()
    assert (got.population, got.generations, got.fitness) == (8, 145, "survival")
    with pytest.raises(InputError, match=r"preset: .*'paper' or 'strong'"):
        load_settings(None, ["preset=best"], {}, Scope.RUN.keys)


def test_a_setting_that_would_do_nothing_is_refused(monkeypatch):
    with pytest.raises(InputError, match="population: it has no effect"):
        load_settings(None, ["population=8"], {}, Scope.AGENT.keys)
    monkeypatch.setenv("PALPILOT_SPEDE", "2")
    with pytest.raises(InputError, match="did you mean speed"):
        load_settings(None, [], {}, Scope.AGENT.keys)
