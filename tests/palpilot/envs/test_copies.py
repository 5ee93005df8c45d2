"""A copy or a pickle of an environment is a game of its own, at the same frame."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from arena.maps.reader import BUILT_IN
from palpilot.envs import parallel_env
from protocol.plumbing.errors import InputError
from tests.palpilot.envs.gunner import GUNNER
from tests.processes import PATIENCE

DUEL = "palpilot/Duel-v0"
BOT = Path(__file__).parents[3] / "examples" / "libpyai_bot.py"
SHORT = {"trial_seconds": 30}
KINDS = {
    "single": lambda: gymnasium.make(DUEL, lag=2, jitter=2, senses="client", **SHORT),
    "wrapped": lambda: gymnasium.wrappers.FrameStackObservation(gymnasium.make(DUEL, **SHORT), 2),
    "against a policy": lambda: gymnasium.make(DUEL, opponent=GUNNER, **SHORT),
    "vector": lambda: gymnasium.make_vec(DUEL, 3, opponent="ace", max_episode_steps=70),
    "parallel": lambda: parallel_env(ships=3, teams=2, enemies=1, trial_seconds=6),
}
COPIERS = {"deepcopy": copy.deepcopy, "pickle": lambda env: pickle.loads(pickle.dumps(env))}


def go_on(env, steps=120):
    """All that it gives for a fixed row of actions, through the ends of episodes."""
    given, is_parallel = [], hasattr(env, "agents")
    for action in np.random.default_rng(1).uniform(-1, 1, (steps, 3)).astype(np.float32):
        if is_parallel:
            given.append(env.step(dict.fromkeys(env.agents, action)))
        else:
            given.append(env.step(np.broadcast_to(action, env.action_space.shape)))
        if not env.agents if is_parallel else given[-1][3] is True:
            given.append(env.reset())
    return tuple(given)


def under_way(env):
    env.reset(seed=0)
    go_on(env, 40)
    return env


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_goes_on_as_the_original_would(kind, copier):
    expected = go_on(under_way(KINDS[kind]()))
    env = under_way(KINDS[kind]())
    first, second = COPIERS[copier](env), COPIERS[copier](env)
    assert data_equivalence(go_on(first), expected, exact=True)
    assert data_equivalence(go_on(env), expected, exact=True)
    del env, first
    assert data_equivalence(go_on(COPIERS[copier](second)), expected, exact=True)


def test_a_pickle_goes_on_in_another_process_and_folder_without_its_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.xp").write_text(BUILT_IN["box"].read_text())
    Path("gunner.py").write_text(Path(GUNNER).read_text())
    env = under_way(gymnasium.make(DUEL, map="own.xp", map_rules=True, opponent="gunner.py"))
    Path("own.xp").unlink()
    output = subprocess.check_output(
        [sys.executable, "-m", __name__],
        input=(pickled := pickle.dumps(env)),
        cwd=BOT.parents[1],
        timeout=PATIENCE,
    )
    assert data_equivalence(pickle.loads(output), go_on(env), exact=True)
    Path("gunner.py").write_text("def policy(observation):\n    return 0\n")
    with pytest.raises(InputError, match=r"gunner\.py has changed"):
        pickle.loads(pickled)


def test_a_copy_draws_the_same_picture():
    env = under_way(gymnasium.make(DUEL, render_mode="rgb_array"))
    picture = env.render()
    assert np.array_equal(COPIERS["pickle"](env).render(), picture)


def test_unseeded_copies_of_a_new_environment_play_different_games():
    env = parallel_env(ships=4)
    starts = {np.array([*copy.deepcopy(env).reset()[0].values()]).tobytes() for _ in range(12)}
    assert len(starts) > 1


def test_a_game_with_a_bot_is_copied_only_before_it_begins():
    with copy.deepcopy(gymnasium.make(DUEL, opponent=BOT)) as env:
        env.reset(seed=0)
        for copier in COPIERS.values():
            with pytest.raises(TypeError, match=r"cannot copy or pickle .* libpyai_bot"):
                copier(env)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("limit", [5, 16, 40])
def test_a_limit_on_steps_cuts_a_vectors_episodes_as_it_does_single_ones(mode, limit):
    options = {"trial_seconds": 1, "max_episode_steps": limit}
    ours = gymnasium.make_vec(DUEL, 2, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(DUEL, 2, "sync", {"autoreset_mode": mode}, **options)
    ours.reset(seed=0), theirs.reset(seed=0)
    steps = go_on(ours, 50)
    assert data_equivalence(steps, go_on(theirs, 50), exact=True)
    assert [over.all() for *_, over, _ in steps].index(True) + 1 == min(limit, 16)


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(go_on(pickle.load(sys.stdin.buffer))))
