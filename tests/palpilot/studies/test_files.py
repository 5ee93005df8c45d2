"""A study's own files: its names, its copies of the user's files, and its champions."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import create_model

from palpilot.jobs.folders import ResultsFolder
from palpilot.settings import Settings
from palpilot.studies import load_study, read_results, run_study
from palpilot.studies.definition import Measuring
from palpilot.studies.running import StudyJob, _begin, digest_of, identity, play_job
from protocol.bundles import Bundle, fingerprint
from protocol.champions import read_champion
from protocol.plumbing.errors import InputError

FORMAT_1 = Path(__file__).parents[2] / "formats/format-1"
TINY = {"seeds": 1, "threads": 1, "methods": ["sim-only"], "generations": 1, "population": 2}
TINY |= {"champion_games": 2, "population_games": 1}
TASK = """
from palpilot.task import gene
from scale import SCALE

class Genes:
    x = gene(SCALE, 2 * SCALE)

def simulate(genes, conditions, seed):
    return {"fitness": genes.x}

live_trial = simulate
"""


def task_in(folder, scale):
    folder.mkdir(exist_ok=True)
    (folder / "scale.py").write_text(f"SCALE = {scale}")
    (folder / "task.py").write_text(TASK)
    return str(folder / "task.py")


def test_tasks_that_share_a_chromosome_and_a_file_name_keep_their_own_champions(tmp_path):
    tasks = [task_in(tmp_path / "a", 1.0), task_in(tmp_path / "b", 100.0)]
    results = run_study(load_study(TINY, {"task": tasks}), tmp_path / "out")
    assert len({run.record.champion.id for run in results.runs}) == 1
    with (tmp_path / "out/champions/index.csv").open() as index:
        rows = list(csv.DictReader(index))
    for row, task in zip(rows, tasks, strict=True):
        file = tmp_path / "out/champions" / row["file"]
        champion = read_champion(file)
        assert champion.genes["x"] == pytest.approx(float(row["fitness"]))
        assert fingerprint(file.with_name(champion.pilot)) == fingerprint(Path(task))


def test_an_edit_to_an_imported_module_is_refused_by_name(tmp_path):
    task = task_in(tmp_path / "a", 1.0)
    run_study(load_study(TINY, {"task": task}), tmp_path / "out")
    task_in(tmp_path / "a", 5.0)
    with pytest.raises(InputError, match="with another task"):
        run_study(load_study(TINY, {"task": task, "seeds": 2}), tmp_path / "out")


def test_an_edit_in_mid_study_reaches_no_run(tmp_path):
    study = load_study(TINY, {"task": task_in(tmp_path / "a", 1.0), "seeds": 2})
    results = run_study(study, tmp_path / "out", progress=lambda *_: task_in(tmp_path / "a", 50.0))
    assert all(1 <= run.record.compared.champion_fitness <= 2 for run in results.runs)


def test_a_job_brings_its_files_to_a_machine_that_lacks_them(tmp_path):
    (case,) = load_study(TINY, {"task": task_in(tmp_path / "a", 3.0)}).cases
    job = StudyJob("sim-only", 0, {"run": case}, Bundle.of_each(case.paths), tmp_path / "unseen")
    shutil.rmtree(tmp_path / "a")
    assert 3 <= play_job(job, 1)["run"].compared.champion_fitness <= 6


@pytest.mark.parametrize(("first", "then"), [({}, {"live.lag": 0}), ({"live.lag": 0}, {})])
def test_a_default_that_is_spelt_out_is_no_difference(tmp_path, first, then):
    tiny = TINY | {"trial_seconds": 1}
    before = run_study(load_study(tiny, first), tmp_path)
    for _ in range(2):
        assert run_study(load_study(tiny, then | {"seeds": 2}), tmp_path).runs[:1] == before.runs
    for key in ("live.drop", "fitness_scale"):
        with pytest.raises(InputError, match=f"with another {key}"):
            run_study(load_study(tiny, first | {key: 0.5}), tmp_path)


def test_a_name_outlasts_new_settings_and_releases():
    (case,) = load_study({"generations": 30, "live.opponent": "Robot", "champion_games": 9}).cases
    later = replace(
        case,
        settings=create_model("Later", __base__=Settings, new=(int, 3))(**case.settings.given()),
        measuring=create_model("Later", __base__=Measuring, new=(int, 3))(champion_games=9),
    )
    expected = {"generations": 30, "champion_games": 9, "live.opponent": "robot"}
    assert identity(case, {}) == identity(later, {}) == expected
    assert digest_of(expected) == "e792ab0472d5f502"


def test_a_format_1_folder_is_migrated_with_no_run_played_again(tmp_path):
    out = shutil.copytree(FORMAT_1 / "study", tmp_path / "study")
    before, manifest = read_results(out), (out / "study.json").read_bytes()
    with pytest.raises(InputError, match="not part of this study"):
        run_study(load_study(FORMAT_1 / "study.toml", {"live.lag": 3}), out)
    assert read_results(out) == before
    for _ in range(2):  # the second time, as if a stop had come before the manifest was written
        (out / "study.json").write_bytes(manifest)
        assert run_study(load_study(FORMAT_1 / "study.toml"), out) == before
    assert json.loads((out / "study.json").read_text())["format"] == 3
    assert len(list(out.glob("runs/*"))) == 10


@pytest.mark.parametrize(
    ("arms", "optimisers"),
    [
        ([{"name": "a"}, {"name": "b"}], ["es", "es"]),  # as when the preset gave `es`
        ([{"name": "a"}, {"name": "b", "optimiser": "pg"}], ["es", "pg"]),
        ([{"name": "a", "optimiser": "es"}, {"name": "b"}], ["es", "pg"]),
    ],
)
def test_a_folder_that_began_under_es_imposes_it_on_no_arm_that_differs(tmp_path, arms, optimisers):
    folder, strong = ResultsFolder(tmp_path, "study", "runs"), TINY | {"preset": "strong"}
    _begin(folder, load_study(strong, {"arms": [{"name": "a", "optimiser": "es"}]}), {})
    runs = _begin(folder, load_study(strong, {"arms": arms}), {})
    assert [run.case.settings.optimiser for run in runs] == optimisers
