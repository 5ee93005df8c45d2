"""A pilot and a trial, fed the frames of our own arena or of a recorded game."""

from functools import cached_property

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.xpilot.attempt import ServerPilot, TrialAttempt
from agent.xpilot.codec.commands import PlayerInput
from agent.xpilot.codec.frames import OwnShip, ServerFrame, VisibleShip
from agent.xpilot.codec.server_map import ServerMap
from agent.xpilot.codec.stream import Departure, ServerPlayer
from agent.xpilot.controllers.compiled import ShotOrder
from agent.xpilot.kernels import ServerTrial
from agent.xpilot.session.events import (
    Death,
    DeathCause,
    Disconnected,
    DisconnectReason,
    Joined,
    Spawned,
)
from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Game, Setup
from arena.maps.reader import load_map, map_path
from arena.maps.xpfile import read_options
from arena.physics import fates
from arena.physics.state import ships_of, shots_of
from arena.pilots.loading import load_flyer
from arena.senses.logbook import read_entries, take_entries

ME, ENEMY, THIRD = (
    ServerPlayer(1, "Pal", False),
    ServerPlayer(2, "Foe", False),
    ServerPlayer(3, "Third", False),
)
AT_REST = OwnShip(500, 500, 0, 0, 32, 1000, True, False)
BOX_OPTIONS = {name: it.text for name, it in read_options(map_path("box").read_text(), []).items()}
CAUSES = {
    fates.CRASHED_FAST: DeathCause.WALL,
    fates.CRASHED_ASKEW: DeathCause.WALL,
    fates.SHOT: DeathCause.SHOT,
    fates.SHOT_ITSELF: DeathCause.OWN_SHOT,
    fates.COLLIDED: DeathCause.COLLISION,
}


def joining(wraps=False, **options):
    box = load_map("box")
    codes = (box.shapes > 0).astype(np.uint8)
    for base in box.bases:
        codes[base.row, base.column] = 30
    server_map = ServerMap("box", 32, 32, 16, wraps, codes.T.tobytes())
    options = BOX_OPTIONS | {"edgeWrap": "yes" if wraps else "no"} | options
    return [Joined(ME, server_map, options), ENEMY]


def server_trial(frames=1920, **conditions):
    pilot, values = load_flyer("sel", {"seek_error": 0})  # with no chance in its choices
    setup = Game(pilot, Conditions(senses="client", **conditions), Rules(frames=frames))
    return ServerTrial(setup, values, seed=0)


class Flight:
    def __init__(self, server_trial):
        self.pilot = ServerPilot()
        self.attempt = TrialAttempt(self.pilot, server_trial)
        self.sequence = 0

    def handle(self, *events):
        self.pilot.watch(events)
        if not self.attempt.over:
            self.attempt.handle(events)
        if inputs := self.pilot.answer():
            self.sequence += len(inputs)
            self.pilot.sent(self.sequence)
        return inputs[-1] if inputs else None

    def hover(self, numbers, radar=((1080.0, 100.0),), own=AT_REST, late=0):
        for number in numbers:
            self.handle(ServerFrame(number, self.sequence - late, own, radar=[*radar]))

    @cached_property
    def logbook(self):
        return read_entries(take_entries(self.pilot.view.logbook))

    def measure(self, name):
        return self.attempt.measures[name].item()


def under_way(frames, **options):
    """A trial that began on frame 1."""
    flight = Flight(server_trial(frames))
    flight.handle(*joining(**options), Spawned(1))
    flight.hover([1])
    return flight


