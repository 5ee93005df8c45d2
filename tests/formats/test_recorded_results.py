"""The same seeds give what release 0.1.0 gave, so that no change alters a result unnoticed."""

from pathlib import Path

from palpilot import api

HERE = Path(__file__).parent


def test_every_method_gives_its_recorded_results(tmp_path):
    api.study(HERE / "recorded.toml", tmp_path, threads=1)
    assert (tmp_path / "results.csv").read_text() == (HERE / "recorded.csv").read_text()
