"""One game as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from palpilot.envs.options import METADATA, EnvOptions, Renderer, game_seed, observation_space

Observation = NDArray[np.float32]


class DuelEnv(gymnasium.Env[Observation, Any]):
    """An episode is a trial. It ends by the clock, so it is truncated and never terminated."""

    metadata = METADATA

    def __init__(self, **options: Any) -> None:
        chosen = EnvOptions(**options).for_one_ship()
        self.metadata, self.render_mode = chosen.metadata, chosen.render_mode
        self.observation_space, self.action_space = observation_space(), chosen.action_space()
        self._episodes = chosen.episodes(1)
        self._renderer = Renderer(self._episodes)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes.begin(0, game_seed(self.np_random))
        return self._episodes.observe()[0, 0], {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        reward = episodes.step(np.asarray(action)[np.newaxis, np.newaxis]).item()
        over = episodes.over.item()
        info = {name: it.item() for name, it in episodes.measures(0).items()} if over else {}
        return episodes.observe()[0, 0], reward, False, over, info

    def render(self) -> Any:
        return self._renderer.picture(0) if self.render_mode else None

    def close(self) -> None:
        self._episodes.stop()
