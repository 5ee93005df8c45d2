import csv
import json
import shutil
from collections import Counter
from dataclasses import asdict

import pytest

from arena.maps.reader import map_path
from arena.pilots.loading import load_pilot
from palpilot import api
from palpilot.matches.matchups import load_tournament, replay
from palpilot.matches.tournaments import run_tournament
from palpilot.settings import Settings
from protocol.champions import ChampionFile, write_champion
from protocol.plumbing.errors import InputError
from tests.processes import palpilot

SHORT = {"trials": 6, "trial_seconds": 30, "threads": 1}
BOT = "import libpyAI as ai\n\ndef loop():\n    {}\n\nai.start(loop, [])\n"
NAME = "=<script>x"


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def champion(path, **genes):
    path.parent.mkdir(parents=True, exist_ok=True)
    sel = {name: gene.default for name, gene in load_pilot("sel").genes.items()}
    write_champion(path, ChampionFile(pilot="sel", genes=sel | genes))
    return path


def games_played(entrants, out, maps=()):
    steps = []
    tournament = load_tournament([*map(str, entrants)], maps, 2, False, Settings(trial_seconds=10))
    run_tournament(tournament, out, 1, lambda done, total: steps.append(total - done))
    return steps[0]


def test_the_command_prints_what_the_api_gives_on_one_core(tmp_path):
    entrants = "idle", champion(tmp_path / f"{NAME}.json"), "expert"
    options = "--trials", 6, "--set", "trial_seconds=30", "--threads", 2, "--json"
    done = palpilot("tournament", *entrants, *options, cwd=tmp_path)
    printed = json.loads(done.stdout)
    standings = api.tournament(entrants[::-1], **SHORT).standings
    assert printed["standings"] == json.loads(json.dumps([asdict(it) for it in standings]))
    assert "done=18 total=18" in done.stderr
    page = tmp_path / printed["page"]
    assert NAME not in page.read_text()
    for table in ("standings", "pairs", "games"):
        assert f"'{NAME}" in {row["name"] for row in rows(page.with_name(f"{table}.csv"))}


def test_the_standings_follow_from_the_games(tmp_path):
    results = api.tournament("idle", "sel", maps=["box", "bar"], out=tmp_path, **SHORT)
    sel, idle = results.standings
    assert (sel.name, idle.name, idle.kills) == ("sel", "idle", 0)
    assert sel.rating_ci[0] > idle.rating_ci[1]
    games = rows(tmp_path / "games.csv")
    sides = Counter((it["name"], it["map"], it["side"]) for it in games)
    assert list(sides.values()) == [3] * 8
    ours, theirs = ([it for it in games if it["name"] == name] for name in ("sel", "idle"))
    assert sel.kills == pytest.approx(sum(int(it["kills"]) for it in ours) / 12)
    leads = [
        int(a["kills"]) - int(a["deaths"]) + int(b["deaths"])
        for a, b in zip(ours, theirs, strict=True)
    ]
    assert (sel.wins, sel.draws) == (sum(it > 0 for it in leads), leads.count(0))
    assert (idle.losses, idle.wins) == (sel.wins, sel.losses)


@pytest.mark.parametrize("all_at_once", [False, True])
def test_a_replay_is_the_game_that_was_played(all_at_once):
    results = api.tournament("sel", "idle", "expert", all_at_once=all_at_once, **SHORT)
    assert len(results.games) == (6 if all_at_once else 18)
    assert all(it.wins + it.draws + it.losses == 12 for it in results.standings)
    for game in results.games[:3]:
        *_, last = replay(*game)
        assert {ship.name: ship.deaths for ship in last.ships} == game.record.deaths


def test_only_the_games_of_a_new_or_changed_entrant_or_map_are_played(tmp_path):
    late, walls = champion(tmp_path / "late.json"), tmp_path / "mine.xp"
    assert games_played(["sel", "idle"], tmp_path) == 2
    assert games_played(["idle", "SEL", late], tmp_path) == 4
    assert games_played(["sel", "idle", late], tmp_path) == 0
    assert games_played(["sel", "idle", champion(late, aim_error=7)], tmp_path) == 4
    for name, expected in [("box", 2), ("box", 0), ("bar", 2)]:
        shutil.copy(map_path(name), walls)
        assert games_played(["sel", "idle"], tmp_path, [str(walls)]) == expected


def test_one_students_mistake_stops_nobody_else(tmp_path):
    (tmp_path / "sound.py").write_text("import guns\n" + BOT.format("guns.fire()"))
    (tmp_path / "guns.py").write_text("from libpyAI import fireShot as fire")
    (tmp_path / "raises.py").write_text(BOT.format("1 / 0"))
    (tmp_path / "exits.py").write_text(BOT.format("import os; os._exit(3)"))
    (tmp_path / "typo.py").write_text("def fly(:")
    (tmp_path / "tools.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    results = api.tournament(tmp_path, trials=2, trial_seconds=2, threads=1)
    forfeits = {it.name: it.forfeits for it in results.standings}
    assert forfeits == {"sound": 0, "raises": 0, "exits": 6, "typo": 6}
    assert {it.name for it in results.standings[:2]} == {"sound", "raises"}
    assert "typo.py:1" in next(it.cause for it in results.forfeits if it.name == "typo")
    (raised,) = results.exceptions
    assert "raises.py:4: ZeroDivisionError" in raised.cause
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("entrants", "options", "cause"),
    [
        (["sel"], {}, "2 to 200 entrants, not 1"),
        (["sel", "SEL"], {}, "sel is entered twice"),
        (["sel", "missing.json"], {}, "missing.json: No such file"),
        (["sel", "idle"], {"trials": 3}, "even"),
        (["sel", "idle"], {"trials": 10**7}, "4,000,000"),
        (["sel", "idle"], {"maps": ["box", "BOX"]}, "two maps"),
        (["sel", "idle"], {"maps": "nowhere.xp"}, "nowhere.xp"),
        (["sel", "idle"], {"live": {"opponent": "robot"}}, "live.opponent: it has no effect"),
        (["sel", "idle"], {"population": 3}, "population: it has no effect"),
    ],
)
def test_a_bad_tournament_is_refused_with_its_cause(entrants, options, cause):
    with pytest.raises(InputError, match=cause):
        api.tournament(entrants, **options)


def test_a_users_own_page_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not a tournament's"):
        api.tournament("sel", "idle", out=tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"
