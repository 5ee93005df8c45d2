"""Games on a real server, stepped."""

from collections import Counter
from math import atan2, tau
from random import Random

import pytest

from agent.xpilot.arenas.private import Lockstep
from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import ServerFrame
from agent.xpilot.codec.stream import Departure, PlayerScore, ScoreNotice, ServerPlayer
from agent.xpilot.server import ROBOT_NICK, PrivateServer
from agent.xpilot.session.events import (
    Death,
    DeathCause,
    Disconnected,
    Joined,
    Spawned,
)
from arena.units import BLOCK_PIXELS
from tests.agent.xpilot.logs import only, own_deaths, step, view_of

IDLE = PlayerInput()


def newest_frame(events):
    return next(event for event in reversed(events) if isinstance(event, ServerFrame))


def attack(frame, random):
    target = next(iter(frame.ships.values()), None)
    if not target or random.random() < 0.3:
        return PlayerInput(random.randint(-64, 64), thrust=True, fire=True)
    bearing = round(atan2(target.y - frame.own.y, target.x - frame.own.x) / tau * 128)
    return PlayerInput(bearing - frame.own.heading, random.random() < 0.5, random.random() < 0.05)


def respawn(game):
    game.connections[0].respawn()
    log = []
    while not only(Spawned, log):
        log += game.advance()[0]
    return log


def play(game, logs, frames, pilot):
    for _ in range(frames):
        news = step(game, [pilot(newest_frame(log)) for log in logs])
        for log, events in zip(logs, news, strict=True):
            log += events


def test_the_map_and_the_options_come_from_the_server(write_map):
    rows = ["xxxxxxxxxx", "xsa  # r x", "xwq  0 +-x", "x <>imkj x", "xxxxxxxxxx"]
    server = PrivateServer(write_map(rows), stepped=True, options={"shotSpeed": 17.5})
    with server, Lockstep(server, ["Pal"]) as game:
        (joined,) = only(Joined, game.spawn()[0])
    assert joined.server_map.rows == rows
    assert joined.server_map.fps == 16
    assert joined.options["shotSpeed"] == "17.5"
    assert joined.options["reportToMetaServer"] == "no"
    assert joined.options["gravity"] == "0"


def test_turns_are_exact(box):
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        heading = 32
        for turn in (1, -1, 5, -40, 63, 64, -64, 127, 300):
            log += step(game, [PlayerInput(turn)])[0]
            play(game, [log], 2, lambda _: IDLE)
            heading = (heading + turn) % 128
            assert newest_frame(log).own.heading == heading


def test_thrust_follows_the_power(box):
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        speeds = []
        for power in (10, 50):
            log = respawn(game)
            play(game, [log], 6, lambda _, power=power: PlayerInput(thrust=True, power=power))
            thrusting = [frame.own for frame in only(ServerFrame, log) if frame.own.thrusting]
            speeds.append(thrusting[3].vy)
        assert speeds == [1, 8]  # four frames of power / mass, with a mass of 25


def test_a_shot_leaves_the_nose_at_the_maps_speed(box):
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        play(game, [log], 6, lambda _: PlayerInput(fire=True))  # controls may act a frame late
        start, shots = (
            only(ServerFrame, log)[0].own,
            [f.shots for f in only(ServerFrame, log) if f.shots],
        )
        (x, y), (_, next_y) = shots[0][0], shots[1][0]
        assert abs(x - start.x) <= 1
        assert (y, next_y) == (start.y + 15 + 21, start.y + 15 + 42)


@pytest.mark.parametrize("nicks", [["Pal"], ["Pal", "Mate"]])
def test_kills_and_deaths_agree_with_the_score_records(box, nicks):
    random = Random(1)
    server = PrivateServer(box, stepped=True, robot=len(nicks) == 1)
    with server, Lockstep(server, nicks) as game:
        logs = game.spawn()
        play(game, logs, 8000, lambda frame: attack(frame, random))
        clients = [connection.client for connection in game.connections]
    for client, log in zip(clients, logs, strict=True):
        me = client.roster.me.id
        (enemy,) = (player for player in client.roster.players.values() if player.id != me)
        assert enemy.robot == (enemy.nick == ROBOT_NICK) == (len(nicks) == 1)
        # A score record follows its death within a second, so long before the ship's next.
        deaths = Counter()
        for event in log:
            if isinstance(event, Death):
                deaths[event.player] += 1
            elif isinstance(event, PlayerScore):
                assert event.life == deaths[event.player]
        lives = {score.player: score.life for score in only(PlayerScore, log)}
        assert all(0 <= deaths[player] - lives[player] <= 1 for player in (me, enemy.id))
        gains = [notice for notice in only(ScoreNotice, log) if notice.hundredths > 0]
        assert view_of(log).kills == len(gains) > 0
        assert deaths[me] == len(only(ScoreNotice, log)) - len(gains)
        assert {death.cause for death in own_deaths(log)} >= {DeathCause.WALL, DeathCause.SHOT}
        assert view_of(log).missed_frames == 0


