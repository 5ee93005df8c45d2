"""Lineups of many ships, and ships that are flown from outside."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from arena import units
from arena.game.conditions import Conditions, Handicaps, Rules
from arena.game.failures import PilotError
from arena.game.games import Games
from arena.game.scenes import lineup_scenes
from arena.game.setups import Lineup, Setup, ShipSetup, world_of
from arena.game.trials import play, play_lineup
from arena.physics import fates
from arena.physics.state import shots_of
from arena.pilots.loading import Pilot, load_pilot
from arena.senses.client import past_sight
from protocol.plumbing.errors import InputError
from tests.arena.scenes import WORLDS, open_map

SEL, EXPERT, IDLE = map(load_pilot, ("sel", "expert", "idle"))
BOX, SEEDS = WORLDS["box"], np.arange(6)


def duel(first, second, frames=1920):
    return Lineup(BOX, (first, replace(second, team=1)), Rules(frames=frames))


def step_as_observers_decide(games):
    games.actions[:] = games._pilots["decision"]
    games.step()


def test_timing_the_enemy_too_changes_nothing_for_us_and_gives_it_the_papers_clock():
    ours = play(Setup(EXPERT, Conditions(), Rules()), np.tile(EXPERT.genes.defaults, (6, 1)), SEEDS)
    both = play_lineup(duel(ShipSetup(EXPERT, timed=True), ShipSetup(SEL, timed=True)), SEEDS)
    assert all(np.array_equal(both[name][:, 0], ours[name]) for name in ours)
    spent = both["frames"] + 320 * both["deaths"]
    assert ((spent >= 1920) & (spent < 1920 + 320)).all()


def test_on_the_plain_clock_each_sides_counts_mirror_the_others():
    got = play_lineup(duel(ShipSetup(EXPERT), ShipSetup(SEL)), SEEDS)
    assert set(got["frames"].ravel()) == {1920}
    assert np.array_equal(got["deaths"], got["enemy_deaths"][:, ::-1])
    assert np.array_equal(got["frames_both_alive"], got["frames_both_alive"][:, ::-1])
    assert (got["kills"].sum(axis=0) > 0).all()


def test_each_kill_in_a_crowd_is_its_killers_and_never_an_allys(tmp_path):
    teams = np.arange(12) % 3
    world = world_of(Conditions(map=open_map(tmp_path, 50)))
    lineup = Lineup(world, tuple(ShipSetup(SEL, team=it) for it in teams), Rules(frames=800))
    games, kills = Games(lineup, 1), np.zeros(12)
    games.reset(0, 3)
    while not games.over[0]:
        for victim, event in enumerate(games.step()[0]):
            if event.fate == fates.SHOT and teams[event.killer] != teams[victim]:
                kills[event.killer] += 1
    assert kills.sum() > 10
    assert np.array_equal(games.measures()["kills"][0], kills)
    assert np.array_equal(play_lineup(lineup, [5, 3, 1], threads=2)["kills"][1], kills)


def test_a_team_is_measured_by_the_mean_of_its_ships():
    setup = Setup(EXPERT, Conditions(ships=3, enemy=Handicaps(power=55)), Rules(frames=600))
    values = np.tile(EXPERT.genes.defaults, (6, 1))
    each = play_lineup(setup.lineup(values), SEEDS)["fitness"]
    assert each.shape == (6, 4)
    assert np.allclose(play(setup, values, SEEDS)["fitness"], each[:, :3].mean(axis=1))


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("senses", ["exact", "client"])
def test_every_ship_of_a_crowd_senses_what_a_search_of_all_would_find(tmp_path, wraps, senses):
    world = world_of(Conditions(map=open_map(tmp_path, 130, edgeWrap=wraps)))
    ship = ShipSetup(SEL, senses=senses, control="actions")
    ships = tuple(replace(ship, team=n % 4) for n in range(units.MAX_SHIPS))
    games, side, seen_moving = Games(Lineup(world, ships), 1), 130 * units.BLOCK, 0
    games.reset(0, 1)

    def offsets(things, ship):
        apart = np.stack([things["x"] - ship.x, things["y"] - ship.y], axis=1)
        return ((apart + side // 2) % side - side // 2 if wraps else apart) / units.CLICKS

    for _ in range(4):
        for _ in range(60):
            step_as_observers_decide(games)
        fleet, shots = games.ships(0), shots_of(games.state(0))
        for index in np.flatnonzero(fleet["alive"]):
            seen, apart = games.observe()[0, index], offsets(fleet, fleet[index])
            distance, near = np.hypot(*apart.T), (abs(apart) < 512).all(axis=1) & fleet["alive"]
            hostile = fleet["alive"] & (fleet["team"] != fleet[index].team)
            enemy = np.where(hostile, distance, np.inf).argmin()
            slack = 0 if senses == "exact" else 1.5 if near[enemy] else 27
            assert np.hypot(seen.enemy_dx, seen.enemy_dy) == pytest.approx(
                distance[enemy], abs=slack + 1e-9
            )
            near[[index, enemy]] = False
            others = seen.others[: seen.other_count]
            expected = np.sort(distance[near])
            assert np.hypot(others["dx"], others["dy"]) == pytest.approx(expected, abs=1.5)
            assert others["ally"].sum() == (near & ~hostile).sum()
            assert (np.hypot(others["vx"], others["vy"]) < 60).all()
            seen_moving += others["vx"].any()
            in_view = (abs(offsets(shots, fleet[index])) < 512).all(axis=1).sum()
            received = (
                seen if senses == "exact" else past_sight.py_func(games.pilot(0, index).sights, 1)
            )
            assert received.shot_count == in_view
    assert seen_moving > 100


def test_a_pilot_that_asks_for_the_other_ships_is_told_of_them(tmp_path):
    (tmp_path / "counter.py").write_text(
        "from arena.pilot import *\n@compiled\ndef fly(senses, genes, memory, rng):\n"
        "    return Action(0, 0, 0, rule=senses.other_count)"
    )
    world = world_of(Conditions(map=open_map(tmp_path, 12)))
    ship = ShipSetup(load_pilot(str(tmp_path / "counter.py")))
    games = Games(Lineup(world, (ship, ship, ship, replace(ship, team=1))), 1)
    games.reset(0, 0)
    assert games.rules.tolist() == [[2, 2, 2, 2]]


def test_a_client_follows_ships_and_shots_across_a_wrapped_edge(tmp_path):
    world = world_of(Conditions(map=open_map(tmp_path, 40, edgeWrap=True)))
    ships = ShipSetup(None, control="raw", senses="client"), ShipSetup(None, team=1, control="raw")
    games = Games(Lineup(world, ships), 1)
    games.reset(0, 0)
    fleet, seen = games.ships(0), games.observe()[0, 0]
    fleet["x"], fleet["y"] = np.array([[1340, 1380], [700, 900]]) * units.CLICKS
    fleet["vx"], fleet["heading"], fleet["fine_heading"] = (10, 3), 0, 0
    fleet[1].controls.fire = True
    games.step(3)
    for _ in range(8):
        games.step()
        assert (seen.enemy_in_view, seen.enemy_dy, abs(seen.enemy_dx) < 50) == (True, 200, True)
        assert seen.enemy_vx == pytest.approx(fleet[1].vx, abs=0.6)
        assert seen.shots[0].vx == pytest.approx(3 + 21 - 10, abs=1)
    assert seen.x < 100


def test_actions_from_outside_fly_as_the_pilot_that_chose_them_did():
    ship = ShipSetup(EXPERT, handicaps=Handicaps(lag=2, jitter=1, drop=0.1), senses="client")
    lineup = duel(ship, ShipSetup(SEL), frames=700)
    games = Games(duel(replace(ship, control="actions"), ShipSetup(SEL), frames=700), len(SEEDS))
    games.reset(range(len(SEEDS)), SEEDS)
    while not games.over.all():
        step_as_observers_decide(games)
    assert games.tallies["deaths"].sum() > 3
    assert np.array_equal(games.measures()["fitness"], play_lineup(lineup, SEEDS)["fitness"])


class Rammer:
    """A driver that thrusts into the wall ahead, and gives up in its game with seed 2."""

    aboard, process_id = 0, None

    def __init__(self, games, game, ship, seed):
        self.controls, self.seed = games.ships(game)[ship].controls, seed
        Rammer.aboard += 1

    def drive(self):
        if self.seed == 2:
            raise InputError("no more")
        self.controls.thrust = True

    def leave(self):
        Rammer.aboard -= 1


def test_a_driver_flies_whole_trials_and_forfeits_one_alone():
    rammer = ShipSetup(Pilot("rammer", Path("rammer"), control="raw", board=Rammer))
    lineup, failures = duel(ShipSetup(IDLE), rammer, frames=150), []
    got = play_lineup(lineup, SEEDS, threads=2, on_failure=failures.append)
    assert [(it.game, it.ship, str(it)) for it in failures] == [(2, 1, "no more")]
    assert (got["deaths"][:, 1] > 0).tolist() == [True, True, False, True, True, True]
    with pytest.raises(PilotError, match="no more"):
        play_lineup(lineup, SEEDS)
    assert len(list(lineup_scenes(lineup, 0))) == 151
    assert Rammer.aboard == 0


def test_an_action_that_is_no_number_stops_its_own_game_only():
    games = Games(duel(ShipSetup(None), ShipSetup(SEL)), 3)
    games.reset([0, 1, 2], [0, 1, 2])
    games.actions["turn"][1, 0] = np.nan
    with pytest.raises(PilotError, match="ship 0 has a turn of nan"):
        games.step()
    assert games.over.tolist() == [False, True, False]


def test_ships_respawn_at_home_if_asked():
    def starts(respawn):
        lineup = replace(duel(ShipSetup(SEL), ShipSetup(IDLE)), respawn=respawn)
        scenes = [scene.ships[1] for scene in lineup_scenes(lineup, 1)]
        return {(b.x, b.y) for a, b in pairwise(scenes) if b.alive > a.alive}

    assert len(starts("home")) == 1 < len(starts("random"))


def test_with_one_life_a_round_a_death_resets_the_survivor_and_does_not_count_against_it():
    setup = Setup(IDLE, Conditions(lives=1), Rules())
    got = play_lineup(setup.lineup(IDLE.genes.defaults), SEEDS)
    assert got["kills"][:, 1].sum() > 0
    assert np.array_equal(got["frames_alive"], got["frames_both_alive"])
    assert got["deaths"][:, 1].sum() < got["deaths"][:, 0].sum()


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [({"ships": 100, "enemies": 29}, "make 129"), ({"enemies": 2, "enemy_teams": 3}, "is 3")],
)
def test_too_many_ships_or_teams_are_refused(conditions, cause):
    with pytest.raises(ValueError, match=cause):
        Conditions(**conditions)


def test_a_built_in_opponent_is_the_same_in_any_letter_case():
    styled = Conditions(opponent="SEL", style={"aim_error": 1})
    assert styled == styled.changed({"opponent": " Sel"}) == styled.changed({"opponent": "sel"})
    assert (styled.opponent, Conditions(opponent="Mine.py").opponent) == ("sel", "Mine.py")


@pytest.mark.parametrize("count", [0, 129])
def test_a_lineup_of_too_few_or_too_many_ships_is_refused(count):
    with pytest.raises(InputError, match=f"1 to 128 ships, not {count}"):
        Lineup(world_of(Conditions()), (ShipSetup(SEL),) * count)
