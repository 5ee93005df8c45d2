"""A run is one experiment, however it is stopped, moved and resumed."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from arena.maps.reader import map_path
from learner.store.reader import History
from palpilot import api
from palpilot.runs.experiment import resolve_run
from palpilot.runs.learner import on_any_port, open_learner
from palpilot.settings import validated
from protocol.bundles import fingerprint
from protocol.plumbing.errors import InputError

TASK = """
import sys
from pathlib import Path
from palpilot.task import gene

class Genes:
    x = gene(0, 1)

class Conditions:
    offset = 0.0

def simulate(genes, conditions, seed):
    import helper
    return conditions.offset + helper.SCALE * float(Path(__file__).with_name("data").read_text())

def live_trial(genes, conditions, seed):
    sys.stderr.buffer.write(b'caf\\xe9\\n{"event": "failed"}\\n' * 5000)
    return simulate(genes, conditions, seed)
"""
SMALL = {"population": 2, "interval": 1, "closing_trials": 2, "sim_trials": 1, "play_seconds": 0}


def resolved(directory, with_agents=True, **settings):
    return resolve_run(validated(settings), Path(directory), with_agents)


def begun(*arguments, **settings):
    with open_learner(on_any_port(resolved(*arguments, **settings))) as running:
        return running.settings


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"task.py": TASK, "helper.py": "SCALE = 1", "data": "2"}.items():
        Path(name).write_text(text)
    return "task.py"


def test_a_moved_run_resumes_with_its_own_files_and_live_conditions(task, monkeypatch, tmp_path):
    first = api.run("a", task=task, generations=1, live={"offset": 10}, agents=1, **SMALL)
    Path("helper.py").write_text("SCALE = 100")
    shutil.move("a", "b")
    monkeypatch.chdir("b")
    events = []
    second = api.run(tmp_path / "b", generations=2, agents=1, log=events.append)
    assert (first.fitness.mean, second.fitness.mean, second.mean_fitness) == (12, 12, [2, 2])
    assert events[0]["event"] == "file_changed"
    third = api.run(tmp_path / "b", accept_changes=True)
    assert (third.fitness.mean, third.champion.fingerprint) == (210, fingerprint(Path(task)))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"live": {"offset": 2}}, r"live\.offset is 1, not 2; add --accept-changes"),
        ({"schedule": {2: {"offset": 2}}}, r"schedule\.2\.offset is not set, not 2"),
        ({"seed": 1, "accept_changes": True}, "seed is 0, not 1; start a new run"),
        ({"preset": "strong"}, "preset is paper, not strong"),
        ({"task": "task.py"}, "task.py, or a file that it draws on, differs"),
    ],
)
def test_a_difference_is_refused_by_name(task, other, words):
    begun("a", task=task, live={"offset": 1})
    begun("a", with_agents=False)  # a learner alone leaves the live conditions as they are
    assert resolved("a", task=task, live={"offset": 1.0}, generations=7).change is None
    Path("helper.py").write_text("SCALE = 3")
    with pytest.raises(InputError, match=words):
        resolved("a", **other)


@pytest.mark.parametrize("mended", ["helper.py", "a/helper.py"])
def test_a_mended_file_is_taken_up_once_when_accepted(task, mended):
    begun("a", task=task)
    Path(mended).write_text("SCALE = 3")
    assert "task.py" in resolved("a", accept_changes=True).change
    kept = Path(begun("a", accept_changes=True).task)
    assert kept.with_name("helper.py").read_text() == Path("a/helper.py").read_text() == "SCALE = 3"
    with capture_logs() as logged:
        assert resolved("a", accept_changes=True).change is None
    assert not logged


def test_other_genes_cannot_be_accepted(task):
    begun("a", task=task)
    Path(task).write_text(TASK.replace("x = gene(0, 1)", "x = y = gene(0, 1)"))
    with pytest.raises(InputError, match="has other genes"):
        begun("a", accept_changes=True)


def test_maps_and_champions_are_kept_and_compared_by_content(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rival = shutil.copytree(Path(__file__).parents[2] / "formats/format-1/pilot", "rival")
    text = map_path("pinwheel").read_text()
    Path("my.xp").write_text(text)
    begun("a", sim={"map": "my.xp", "opponent": "rival/champion.json"})
    Path("my.xp").unlink()
    shutil.rmtree(rival)
    assert Path(begun("a").sim["map"]).read_text() == text
    Path("same.xp").write_text(text, newline="\r\n")
    assert resolved("a", sim={"map": "same.xp"}).change is None
    with pytest.raises(InputError, match=r"differs from the run's sim\.map"):
        resolved("a", sim={"map": str(map_path("box"))})
    with closing(History.of(Path("a"))) as history:
        assert str(tmp_path) not in str(history.settings)


def test_a_schedule_past_the_end_is_refused(tmp_path):
    resolved(tmp_path, generations=0, schedule={9: {"lag": 1}})
    with pytest.raises(InputError, match="the run ends before round 9"):
        resolved(tmp_path, schedule={9: {"lag": 1}})


@pytest.mark.parametrize(
    ("first", "default", "other"),
    [
        ({}, {"live": {"lag": 0, "senses": "Client", "map": "box"}}, {"live": {"lag": 1}}),
        ({}, {"sim": {"enemy": {"power": 45}}}, {"sim": {"senses": "client"}}),
        ({}, {"round_size": 2, "live": {"opponent": "SEL"}}, {"round_size": 3}),
        ({"pilot": "rules"}, {"sim": {"map": "bar"}}, {"sim": {"map": "box"}}),
        ({"task": "task.py"}, {"sim": {"offset": 0}}, {"live": {"offset": 0}}),
    ],
)
def test_a_default_that_is_given_on_resume_is_no_difference(
    tmp_path, monkeypatch, first, default, other
):
    monkeypatch.chdir(tmp_path)
    Path("task.py").write_text(TASK.replace("import helper", "") + "LIVE = {'offset': 0.5}")
    begun("run", **SMALL, **first)
    assert resolved("run", **default) == resolved("run")
    assert resolved("run", **default, accept_changes=True).change is None
    with pytest.raises(InputError, match="holds a different run"):
        resolved("run", **other)


def test_an_anytime_run_keeps_a_number_of_closing_trials_only_if_it_was_given_one(tmp_path):
    for given, kept in (
        ({"anytime": True}, None),
        ({}, None),
        ({"closing_trials": 64}, 64),
        ({}, 64),
    ):
        begun(tmp_path, with_agents=False, **given)
        with closing(History.of(tmp_path)) as history:
            assert history.settings.get("closing_trials") == kept
