"""The manual's links lead somewhere, and its tutorial works as it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from palpilot import api
from tests.processes import PATIENCE

PROJECT = Path(__file__).parents[1]
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading_and_every_page_is_linked():
    broken, reached = [], {PROJECT / "README.md"}
    for page in PAGES:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
            name, _, anchor = link.partition("#")
            reached.add(target := (page.parent / name).resolve() if name else page)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(PROJECT)}: {link}")
    assert broken == []
    assert set(PAGES) - reached == set()


@pytest.mark.slow
def test_the_tutorial_ends_with_a_pilot_that_beats_sel(tmp_path):
    text = (PROJECT / "docs/tutorial.md").read_text()
    (tmp_path / "my_pilot.py").write_text(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=os.environ | path, check=True, timeout=PATIENCE
    )
    before, after = (
        api.duel(tmp_path / pilot, "sel", live={})
        for pilot in ("my_pilot.py", "runs/mine/champion.json")
    )
    assert before.winner == "b"
    assert after.kills > after.deaths
    assert after.winner == "a"
    assert (tmp_path / "fight.gif").stat().st_size


def test_every_path_in_the_pages_for_developers_exists():
    text = "".join(map(prose, (PROJECT / "docs/architecture.md", PROJECT / "CONTRIBUTING.md")))
    paths = re.findall(r"`((?:agent|arena|learner|palpilot|protocol|tests)/[\w/.]*)`", text)
    assert len(paths) > 30
    assert [path for path in paths if not (PROJECT / path).exists()] == []
