"""The same seeds give what a release gave, so that no change alters a result unnoticed.

If one must change, play its study and copy `results.csv` over the CSV file of the same name.
"""

from pathlib import Path

import pytest

from palpilot import api

STUDIES = sorted(Path(__file__).with_name("recorded").glob("*.toml"))


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.stem)
def test_a_study_gives_its_recorded_results(tmp_path, study):
    api.study(study, tmp_path, threads=1)
    assert (tmp_path / "results.csv").read_text() == study.with_suffix(".csv").read_text()
