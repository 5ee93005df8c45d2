"""The environments, against their libraries' checkers and against the arena's own trials."""

import re

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from pettingzoo.test import parallel_api_test, parallel_seed_test

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_flyer
from palpilot.envs import parallel_env
from protocol.plumbing.errors import InputError
from tests.palpilot.envs.gunner import GUNNER
from tests.palpilot.envs.gunner import policy as gunner

pytestmark = pytest.mark.filterwarnings("error")

DUEL = "palpilot/Duel-v0"


@pytest.mark.parametrize(
    "options",
    [{}, {"actions": "discrete", "map": "pinwheel", "opponent": "idle", "lag": 2, "every": 2}],
)
def test_the_duel_passes_gymnasiums_checker(options):
    check_env(gymnasium.make(DUEL, render_mode="rgb_array", **options).unwrapped)


@pytest.mark.parametrize("options", [{}, {"ships": 4, "teams": 2, "enemies": 1}])
def test_the_parallel_form_passes_pettingzoos_checkers(options):
    parallel_api_test(parallel_env(trial_seconds=3, **options), num_cycles=60)
    parallel_seed_test(lambda: parallel_env(trial_seconds=3, **options), num_cycles=60)


@pytest.mark.parametrize(
    "conditions", [{}, {"lag": 2, "every": 2, "senses": "client", "opponent": "idle"}]
)
def test_an_episode_is_the_trial_that_its_policy_plays_as_a_pilot(conditions):
    env = gymnasium.make(DUEL, **conditions)
    seen, _ = env.reset(seed=3)
    earned, over, blind_steps = 0.0, False, 0
    while not over:
        seen, reward, _, over, info = env.step(np.float32(gunner(seen)))
        assert env.observation_space.contains(seen)
        earned, blind_steps = earned + reward, blind_steps + (not seen.any())
    assert info["kills"] > 0
    assert blind_steps > info["deaths"] > 0
    assert 1000 * earned == pytest.approx(info["fitness"])

    pilot, values = load_flyer(str(GUNNER))
    seeds = np.random.default_rng(3).integers(2**63, size=1)
    trial = play(Setup(pilot, Conditions(**conditions), Rules()), values, seeds)
    assert {name: column[0] for name, column in trial.items()} == info


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_form_gives_what_single_environments_do(mode):
    options = {"trial_seconds": 22, "every": 8, "actions": "discrete", "rewards": {"deaths": -1}}
    native = gymnasium.make_vec(DUEL, 3, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(DUEL, 3, "sync", {"autoreset_mode": mode}, **options)
    assert type(native).__name__ == "DuelVectorEnv"
    np.testing.assert_equal(native.reset(seed=5), singles.reset(seed=5))
    native.action_space.seed(0)
    endings = set()
    for _ in range(100):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        for info in (ours[4], theirs[4]):
            if "final_obs" in info:
                info["final_obs"] = list(info["final_obs"])
        np.testing.assert_equal(ours[4], theirs[4])
        endings.add(tuple(ours[3]))
        if mode is AutoresetMode.DISABLED and ours[3].any():
            resets = (env.reset(options={"reset_mask": ours[3]}) for env in (native, singles))
            np.testing.assert_equal(*resets)
    assert len(endings) > 2, "the games should have ended at different times"


def test_a_ship_scores_only_against_another_team():
    def kills(teams):
        env = parallel_env(ships=3, teams=teams, trial_seconds=30)
        seen, _ = env.reset(seed=0)
        while env.agents:
            seen, *_, infos = env.step({agent: gunner(seen[agent]) for agent in env.agents})
        assert {info["frames"] for info in infos.values()} == {30 * 16}
        return sum(info["kills"] for info in infos.values())

    assert kills(teams=3) > kills(teams=1) == 0


def test_a_picture_shows_the_game_as_it_moves():
    env = parallel_env(ships=5, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    env.step(dict.fromkeys(env.agents, (1, 1, 1)))
    assert (first.dtype, first.shape[2]) == (np.uint8, 3)
    assert 0 < (env.render() != first).mean() < 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"oponent": "sel"}, "did you mean opponent"),
        ({"lag": -1}, "lag"),
        ({"map": "nowhere"}, "nowhere"),
        ({"ships": 2}, "use palpilot.envs.parallel_env"),
        ({"actions": "keys"}, "'continuous' or 'discrete'"),
        ({"rewards": {"wins": 1}}, "no count 'wins'"),
    ],
)
def test_a_bad_option_is_refused_by_name(options, cause):
    with pytest.raises(InputError, match=cause):
        gymnasium.make(DUEL, **options)


@pytest.mark.parametrize(
    ("form", "actions", "cause"),
    [
        ("continuous", [[0, np.nan, 0]] * 2, "finite"),
        ("continuous", [[0, 0, 0]], "shape"),
        ("discrete", [0, -1], "from 0 to 27"),
        ("discrete", [0.5, 1], "whole number"),
    ],
)
def test_a_bad_action_is_refused(form, actions, cause):
    envs = gymnasium.make_vec(DUEL, 2, actions=form)
    envs.reset()
    with pytest.raises(ValueError, match=cause):
        envs.step(actions)


def test_the_guides_code_runs(capsys):
    guide = (GUNNER.parents[3] / "docs/guides/environments.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), {})
    fitness, kills, _ = map(float, capsys.readouterr().out.splitlines()[0].split())
    assert 0 < fitness - 1000 * kills <= 120 * 16
