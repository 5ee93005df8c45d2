"""Games on a real server, stepped."""

from collections import Counter
from math import atan2, tau
from random import Random

import pytest

from agent.xpilot.codec.commands import Controls
from agent.xpilot.codec.frames import Frame
from agent.xpilot.codec.stream import Notice, Score
from agent.xpilot.codec.world import BLOCK
from agent.xpilot.lockstep import Lockstep
from agent.xpilot.server import ROBOT_NICK, Server
from agent.xpilot.session.events import (
    Cause,
    Died,
    Ended,
    EnemyDied,
    Joined,
    Kill,
    PlayerJoined,
    PlayerLeft,
    RoundReset,
    Spawned,
)

IDLE = Controls()


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def newest_frame(events):
    return next(event for event in reversed(events) if isinstance(event, Frame))


def attack(frame, random):
    target = next(iter(frame.ships.values()), None)
    if not target or random.random() < 0.3:
        return Controls(random.randint(-64, 64), thrust=True, fire=True)
    bearing = round(atan2(target.y - frame.own.y, target.x - frame.own.x) / tau * 128)
    return Controls(bearing - frame.own.heading, random.random() < 0.5, random.random() < 0.05)


def play(game, logs, frames, pilot):
    for _ in range(frames):
        news = game.step([pilot(newest_frame(log)) for log in logs])
        for log, events in zip(logs, news, strict=True):
            log += events


def test_the_map_and_the_options_come_from_the_server(write_map):
    rows = ["xxxxxxxxxx", "xsa  # r x", "xwq  0 +-x", "x <>imkj x", "xxxxxxxxxx"]
    server = Server(write_map(rows), stepped=True, options={"shotSpeed": 17.5})
    with server, Lockstep(server, ["Pal"]) as game:
        (joined,) = only(Joined, game.spawn()[0])
    assert joined.world.rows == rows
    assert (joined.world.fps, joined.world.teams, joined.world.limited_lives) == (16, False, False)
    assert joined.options["shotSpeed"] == "17.5"
    assert joined.options["reportToMetaServer"] == "no"
    assert joined.options["gravity"] == "0"


