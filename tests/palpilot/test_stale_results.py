"""A stored or cached result is used again only if all that it came from is the same."""

import json
import os
from pathlib import Path

import pytest

from palpilot import api
from palpilot.matches.matchups import load_tournament
from palpilot.matches.tournaments import run_tournament
from palpilot.runs import coevolution
from palpilot.settings import validated
from palpilot.studies import load_study
from palpilot.studies.running import StudyJob, _play_on_a_node
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError

pytestmark = pytest.mark.usefixtures("in_tmp_path")

READ = "from pathlib import Path\ndef read(name='data'):\n"
READ += "    return float(Path(__file__).with_name(name).read_text())\n"
PILOT = """
import brain.weights
from arena.pilot import Action, compiled, gene, lead_aim, turn_between

class Genes:
    spare = gene(0, 1)

@compiled
def fly(senses, genes, memory, rng):
    turn = turn_between(senses.heading, lead_aim(senses))
    return Action(turn, False, abs(turn) < brain.weights.AIM)
"""
POLICY = f"""{READ}
import functools
fires = functools.cache(read)
def policy(observation):
    with Path(__file__).with_name("log").open("a") as log:
        log.write("x")
    return 0.0, False, bool(fires())
"""
BOT = """
import libpyAI as ai
def loop():
    with open({data!r}) as data, open("log", "w"):
        data.read()
ai.start(loop, [])
"""
TASK = f"""{READ}
import functools, os
from palpilot.task import gene

class Genes:
    x = gene(0, 1)

offset = functools.cache(read)

def simulate(genes, conditions, seed):
    os.system(f"echo {{seed}} > {{__file__}}.out")
    return offset() + 0 * read("task.py.out")

def live_trial(genes, conditions, seed):
    return read("sensor")
"""
STUDY = {"methods": ["sim-only"], "generations": 1, "population": 2, "champion_games": 2}
STUDY |= {"population_games": 1, "threads": 1, "seeds": 1}
RUN = {"population": 2, "interval": 1, "closing_trials": 2, "sim_trials": 1, "threads": 1}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def pilot(aim):
    write({"p.py": PILOT, "brain/weights.py": READ + "AIM = read()", "brain/data": str(aim)})
    return "p.py"


def task(folder=".", data="1"):
    write({f"{folder}/task.py": TASK, f"{folder}/data": data, f"{folder}/sensor": "0"})
    return f"{folder}/task.py"


def tournament(entrant, seconds=1):
    """The number of games that were played, and the entrant's standing."""
    counts, settings = [], validated({"trial_seconds": seconds})
    games = load_tournament([entrant, "idle"], [], 2, False, settings)
    Path("out").mkdir(exist_ok=True)
    results = run_tournament(games, Path("out"), 1, lambda done, total: counts.append(total - done))
    return counts[0], next(it for it in results.standings if it.name != "idle")


@pytest.mark.slow
def test_a_compiled_pilots_weights_reach_tournaments_duels_and_the_compile_cache():
    played, standing = tournament(pilot(0), 60)
    assert (played, standing.kills, tournament("p.py", 60)[0]) == (2, 0, 0)
    played, standing = tournament(pilot(10), 60)
    assert (played, standing.kills > 0) == (2, True)
    kills = [api.duel(pilot(aim), "idle", 4, threads=1).kills for aim in (0, 10, 0)]
    assert kills[0] == kills[2] == 0 < kills[1]

    (path,) = Path("out/matchups").iterdir()
    old = {key: it for key, it in json.loads(path.read_text()).items() if key != "inputs"}
    for age, played in [(-60, 0), (60, 2)]:  # format 1 lists no inputs, so their times decide
        path.write_text(json.dumps(old | {"format": 1}))
        os.utime(path, (0, Path("brain/data").stat().st_mtime - age))
        assert tournament("p.py", 60)[0] == played


@pytest.mark.slow
def test_a_sense_is_there_however_the_pilot_reaches_it():
    text = PILOT.replace("import brain.weights", "").replace("abs(turn) < brain.weights.AIM", "{}")
    rule = "@compiled\ndef lags(senses):\n    return senses.lag > 0\nALL = (lags,)\n"
    write({"p.py": text.format("ALL[0](senses)") + rule})
    with pytest.warns(Warning, match="First-class function"):
        assert api.duel("p.py", "idle", 4, threads=1, sim={"lag": 2}).kills > 0


