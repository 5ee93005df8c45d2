"""Train a pilot with Stable-Baselines3's PPO, save it as a policy file, and duel it.

pip install 'palpilot[envs]' stable-baselines3
python ppo.py [CPU_SECONDS] [--seed N]
"""

import time
from argparse import ArgumentParser
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import palpilot.envs  # noqa: F401
from palpilot import api

GAMES = 256
# In a trial a death costs 20 seconds of play, which PPO would hardly notice. So it is a penalty.
REWARDS = {"kills": 1.0, "deaths": -0.3}
POLICY_FILE = """\
import numpy as np

LAYERS = [(np.float32(weights), np.float32(biases)) for weights, biases in {layers}]


def policy(observation):
    for weights, biases in LAYERS[:-1]:
        observation = np.maximum(weights @ observation + biases, 0)
    weights, biases = LAYERS[-1]
    return (weights @ observation + biases).argmax()
"""


class Games(DummyVecEnv):
    """Stable-Baselines3 has a vector interface of its own, which differs from Gymnasium's."""

    def __init__(self, **options):
        self.games = gymnasium.make_vec(
            "palpilot/Duel-v0", GAMES, autoreset_mode="SameStep", **options
        )
        VecEnv.__init__(
            self, GAMES, self.games.single_observation_space, self.games.single_action_space
        )

    def get_attr(self, name, indices=None):
        return [getattr(self.games, name)] * GAMES

    def reset(self):
        return self.games.reset(seed=self._seeds[0])[0]

    def step_wait(self):
        observations, rewards, _, ended, info = self.games.step(self.actions)
        infos = [{}] * GAMES
        for game in np.flatnonzero(ended):
            infos[game] = {
                "terminal_observation": info["final_obs"][game],
                "TimeLimit.truncated": True,
            }
        return observations, rewards, ended, infos


def train(cpu_seconds, seed):
    torch.set_num_threads(1)
    games = Games(opponent="sel", senses="client", actions="discrete", rewards=REWARDS)
    games.reset()
    games.step(games.games.action_space.sample())  # so that compiling is not counted
    started = time.process_time()

    def time_left(*_):
        return max(0.0, 1 - (time.process_time() - started) / cpu_seconds)

    model = PPO(
        "MlpPolicy",
        games,
        learning_rate=lambda _: 0.01 * time_left(),
        n_steps=32,
        batch_size=1024,
        n_epochs=1,
        gamma=0.96,
        gae_lambda=0.9,
        ent_coef=0.003,
        policy_kwargs={"net_arch": [32], "activation_fn": torch.nn.ReLU},
        seed=seed,
    )
    return model.learn(10**12, callback=lambda *_: time_left() > 0)


def save(model, path):
    """As NumPy alone, which is far quicker than PyTorch for one observation at a time."""
    linear = [*model.policy.mlp_extractor.policy_net[::2], model.policy.action_net]
    layers = [(layer.weight.tolist(), layer.bias.tolist()) for layer in linear]
    Path(path).write_text(POLICY_FILE.format(layers=layers))


if __name__ == "__main__":
    parser = ArgumentParser()
    parser.add_argument("cpu_seconds", type=float, nargs="?", default=60)
    parser.add_argument("--seed", type=int, default=0)
    model = train(**vars(parser.parse_args()))
    save(model, "ppo_policy.py")
    score = api.duel("ppo_policy.py", "sel", trials=100, live={})
    print(f"After {model.num_timesteps:,} steps, against Sel: {score.fitness}")
    print(f"{score.kills:.1f} kills and {score.deaths:.1f} deaths a trial")
