import csv
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from learner.store.reader import History
from palpilot.reports import agent_curve, progress, write_report
from palpilot.reports.of_study import study_page, sweep_panels
from palpilot.reports.page import Page, Section, champions_section, write_page
from palpilot.reports.plots import COLOURS, Curve, draw, exactly
from palpilot.runs.export import export_run
from palpilot.studies import load_study, run_study
from palpilot.studies.records import read_results
from protocol.champions import ChampionFile, read_champion
from protocol.plumbing.errors import InputError
from tests.processes import QUICK, palpilot, refused

RELEASED = Path(__file__).parents[2] / "formats" / "format-2"
NAME = r"=<script>$\oops{$"
STUDY = {"seeds": 2, "threads": 1, "generations": 4, "interval": 2, "population": 6}
STUDY |= {"trial_seconds": 10, "champion_games": 4, "measure_every": 1}
STUDY |= {"methods": ["paper", "sim-only", "live-only"], "arms": [{"name": NAME}]}


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    run_study(load_study(STUDY), directory)
    for path in directory.glob("runs/paper-*.json"):
        record = json.loads(path.read_text())
        record["rounds"][1]["model"] = {"lag": 2}
        path.write_text(json.dumps(record))
    write_report(directory)
    return directory


def test_a_studys_page_holds_all_its_pictures_and_needs_nothing_else(study):
    page = (study / "report" / "index.html").read_text()
    pictures = {path.stem: Image.open(path).width for path in study.glob("report/*.png")}
    assert pictures.keys() >= {"champion-fitness", "live-trials", "simulated-and-live", "biases"}
    assert page.count('src="data:image/png') == len(pictures)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "wall_span1" in page
    assert "lag about 2 frames (2)" in page


def test_a_curve_is_the_mean_of_the_seeds(study):
    seeds = [
        float(row["population_fitness"])
        for row in rows(study / "results.csv")
        if (row["method"], row["generation"]) == ("paper", "3")
    ]
    (point,) = [
        row
        for row in rows(study / "report" / "population-fitness.csv")
        if (row["curve"], row["generation"]) == ("paper", "3")
    ]
    assert float(point["population fitness"]) == pytest.approx(sum(seeds) / 2)
    assert float(point["high"]) - float(point["low"]) == pytest.approx(
        12.706 * abs(seeds[0] - seeds[1]), rel=1e-3
    )


def test_each_figure_is_also_a_vector_file_that_a_publisher_takes(study):
    for picture in study.glob("report/*.png"):
        pdf = picture.with_suffix(".pdf").read_bytes()
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
    texts = ElementTree.parse(study / "report/champion-fitness.svg").getroot().itertext()
    assert {NAME, "champion fitness", "sim-only"} <= set(texts)


def test_panels_share_their_axes():
    def ticks_beside(other):
        curves = [[Curve("a", [(0, exactly(0)), (1, exactly(y))], COLOURS[0])] for y in (1, other)]
        svg = draw(dict(zip("LR", curves, strict=True)), "x", "y")["svg"]
        return set(ElementTree.fromstring(svg).itertext())

    assert "0.2" in ticks_beside(1)
    assert "0.2" not in ticks_beside(1000)


def test_a_sweep_is_plotted_against_its_value(tmp_path):
    sweeps = {"live.lag": [4, 0], "selection": ["roulette", "tournament"], "arms": []}
    results = run_study(load_study(STUDY, sweeps | {"methods": ["sim-only"]}), tmp_path)
    panels = sweep_panels(results, "live.lag")
    assert list(panels) == ["selection = roulette", "selection = tournament"]
    (curve,) = panels["selection = tournament"]
    for lag, fitness in curve.points:
        swept = {"live.lag": lag, "selection": "tournament"}
        runs = [
            it.record.compared.champion_fitness for it in results.runs if it.place.swept == swept
        ]
        assert fitness.mean == pytest.approx(sum(runs) / 2)
    assert study_page(results).result.startswith("The fittest champions came from sim-only (live.")
    assert [lag for lag, _ in curve.points] == [0, 4]
    (curve,) = sweep_panels(results, "selection")["live.lag = 4"]
    assert [word for word, _ in curve.points] == ["roulette", "tournament"]


def test_a_networks_weights_are_summarised_on_the_page_and_whole_in_the_csv_file(tmp_path):
    champion = ChampionFile(pilot="net", genes={"weights": [-1.0, 3.0] * 2500, "gain": 0.5})
    section = champions_section("champion", "", "", [("it", {}, champion)])
    write_page(Page("title", "", [section]), tmp_path)
    weights, gain = section.tables["it"]
    assert list(weights.values()) == ["weights", 5000, 1, 2, -1, 3]
    assert gain == {"gene": "gain", "value": 0.5}
    assert rows(tmp_path / "champion.csv")[4999] == {"gene": "weights[4999]", "value": "3"}
    assert (tmp_path / "champion.svg").is_file()