def as_a_server_would_tell(duel, was_alive, key_echo):
    ours, theirs = ships_of(duel)
    number, x, y = int(duel.frame), int(ours.x) >> 6, int(ours.y) >> 6

    def in_view(thing):
        return max(abs(thing.x - ours.x), abs(thing.y - ours.y)) < 512 * 64

    events = [Spawned(number)] if ours.alive and not was_alive else []
    if ours.fate:
        events.append(Death(number, ME.id, CAUSES[ours.fate], None))
    if theirs.fate:
        shot = theirs.fate == fates.SHOT
        events.append(Death(number, ENEMY.id, CAUSES[theirs.fate], ME.id if shot else None))
    readings = map(int, (ours.vx, ours.vy, ours.heading, ours.fuel // 256))
    own = OwnShip(x, y, *readings, bool(ours.alive), bool(ours.controls.thrust))
    frame = ServerFrame(number, key_echo, own)
    frame.shots = [(s.x >> 6, s.y >> 6) for s in shots_of(duel) if in_view(s)]
    if theirs.alive:
        place = int(theirs.x) >> 6, int(theirs.y) >> 6
        frame.radar = [tuple(pixel // 4.375 * 4.375 for pixel in place)]
        if in_view(theirs):
            frame.ships[ENEMY.id] = VisibleShip(*place, int(theirs.heading))
    return [*events, frame]


@pytest.mark.parametrize("conditions", [{}, {"lag": 3}, {"every": 2, "turn_limit": 9}])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_same_game_gives_the_same_controls_and_measures_as_in_the_arena(
    conditions, seed, monkeypatch
):
    # These frames list shots in the arena's own order, which ShotOrder can only estimate.
    monkeypatch.setattr(ShotOrder, "arrange", lambda _, shots, frame: np.reshape(shots, (-1, 2)))
    setup, values, *_ = mine = server_trial(**conditions)
    setup = Setup(setup.pilot, setup.conditions, setup.rules)
    games = Games(setup.lineup(values), 1)
    games.reset(0, seed)
    duel, flight, was_alive = games.state(0), Flight(mine), False
    flight.handle(*joining())
    while not games.over[0]:
        controls = flight.handle(*as_a_server_would_tell(duel, was_alive, flight.sequence))
        assert not flight.attempt.over
        was_alive = ships_of(duel)[0].alive
        games.step()
        if was_alive:
            keys = ships_of(duel)[0].controls
            assert controls == PlayerInput(-keys.pointer, keys.thrust, keys.fire)
    flight.handle(*as_a_server_would_tell(duel, was_alive, flight.sequence))
    expected = setup.our_measures(games.measures())
    assert expected["deaths"] > 0
    np.testing.assert_equal(flight.attempt.measures, expected)


def test_a_recorded_game_scores_as_the_server_did(capture):
    expected, client = capture.expected, capture.play([])[0]
    flight = Flight(server_trial(1_000_000))
    for datagram in capture.datagrams:
        flight.handle(*client.receive(datagram, 0))
    pilot = flight.pilot
    assert (pilot.view.kills, pilot.view.deaths) == tuple(
        len(expected[name]) for name in ("kill_frames", "death_frames")
    )
    assert (pilot.view.frames, pilot.late_frames) == (expected["frames"]["count"], 0)
    assert (flight.attempt.measures, flight.attempt.fault) == (None, "left the game")


def test_the_key_echo_shows_a_slow_link():
    flight = under_way(100)
    flight.hover(range(2, 102), late=2)
    assert (flight.logbook["frame"] - flight.logbook["echo"]).max() == 3


def test_lost_frames_still_take_time_and_show_in_the_logbook():
    flight = under_way(100)
    flight.hover(range(3, 102, 2))
    assert (flight.measure("fitness"), {*np.diff(flight.logbook["frame"])}) == (100, {2})
    assert flight.pilot.late_frames == 50


def test_a_round_reset_is_no_death():
    flight = under_way(100)
    flight.hover(range(2, 51), own=AT_REST._replace(alive=False))
    flight.handle(Spawned(51))
    flight.hover(range(51, 102))
    assert (flight.measure("deaths"), flight.measure("frames_alive")) == (0, 51)


def test_a_third_players_kill_is_not_ours():
    flight = under_way(10)
    flight.handle(THIRD, Death(1, ENEMY.id, DeathCause.SHOT, THIRD.id))
    flight.hover(range(2, 12))
    assert (flight.measure("kills"), flight.measure("enemy_deaths")) == (0, 1)


def test_a_trial_waits_for_a_fresh_ship_and_a_living_opponent():
    flight = Flight(server_trial(10))
    flight.handle(*joining())
    flight.hover(range(1, 30))
    flight.handle(Spawned(30), ServerFrame(30, 0, AT_REST))
    flight.hover(range(31, 60), radar=())
    flight.hover(range(60, 70))
    assert not flight.attempt.over
    flight.hover([70])
    assert flight.measure("frames_both_alive") == 10


def test_a_trial_with_no_opponent_is_not_scored():
    flight = Flight(server_trial(10))
    flight.handle(joining()[0], Spawned(1))
    flight.hover(range(1, 1000), radar=())
    assert (flight.attempt.measures, flight.attempt.fault) == (None, "no opponent came")


@pytest.mark.parametrize(
    ("news", "numbers", "fault"),
    [
        ([Disconnected(DisconnectReason.DROPPED, "dropped", True)], range(2, 1002), "dropped"),
        ([Departure(ENEMY.id)], range(2, 1002), "the opponent has gone"),
        ([], range(2, 1002), "the opponent has gone"),  # it has paused
        ([], range(50, 1002), "the pilot missed too many frames in a row"),
    ],
)
def test_an_interrupted_trial_is_not_scored(news, numbers, fault):
    flight = under_way(1000)
    flight.handle(*news)
    flight.hover(numbers, radar=())
    assert (flight.attempt.measures, flight.attempt.fault) == (None, fault)


def test_a_trial_whose_opponent_left_at_the_last_moment_is_not_scored():
    flight = under_way(10)
    flight.handle(Departure(ENEMY.id))
    flight.hover(range(2, 12), radar=())
    assert flight.attempt.fault == "the opponent has gone"


def test_an_opponent_hidden_from_radar_counts():
    flight = under_way(1000, playersOnRadar="no")
    flight.hover(range(2, 1002), radar=())
    assert flight.measure("fitness") == 1000


@pytest.mark.parametrize(("wraps", "turn"), [(False, -5), (True, 5)])
def test_the_pilot_turns_to_the_nearest_enemy_across_joined_edges(wraps, turn):
    flight = Flight(server_trial())
    radar = [(500.0, 300.0), (1050.0, 300.0)]
    frame = ServerFrame(1, 0, AT_REST._replace(x=100, y=300), radar=radar)
    assert flight.handle(*joining(wraps), Spawned(1), frame).turn == turn


shorts = st.integers(-(2**15), 2**15 - 1) | st.integers(0, 1200)
points = st.tuples(shorts, shorts)
bytes_ = st.integers(0, 255)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.builds(OwnShip, *[shorts] * 4, bytes_, shorts, st.just(True), st.booleans()),
            st.dictionaries(bytes_, st.builds(VisibleShip, shorts, shorts, bytes_), max_size=2),
            st.lists(points, max_size=3).map(lambda shots: shots * 100),
            st.lists(points, max_size=2),
        ),
        max_size=5,
    )
)
def test_any_frame_that_the_wire_can_carry_gets_an_answer(frames):
    flight = under_way(100)
    for number, parts in enumerate(frames, 2):
        assert abs(flight.handle(ServerFrame(number, 0, *parts)).turn) <= 5
