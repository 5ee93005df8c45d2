"""One learning ship's game as a Gymnasium environment, and many such as a vector environment.

The second is stepped in one compiled call. It gives just what a `SyncVectorEnv` of the first would,
on the same seeds.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from palpilot.envs.options import METADATA, EnvOptions, game_seed, observation_space
from protocol.plumbing.errors import InputError

MAX_GAMES = 65_536
_NO_LIMIT = 1 << 62  # steps

Array = NDArray[Any]


class DuelEnv(gymnasium.Env[Array, Any]):
    """An episode is a trial. It ends by the clock, so it is truncated and never terminated."""

    metadata = METADATA

    def __init__(self, **options: Any) -> None:
        chosen = EnvOptions(**options).for_one_ship()
        self.metadata, self.render_mode = chosen.metadata, chosen.render_mode
        self.observation_space, self.action_space = observation_space(), chosen.action_space()
        self._episodes = chosen.episodes(1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes.begin(0, game_seed(self.np_random))
        return self._episodes.observe()[0, 0], {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        reward = episodes.step(np.asarray(action)[np.newaxis, np.newaxis]).item()
        over = episodes.over.item()
        columns = episodes.measures(0) if over else {}
        info = {name: column.item() for name, column in columns.items()}
        return episodes.observe()[0, 0], reward, False, over, info

    def render(self) -> Any:
        return self._episodes.picture(0) if self.render_mode else None

    def close(self) -> None:
        self._episodes.stop()


class DuelVectorEnv(VectorEnv[Array, Any, Array]):
    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        if not 1 <= num_envs <= MAX_GAMES:
            raise InputError(f"num_envs runs from 1 to {MAX_GAMES:,}, not {num_envs}")
        steps = _NO_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        if not isinstance(steps, int | np.integer) or steps < 1:
            raise InputError(f"max_episode_steps is a whole number from 1, not {steps!r}")
        self._max_steps, self._steps = steps, np.zeros(num_envs, np.int64)
        chosen = EnvOptions(**options).for_one_ship()
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = chosen.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = chosen.render_mode
        self.single_observation_space = observation_space()
        self.single_action_space = chosen.action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._episodes = chosen.episodes(num_envs)
        self._rngs: dict[int, np.random.Generator] = {}  # of the games that have been reset
        self._ended = np.zeros(0, np.intp)  # games that wait for their next episode

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Game i takes the seed `seed + i`. `options["reset_mask"]` resets only some."""
        seeds: Sequence[int | None] = [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seeds = range(seed, seed + self.num_envs)
        elif seed is not None:
            seeds = seed
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        if len(seeds) != self.num_envs or len(mask) != self.num_envs:
            raise ValueError(f"a list of seeds or a reset_mask needs {self.num_envs} items")
        games = np.flatnonzero(mask)
        for game in games.tolist():
            if seeds[game] is not None or game not in self._rngs:
                self._rngs[game] = np.random.default_rng(seeds[game])
        self._begin(games)
        self._ended = np.setdiff1d(self._ended, games)
        return self._episodes.observe()[:, 0], {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        waiting = len(self._ended) and self.autoreset_mode is AutoresetMode.DISABLED
        if waiting or len(self._rngs) < self.num_envs:
            raise ResetNeeded("a game is not running: call reset")
        rewards = self._episodes.step(np.asarray(actions)[:, np.newaxis])[:, 0]
        self._steps += 1
        self._begin(self._ended)
        finished, info = self._episodes.over, {}
        over = finished | (self._steps >= self._max_steps)
        self._ended = over.nonzero()[0]
        if len(self._ended):
            self._episodes.stop(self._ended)
            info = self._results(finished) if finished.any() else {}
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info = self._begin_at_once(over, info)
        return self._episodes.observe()[:, 0], rewards, np.zeros(len(over), bool), over, info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return tuple(self._episodes.picture(game) for game in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        self._episodes.stop()

    def _begin(self, games: Array) -> None:
        if len(games):
            self._steps[games] = 0
            self._episodes.begin(games, [game_seed(self._rngs[game]) for game in games.tolist()])

    def _results(self, over: Array) -> dict[str, Any]:
        """In Gymnasium's form: a value for every game, and under `_name` which of them count."""
        measures = self._episodes.measures(over)
        table = np.zeros((len(measures), self.num_envs, 1))
        table[:, over] = list(measures.values())
        masks = {f"_{name}": over.copy() for name in measures}
        return dict(zip(measures, table[..., 0], strict=True)) | masks

    def _begin_at_once(self, over: Array, results: dict[str, Any]) -> dict[str, Any]:
        observations, last = self._episodes.observe()[:, 0], np.full(self.num_envs, None, object)
        for game in self._ended:
            last[game] = observations[game]
        self._begin(self._ended)
        self._ended = self._ended[:0]
        masks = {"_final_obs": over.copy(), "_final_info": over.copy()}
        return {"final_obs": last, "final_info": results, **masks}