@pytest.mark.parametrize("kind", ["policy", "bot", "bot with data elsewhere"])
def test_data_that_is_read_in_mid_game_counts_and_a_log_does_not(kind, tmp_path):
    data = "far/away" if "elsewhere" in kind else "own/data"
    bot = BOT.format(data=str(tmp_path / data) if "elsewhere" in kind else "data")
    write({"own/a.py": POLICY if kind == "policy" else bot, data: "0"})
    assert [tournament("own/a.py")[0] for _ in range(2)] == [2, 0]
    write({data: "1"})
    assert [tournament("own/a.py")[0] for _ in range(2)] == [2, 0]


@pytest.mark.parametrize("name", ['"model.onnx"', """f"{'model'}.onnx\""""])
@pytest.mark.slow
def test_a_model_that_only_a_c_library_opens_counts_with_no_declaration(name):
    text = f"""
import ctypes
from pathlib import Path
libc = ctypes.CDLL(None)
model = libc.open(bytes(Path(__file__).with_name({name})), 0)
libc.close(model)
def policy(observation):
    return 0.0, False, model < 0
"""
    write({"own/a.py": text, "own/model.onnx": "0"})
    assert [tournament("own/a.py")[0] for _ in range(2)] == [2, 0]
    write({"own/model.onnx": "1", "out/replays/other": ""})
    (played,) = Path("out/matchups").iterdir()
    write({f"out/replays/{played.stem}-0.json.gz": "of the old model"})
    assert [tournament("own/a.py")[0] for _ in range(2)] == [2, 0]
    assert os.listdir("out/replays") == ["other"]  # noqa: PTH208


def test_a_file_that_a_policy_looks_for_in_mid_game_counts_when_it_appears():
    looks = "Path(__file__).with_name('w.npy').exists()"
    write({"own/a.py": f"{READ}def policy(observation):\n    return 0.0, False, {looks}"})
    assert [tournament("own/a.py")[0] for _ in range(2)] == [2, 0]
    write({"own/w.npy": ""})
    assert tournament("own/a.py")[0] == 2


def test_a_forfeit_is_played_again(tmp_path):
    write({"a.py": f"import sys; sys.path.append({str(tmp_path / 'site')!r})\nimport fuzzy\n"})
    write({"a.py": Path("a.py").read_text() + BOT.format(data="a.py")})
    assert tournament("a.py")[1].forfeits == 2
    write({"site/fuzzy.py": ""})
    assert tournament("a.py")[1].forfeits == 0


def test_an_evaluation_follows_the_data_that_its_workers_read():
    scores = [api.evaluate([[0.5]], 1, task=task(data=data), threads=1)[0] for data in "112"]
    assert scores == [1, 1, 2]


def test_a_resumed_run_refuses_a_changed_calibration_until_it_is_accepted():
    api.run("run", task=task(), generations=1, **RUN)
    write({"sensor": "5", "task.py.out": "7"})
    assert api.run("run", generations=2, threads=1).mean_fitness == [1, 1]
    write({"data": "1000"})
    with pytest.raises(InputError, match="/data, which its task reads, has changed; add --accept"):
        api.run("run", generations=3)
    assert api.run("run", generations=3, threads=1, accept_changes=True).mean_fitness[-1] == 1000
    write({"data": "1"})
    with pytest.raises(InputError, match="has changed"):
        api.run("run", generations=4)


@pytest.mark.slow
def test_coevolution_refuses_changed_data_although_its_stages_accept_changes():
    settings = RUN | {"pilot": pilot(10), "generations": 1, "agents": 1, "speed": 1e6}
    settings |= {"trial_seconds": 1, "play_seconds": 0}
    plan = coevolution.prepare(validated(settings), Path("both"), None, 1)
    assert coevolution.coevolve(plan, lambda event: None, lambda: False)
    pilot(0)
    with pytest.raises(InputError, match="brain/data has changed"):
        coevolution.prepare(validated(settings), Path("both"), None, 1)
    coevolution.prepare(validated(settings | {"accept_changes": True}), Path("both"), None, 1)


def test_a_study_pools_no_runs_of_different_data():
    results = api.study(STUDY, "out", task=[task("a", "1"), task("b", "2")])
    assert len({run.record.points[-1].measures["sim_fitness"] for run in results.runs}) == 2
    write({"a/sensor": "5"})
    assert api.study(STUDY, "out", task=["a/task.py", "b/task.py"]) == results
    with pytest.raises(InputError, match=r"b/data, which task\.py reads, has changed"):
        api.study(STUDY, "out", task=["a/task.py", task("b", "3")], seeds=2)


def test_a_node_that_cannot_see_the_study_returns_what_was_read():
    (case,) = load_study(STUDY, {"task": task()}).cases
    files = Bundle.of_each(case.paths)
    _, journals = _play_on_a_node(StudyJob("sim-only", 0, {"run": case}, files, Path("unseen")))
    assert journals[case.settings.task].keys() == {"data", "task.py.out"}
