import pytest

from learner.fleet.open_round import seconds_left


def test_trials_of_one_length_end_in_waves():
    ended = [60] * 32
    assert seconds_left(ended, [10] * 32, waiting=0, arenas=32, longest=600) == pytest.approx(50)
    assert seconds_left(ended, [10] * 32, waiting=33, arenas=32, longest=600) == pytest.approx(170)


def test_the_first_result_of_a_wave_does_not_stand_for_the_pace():
    assert 100 < seconds_left([40], [41] * 32, waiting=31, arenas=32, longest=120) <= 200


def test_nothing_known_and_nothing_left():
    assert 0 < seconds_left([], [], waiting=64, arenas=64, longest=120) <= 120
    assert seconds_left([5], [], waiting=0, arenas=1, longest=120) == 0
    assert seconds_left([], [500], waiting=0, arenas=1, longest=120) == 0
