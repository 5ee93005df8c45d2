import pytest
from PIL import Image, ImageSequence

from palpilot import api


@pytest.mark.slow
def test_the_packs_study_compares_its_arms_and_shows_each_in_flight(tmp_path):
    small = {"seeds": 2, "generations": 2, "population": 4, "round_size": 2, "champion_games": 4}
    results = api.study("packs", tmp_path, threads=1, trial_seconds=10, gif_seconds=1, **small)
    alone, together, *_ = api.summarise(results)
    assert together.over_baseline.mean == pytest.approx(together.fitness.mean - alone.fitness.mean)
    gifs = sorted(tmp_path.glob("gifs/*.gif"))
    assert [it.name for it in gifs] == ["01-alone-sim-only.gif", "02-together-sim-only.gif"]
    with Image.open(gifs[1]) as gif:
        assert sum(it.info["duration"] for it in ImageSequence.Iterator(gif)) == 1000
    assert api.report(tmp_path).read_text().count("data:image/gif") == 2