def test_turns_are_exact(box):
    with Server(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        heading = 32
        for turn in (1, -1, 5, -40, 63, 64, -64, 127, 300):
            log += game.step([Controls(turn)])[0]
            play(game, [log], 2, lambda _: IDLE)
            heading = (heading + turn) % 128
            assert newest_frame(log).own.heading == heading


def test_thrust_power_and_fire(box):
    with Server(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        speeds = []
        for power in (10, 50):
            (log,) = game.spawn()
            play(game, [log], 6, lambda _, power=power: Controls(thrust=True, power=power))
            thrusting = [frame.own for frame in only(Frame, log) if frame.own.thrusting]
            speeds.append(thrusting[3].vy)
        assert speeds == [1, 8]  # four frames of power / mass, with a mass of 25
        (log,) = game.spawn()
        play(game, [log], 3, lambda _: Controls(fire=True))
        start, shots = only(Frame, log)[0].own, [f.shots for f in only(Frame, log) if f.shots]
        (x, y), (_, next_y) = shots[0][0], shots[1][0]
        assert abs(x - start.x) <= 1
        assert (y, next_y) == (start.y + 15 + 21, start.y + 15 + 42)


@pytest.mark.parametrize("nicks", [["Pal"], ["Pal", "Mate"]])
def test_kills_and_deaths_agree_with_the_score_records(box, nicks):
    random = Random(1)
    server = Server(box, stepped=True, robot=len(nicks) == 1)
    with server, Lockstep(server, nicks) as game:
        logs = game.spawn()
        play(game, logs, 8000, lambda frame: attack(frame, random))
        clients = [connection.client for connection in game.connections]
    for client, log in zip(clients, logs, strict=True):
        me = client.referee.me.id
        (enemy,) = (player for player in client.referee.players.values() if player.id != me)
        assert enemy.robot == (enemy.nick == ROBOT_NICK) == (len(nicks) == 1)
        # A score record follows its death within a second, so long before the ship's next.
        deaths = Counter()
        for event in log:
            if isinstance(event, Died | EnemyDied):
                deaths[getattr(event, "player", me)] += 1
            elif isinstance(event, Score):
                assert event.life == deaths[event.player]
        lives = {score.player: score.life for score in only(Score, log)}
        assert all(0 <= deaths[player] - lives[player] <= 1 for player in (me, enemy.id))
        gains = [notice for notice in only(Notice, log) if notice.hundredths > 0]
        assert len(only(Kill, log)) == len(gains) > 0
        assert deaths[me] == len(only(Notice, log)) - len(gains)
        assert {death.cause for death in only(Died, log)} >= {Cause.WALL, Cause.SHOT}
        assert client.missed_frames == 0


def test_a_collision_kills_both_and_scores_no_kill(box):
    def ram(frame):
        return Controls((0 if frame.own.x < 12 * BLOCK else 64) - frame.own.heading, thrust=True)

    with Server(box, stepped=True) as server, Lockstep(server, ["Pal", "Mate"]) as game:
        logs = game.spawn()
        play(game, logs, 30, ram)
    for log in logs:
        deaths = only(Died | EnemyDied | Kill, log)
        assert sorted(type(death).__name__ for death in deaths) == ["Died", "EnemyDied"]
        assert {death.cause for death in deaths} == {Cause.COLLISION}


def test_a_ship_can_die_of_its_own_shot(box):
    server = Server(box, stepped=True, options={"shotSpeed": 8})
    with server, Lockstep(server, ["Pal"]) as game:
        (log,) = game.spawn()
        play(game, [log], 30, lambda _: Controls(thrust=True, fire=True))
    assert [death.cause for death in only(Died, log)] == [Cause.OWN_SHOT]


def test_a_round_reset_is_not_a_death(box):
    server = Server(box, stepped=True, options={"limitedLives": True})
    with server, Lockstep(server, ["Pal", "Mate"]) as game:
        game.spawn()
        steps = [game.step([IDLE, Controls(thrust=frame < 30)]) for frame in range(100)]
    survivor = [event for events, _ in steps for event in events]
    news = only(Died | EnemyDied | Kill | RoundReset | Spawned, survivor)
    assert [type(event) for event in news] == [EnemyDied, RoundReset, Spawned]
    assert not all(frame.own.alive for frame in only(Frame, survivor))


def test_an_idle_player_is_neither_paused_nor_dropped(box):
    with Server(box, stepped=True) as server, Lockstep(server, ["Pal", "Mate"]) as game:
        idler, shooter = logs = game.spawn()
        play(game, logs, 1100, lambda _: IDLE)  # a server pauses those who die after 960
        turn = 32 if newest_frame(idler).own.x < newest_frame(shooter).own.x else -32
        idler += game.step([IDLE, Controls(turn)])[0]
        for frame in range(100):
            idler += game.step([IDLE, Controls(fire=frame == 3)])[0]
    assert [type(event) for event in only(Died | Spawned | Ended, idler)] == [
        Spawned,
        Died,
        Spawned,
    ]


def test_each_spawn_is_fresh(box):
    starts = set()
    with Server(box, stepped=True) as server, Lockstep(server, ["Pal"]) as game:
        for _ in range(25):
            (log,) = game.spawn()
            assert not only(Died | Ended, log)
            assert newest_frame(log).shots == []
            starts.add(newest_frame(log).own)
            play(game, [log], 8, lambda _: Controls(3, thrust=True, fire=True))
    assert starts == {
        (column * BLOCK + 17, 9 * BLOCK + 17, 0, 0, 32, 1000, True, False) for column in (8, 16)
    }


def test_a_fresh_spawn_does_not_stop_a_server_that_quits_when_empty(box):
    server = Server(box, stepped=True, options={"noQuit": False})
    with server, Lockstep(server, ["Pal"]) as game:
        game.spawn()
        (log,) = game.spawn()
    assert [death.cause for death in only(Died, log)] == [Cause.SELF_DESTRUCT]
    assert newest_frame(log).own.alive


def test_players_are_seen_to_leave_and_join(box):
    with Server(box, stepped=True) as server, Lockstep(server, ["Pal", "Mate"]) as game:
        game.spawn()
        game.connections[1].respawn()
        log = []
        while not only(PlayerJoined, log):
            log += game.step([IDLE, IDLE])[0]
            assert len(log) < 5000
    news = [(type(event), event.player.nick) for event in only(PlayerLeft | PlayerJoined, log)]
    assert news == [(PlayerLeft, "Mate"), (PlayerJoined, "Mate")]
