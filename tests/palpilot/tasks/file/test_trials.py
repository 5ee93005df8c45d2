"""Trials from a CSV, as people and spreadsheets save one."""

import re

import pytest
from structlog.testing import capture_logs

from palpilot.runs.export import export_run
from palpilot.task import gene
from palpilot.tasks.file.trials import MAX_TRIALS, read_trials
from protocol.genes import GeneTable
from protocol.plumbing.errors import InputError
from tests.palpilot.tasks.file.files import load, notes
from tests.processes import palpilot


class Genes:
    push = gene(0, 2000)
    legs = gene(-1, 1, count=2)


HEADING = "push,legs[0],legs[1],fitness,path[0],path[1]\n"
CLEAN = HEADING + "1.125,-0.5,1,-2.5,3,\n4,0,0,failed,,\n"
MEANT = [([1.125, -0.5, 1], {"fitness": -2.5, "path[0]": 3}), ([4, 0, 0], None)]


def read(folder, text):
    (path := folder / "mine.csv").write_bytes(text.encode())
    trials = read_trials(path, GeneTable.of(Genes), (-10, 10), ["fitness", "path[0]"])
    return [(trial.values, trial.measures or None) for _, trial in trials]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n").upper(),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Fitness,,,\nMonday; lab 2\n,,,\n" + CLEAN.replace(",", " , ") + ",,,,,\n",
        CLEAN.replace("-", "'-").replace("3,\n", "3,NaN\n"),
        'fitness,legs,push,path\n-2.5,"[-0.5, 1]",1.125,[3]\nfailed,[0 0],4\n',
    ],
)
def test_each_way_to_save_it_gives_the_same_trials(text, tmp_path):
    assert read(tmp_path, text) == MEANT


def test_a_column_that_is_not_used_is_named(tmp_path):
    with capture_logs() as events:
        assert read(tmp_path, "notes," + CLEAN.replace("\n", "\nwet,", 2)) == MEANT
    assert events[0]["columns"] == ["notes"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a column headed fitness"),
        (CLEAN.replace("3,\n", '3,"\n'), "a stray quotation mark"),
        (HEADING, "holds no trials"),
        (CLEAN.replace("push", "shove"), "needs a column headed push"),
        (CLEAN.replace("path[1]", "Push"), "two columns are headed push"),
        (CLEAN.replace("legs[0]", "legs[2]"), "line 2: the gene legs[0] has no value"),
        (CLEAN.replace("path[0]", "legs[2]"), "line 2: there is no gene legs[2]"),
        (CLEAN.replace("failed", ""), "line 3: the fitness is empty"),
        (CLEAN.replace("failed", "11"), "line 3: the fitness 11.0 is outside"),
        (CLEAN.replace("4,", "4 N,"), "line 3: push is '4 N'; write a plain number"),
        (CLEAN.replace("4,", "-4,"), "line 3: the gene push runs from 0 to 2000, not -4"),
        (CLEAN.replace("1.125", '"1,125"'), "line 2: push is '1,125', which is ambiguous"),
        (CLEAN.replace(",", ";").replace(".5", ",5"), "write 1.1250 or 1125"),
        (CLEAN.replace(".", ","), "line 2 has more cells than the heading"),
        pytest.param(HEADING + "1,0,0,0\n" * (MAX_TRIALS + 1), "than 10,000 trials", id="long"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=f"mine.csv.*{re.escape(message)}"):
        read(tmp_path, text)


def test_export_writes_a_runs_trials_in_the_form_that_is_read(tmp_path):
    source = """
        class Genes:
            x = gene(1e-3, 1, log=True)
            agent = gene(-1, 0, count=2)
        def simulate(genes, conditions, seed):
            return {"fitness": -genes.x, "x": 2, "-path": genes.x * np.arange(1021 - seed % 2)}
        def live_trial(genes, conditions, seed):
            note(genes.x)
            tries = len(pathlib.Path(__file__).with_name("notes").read_text().split())
            return simulate(genes, conditions, seed) if tries != 2 else None
        """
    task = load(tmp_path, source)
    small = {"generations": 2, "interval": 2, "population": 12, "sim_trials": 1, "threads": 1}
    sets = [f"--set={key}={value}" for key, value in small.items()]
    done = palpilot("run", "--set", f"task={task.source}", *sets, "--dir", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    *_, path = export_run(tmp_path / "run")
    past = read_trials(path, task.genes, task.fitness_range, ["x", "-path[0]"])
    trials = [trial for _, trial in past]
    assert sorted(t.values[0] for t in trials) == pytest.approx(sorted(map(float, notes(tmp_path))))
    played = [trial for trial in trials if trial.measures]
    assert len(played) == len(trials) - 1
    assert {len(trial.measures) for trial in played} == {1022, 1023}
    for values, measures in played:
        assert (measures["x"], measures["-path[1000]"]) == pytest.approx((2, 1000 * values[0]))