def test_a_collision_kills_both_and_scores_no_kill(box):
    def ram(frame):
        return PlayerInput(
            (0 if frame.own.x < 12 * BLOCK_PIXELS else 64) - frame.own.heading, thrust=True
        )

    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal", "Mate"]) as game:
        logs = game.spawn()
        play(game, logs, 30, ram)
    for log in logs:
        deaths, view = only(Death, log), view_of(log)
        assert (len(deaths), view.deaths, view.kills) == (2, 1, 0)
        assert {death.cause for death in deaths} == {DeathCause.COLLISION}


def test_a_ship_can_die_of_its_own_shot(box):
    server = PrivateServer(box, stepped=True, options={"shotSpeed": 8})
    with server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        play(game, [log], 30, lambda _: PlayerInput(thrust=True, fire=True))
    assert [death.cause for death in own_deaths(log)] == [DeathCause.OWN_SHOT]


def test_a_death_is_heard_on_a_map_with_hundreds_of_fuel_stations(write_map):
    rows = ["#" * 25] * 10 + ["#" * 12 + " " + "#" * 12] * 3 + ["#" * 12 + "_" + "#" * 12]
    server = PrivateServer(write_map([*rows, *["#" * 25] * 10]), stepped=True)
    with server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        play(game, [log], 14, lambda _: PlayerInput(thrust=True))
    assert len(own_deaths(log)) == 1
    assert newest_frame(log).map_objects == []


def test_a_death_is_heard_among_hundreds_of_shots(box):
    crowded = {"fireRepeatRate": 1, "shotLife": 2000, "maxPlayerShots": 900, "shotSpeed": 4}
    harmless = {"shotsWallBounce": True, "selfImmunity": True, "shotMass": 0, "initialFuel": 2600}
    keeps_shots = {"keepShots": True, "objectWallBounceBrakeFactor": 1}
    server = PrivateServer(box, stepped=True, options=crowded | harmless | keeps_shots)
    with server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        play(game, [log], 800, lambda _: PlayerInput(3, fire=True))
        assert max(len(frame.shots) for frame in only(ServerFrame, log)) == 0  # they cannot hurt us
        play(game, [log], 45, lambda _: PlayerInput(thrust=True))
    assert len(own_deaths(log)) == 1


def test_a_round_reset_is_not_a_death(box):
    server = PrivateServer(box, stepped=True, options={"limitedLives": True})
    with server, Lockstep(server, ["Pal", "Mate"]) as game:
        (joined,) = only(Joined, game.spawn()[0])
        steps = [step(game, [IDLE, PlayerInput(thrust=frame < 30)]) for frame in range(100)]
    survivor = [event for events, _ in steps for event in events]
    news = only(Death | Spawned, survivor)
    assert [type(event) for event in news] == [Death, Spawned]
    assert news[0].player != joined.me.id
    assert not all(frame.own.alive for frame in only(ServerFrame, survivor))


def test_an_idle_player_is_neither_paused_nor_dropped(box):
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal", "Mate"]) as game:
        idler, shooter = logs = game.spawn()
        play(game, logs, 1100, lambda _: IDLE)  # a server pauses those who die after 960
        turn = 32 if newest_frame(idler).own.x < newest_frame(shooter).own.x else -32
        idler += step(game, [IDLE, PlayerInput(turn)])[0]
        for frame in range(100):
            idler += step(game, [IDLE, PlayerInput(fire=frame == 3)])[0]
    assert not only(Disconnected, idler)
    its_own = [*own_deaths(idler), *only(Spawned, idler)]  # the debris may kill the shooter too
    assert [type(event) for event in idler if event in its_own][:3] == [Spawned, Death, Spawned]


def test_each_spawn_is_fresh(box):
    starts = set()
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        for _ in range(25):
            log = respawn(game)
            assert not only(Death | Disconnected, log)
            assert newest_frame(log).shots == []
            starts.add(newest_frame(log).own)
            play(game, [log], 8, lambda _: PlayerInput(3, thrust=True, fire=True))
    assert {(own.x // BLOCK_PIXELS, own.y // BLOCK_PIXELS) for own in starts} == {(8, 9), (16, 9)}
    for own in starts:
        # The server keeps the last ship's exhaust, which may push the new one by a pixel.
        assert (own.x % BLOCK_PIXELS, own.y % BLOCK_PIXELS) == pytest.approx((17, 17), abs=1)
        assert own._replace(x=0, y=0) == (0, 0, 0, 0, 32, 1000, True, False)


def test_a_fresh_spawn_does_not_stop_a_server_that_quits_when_empty(box):
    server = PrivateServer(box, stepped=True, options={"noQuit": False})
    with server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        log = respawn(game)
    assert [death.cause for death in only(Death, log)] == [DeathCause.SELF_DESTRUCT]
    assert newest_frame(log).own.alive


def test_players_are_seen_to_leave_and_join(box):
    with PrivateServer(box, stepped=True) as server, Lockstep(server, ["Pal", "Mate"]) as game:
        (mate,) = only(ServerPlayer, game.spawn()[0])
        game.connections[1].respawn()
        log = []
        while not only(ServerPlayer, log):
            log += step(game, [IDLE, IDLE])[0]
            assert len(log) < 5000
    left, joined = only(Departure | ServerPlayer, log)
    assert (left, joined.nick) == (Departure(mate.id), "Mate")
