import numpy as np
import pytest

from agent.xpilot.controllers.compiled import ShotOrder

SIZE = 1400, 1190


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_shots_come_oldest_first_over_joined_edges_and_a_missed_frame(seed):
    rng, order, shots = np.random.default_rng(seed), ShotOrder(SIZE), []
    for frame in range(60):
        shots = [(point + step, step, born) for point, step, born in shots if frame - born < 30]
        if frame % 4 == 0:
            shots.append((rng.uniform(0, SIZE), rng.uniform(-20, 20, 2), frame))
        sent = [(point % SIZE).astype(int).tolist() for point, _, _ in shots]
        if frame != 35:
            assert order.arrange(rng.permutation(sent).tolist(), frame).tolist() == sent


def test_a_frame_may_have_no_shots():
    order = ShotOrder(None)
    order.arrange([(5, 5)], 1)
    assert order.arrange([], 2).shape == (0, 2)