def test_a_users_text_stays_text(study):
    page = (study / "report" / "index.html").read_text()
    assert "<script" not in page
    assert "=&lt;script&gt;" in page
    for path in study.glob("**/*.csv"):
        assert f"'{NAME}" in rows(path)[0].values(), path


def test_a_runs_report_and_export_agree_with_its_store(tmp_path):
    flags = "--generations", 5, "--agents", 1, "--speed", 1000, "--dir", tmp_path
    assert palpilot("run", *flags, *QUICK).returncode == 0
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as store, store:
        store.execute("""UPDATE rounds SET model = '{"lag": 3}' WHERE number = 2""")
        means = [it for (it,) in store.execute("SELECT avg(fitness) FROM trials GROUP BY round")]
    done = palpilot("report", tmp_path)
    assert done.stdout.strip() == str(tmp_path / "report" / "index.html")
    rounds = rows(tmp_path / "report" / "rounds.csv")
    assert [float(row["live mean"]) for row in rounds] == pytest.approx(means[:2])
    assert [row["beliefs"] for row in rounds] == ["no difference", "lag about 3 frames"]
    closed = rows(tmp_path / "report" / "generations.csv")[-1]
    assert (closed["generation"], float(closed["fitness"])) == ("5", pytest.approx(means[2]))
    assert len(rows(tmp_path / "report" / "champion.csv")) == 22

    games, populations = map(rows, export_run(tmp_path))
    for number, mean in enumerate(means, 1):
        played = [float(it["fitness"]) for it in games if it["round"] == str(number)]
        assert sum(played) / len(played) == pytest.approx(mean)
    assert float(games[0]["fitness"]) == int(games[0]["frames_alive"]) + 1000 * int(
        games[0]["kills"]
    )
    assert [it["generation"] for it in populations] == [it for it in "12345" for _ in range(8)]
    champion = read_champion(tmp_path / "champion.json")
    row = next(it for it in populations if it["chromosome"] == champion.id)
    assert {gene: float(row[gene]) for gene in champion.genes} == pytest.approx(champion.genes)


def test_a_studys_result_counts_only_cases_with_rivals_and_claims_no_lead_that_is_luck():
    assert study_page(read_results(RELEASED / "study")).result == (
        "The fittest champions came from paper (built-in), at 99 (45 to 153)."
        " The lead is not clear."
    )


def test_a_runs_report_opens_with_its_result_and_ends_with_its_genes(tmp_path):
    run = shutil.copytree(RELEASED / "adaptive", tmp_path / "run")  # its pilot is a file
    page = write_report(run).read_text().partition("<main>")[2]
    closed = rows(run / "report" / "generations.csv")[-1]
    assert float(re.search(r"The champion scores ([\d,.]+)", page)[1].replace(",", "")) == (
        pytest.approx(float(closed["fitness"]), abs=0.5)
    )
    assert page.index("The champion scores") < page.index("<section")
    assert re.findall(r'<section id="(\w+)"', page)[-1] == "champion"
    assert "<code>palpilot explain" in page
    assert "`" not in page


@pytest.mark.parametrize(
    ("means", "verb"),
    [
        (range(100, 400, 10), "risen in the simulator (100 to 390)"),
        (range(400, 100, -10), "fallen in the simulator (400 to 110)"),
        ([100, 300] * 15, "not clearly changed in the simulator (100 to 300)"),
    ],
)
def test_progress_is_told_from_luck(tmp_path, means, verb):
    run = shutil.copytree(RELEASED / "paper", tmp_path / "run")
    with closing(sqlite3.connect(run / "run.sqlite")) as store, store:
        store.execute("DELETE FROM generations")
        insert = "INSERT INTO generations VALUES (?, ?, 0, '', '', '', 1)"
        store.executemany(insert, enumerate(means, 1))
    with closing(History.of(run)) as history:
        assert progress(history).startswith(f"Mean fitness has {verb}")


def test_an_agent_that_reports_no_flight_has_its_mean_in_each_round(tmp_path):
    with closing(History.of(shutil.copytree(RELEASED / "task", tmp_path / "run"))) as history:
        played = [history.trial_figures(one.number) for one in history.rounds() if not one.closing]
        curve = agent_curve(history, played[0].agents[0])
        assert agent_curve(history, "nobody") == {"points": [], "changes": []}
    means = [trials.fitness.mean() for trials in played]
    assert [fitness for _, fitness in curve["points"]] == pytest.approx(means)


def test_a_report_replaces_only_a_report(tmp_path):
    page = Page("title", "text", [Section("part", "title", "text", data=[{"a": 1}])])
    (tmp_path / "part.csv").write_text("mine")
    with pytest.raises(InputError, match="not a report's"):
        write_page(page, tmp_path)
    assert (tmp_path / "part.csv").read_text() == "mine"
    assert write_page(page, tmp_path / "new") == write_page(page, tmp_path / "new")


def test_an_empty_directory_is_refused(tmp_path):
    assert "not the directory of a run or of a study" in refused("report", tmp_path)
