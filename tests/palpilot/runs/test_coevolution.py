"""Two sides that evolve against each other."""

import json
from contextlib import closing

import pytest

from learner.store.reader import History
from tests.processes import QUICK, palpilot, refused

PACK = ["--set", "sim.ships=3", "--set", "live.ships=3", "--set", "live.power=25"]
ARGUMENTS = ["coevolve", *QUICK, *PACK, "--generations", 4, "--speed", 500, "--set", "agents=1"]


@pytest.mark.slow
def test_each_side_meets_the_others_champions_in_its_own_ships(tmp_path):
    done = palpilot(*ARGUMENTS, "--stages", 2, "--rival", "sel", "--dir", tmp_path)
    assert done.returncode == 0, done.stderr

    def champion(path):
        return json.loads(path.read_text())

    for side, pilot, other, met in (("a", "expert", "b", [1]), ("b", "sel", "a", [1, 2])):
        with closing(History.of(tmp_path / side)) as history:
            settings = history.settings
            assert (history.job.pilot, history.generations_done) == (pilot, 4)
            assert [it.changes_before for it in history.rounds() if it.judged] == [0, 1]
        rivals = [champion(tmp_path / f"champions/{other}-{stage}/champion.json") for stage in met]
        assert [champion(tmp_path / side / it) for it in settings["sim"]["opponent"]] == rivals
        assert champion(tmp_path / side / settings["live"]["opponent"]) == rivals[-1]
    assert (settings["live"]["enemies"], settings["live"]["enemy"]) == (3, {"power": 25})
    assert "begun with stages = 2, not 3" in refused(
        *ARGUMENTS, "--stages", 3, "--rival", "sel", "--dir", tmp_path
    )


def test_bad_input_leaves_nothing_behind(tmp_path):
    assert "no genes" in refused(*ARGUMENTS, "--stages", 2, "--rival", "idle", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
