from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Setup
from arena.pilots.loading import load_pilot
from arena.units import CLICKS
from tests.arena.physics.games import map_text
from tests.arena.scenes import open_map


def test_a_far_enemy_is_where_a_servers_radar_puts_it_on_a_map_that_is_not_square(tmp_path):
    far = open_map(tmp_path, 120, mapWidth=130)
    width, height, cells_high = 130 * 35, 120 * 35, 236
    idle = load_pilot("idle")
    conditions = Conditions(map=far, opponent="idle", senses="client")
    games, blips = Games(Setup(idle, conditions, Rules()).lineup(idle.genes.defaults), 1), 0
    for seed in range(20):
        games.reset(0, seed)
        games.step()
        senses, enemy = games.pilot(0, 0).senses, games.ships(0)[1]
        if not senses.enemy_in_view:
            blips += 1
            column = int(enemy.x) // CLICKS * 256 // width
            row = int(enemy.y) // CLICKS * cells_high // height
            assert senses.x + senses.enemy_dx == int(column * width / 256)
            assert senses.y + senses.enemy_dy == int(row * height / cells_high)
    assert blips > 10


def test_the_radar_holds_on_the_tallest_and_thinnest_map(tmp_path):
    (path := tmp_path / "tall.xp").write_text(map_text(["_", *" " * 898, "_"]))
    idle = load_pilot("idle")
    conditions = Conditions(map=str(path), opponent="idle", senses="client")
    games = Games(Setup(idle, conditions, Rules()).lineup(idle.genes.defaults), 1)
    games.reset(0, 0)
    for ship in range(2):
        senses, enemy = games.pilot(0, ship).senses, games.ships(0)[1 - ship]
        assert abs(senses.y + senses.enemy_dy - enemy.y / CLICKS) <= 2
