"""A student's own bot as the pilot of a run."""

import io
import re
import zipfile

import numpy as np
import pytest

from palpilot import api
from palpilot.reports import pack_run
from protocol.plumbing.errors import InputError

BOT = """import sys, libpyAI as ai\r
from helper import TURN\r
THRUST = {THRUST}  # gene: 0 to 80\r
AIM = {AIM}  # gene: 0 to 30\r
assert type(THRUST) is int and sys.argv[1:] == ["a b"] and open("data.txt").read() == "1"\r
frames = iter(range(10**6))\r
def loop():\r
    ai.thrust(next(frames) < THRUST)\r
    ai.turn(int(AIM * TURN))\r
ai.start(loop)\r
"""
SHORT = {"trial_seconds": 4, "population": 4, "round_size": 2, "closing_trials": 2}
SMALL = {"threads": 1, "agents": 1}


@pytest.fixture
def bot(tmp_path):
    (folder := tmp_path / "ann").mkdir()
    (folder / "helper.py").write_text("TURN = 0.1")
    (folder / "data.txt").write_text("1")
    (folder / "bot.py").write_bytes(BOT.format(THRUST=80, AIM=7.5).encode())
    return f"{folder}/bot.py 'a b'"


@pytest.mark.slow
def test_a_run_writes_the_bot_with_its_numbers_and_can_go_on(bot, tmp_path):
    run, events = tmp_path / "run", []
    api.run(run, pilot=bot, generations=1, **SMALL, **SHORT)
    api.run(run, generations=2, **SMALL, log=events.append)
    genes = api.run(run, pilot=bot, generations=2, **SMALL).champion.genes
    assert "file_changed" not in [event["event"] for event in events]
    written = (run / "champion.py").read_bytes().decode()
    aim = float(re.search(r"AIM = (\S+)", written)[1])
    assert written == BOT.format(THRUST=genes["THRUST"], AIM=aim)
    assert aim == pytest.approx(genes["AIM"], abs=1e-4)

    def score(pilot):
        return api.duel(pilot, "idle", 2, trial_seconds=4, threads=1)

    assert score(run / "champion.py") == score(run / "champion.json")
    pack_run(run, packed := io.BytesIO())
    assert {"champion.py", "champion.args", "helper.py"} <= {*zipfile.ZipFile(packed).namelist()}
    assert zipfile.ZipFile(packed).read("data.txt") == b"1"

    again = tmp_path / "again"  # its pilot has the name of its own output
    api.run(again, pilot=str(run / "champion.py"), generations=1, **SMALL, **SHORT)
    api.run(again, **SMALL)
    assert score(again / "champion.py") == score(again / "champion.json")


@pytest.mark.slow
def test_processes_change_no_score_and_genes_do(bot):
    rows = [{"THRUST": 0}, {"THRUST": 80}, {"THRUST": 0}]
    alone, shared = (
        api.evaluate(rows, 2, pilot=bot, sim={"opponent": "idle"}, trial_seconds=6, threads=threads)
        for threads in (1, 2)
    )
    assert np.array_equal(alone, shared)
    assert alone[0] == alone[2] > alone[1]


def test_a_bot_with_no_marks_is_shown_the_form(tmp_path):
    (tmp_path / "bot.py").write_text("import libpyAI")
    with pytest.raises(InputError, match=r"has no genes to evolve; .* # gene: 0 to 40"):
        api.run(tmp_path / "run", pilot=str(tmp_path / "bot.py"))
    assert not (tmp_path / "run").exists()


def test_only_a_bot_takes_arguments(tmp_path):
    (tmp_path / "pilot.py").write_text("def policy(observation): return 0")
    with pytest.raises(InputError, match="only a bot takes arguments"):
        api.duel(f"{tmp_path}/pilot.py --fast", "sel")
