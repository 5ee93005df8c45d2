"""One game of many learning ships, as a PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from palpilot.envs.options import METADATA, EnvOptions, game_seed, observation_space

Observation = NDArray[np.float32]
Infos = dict[str, dict[str, Any]]


class ShipsEnv(ParallelEnv[str, Observation, Any]):  # type: ignore[misc]
    """A ship that dies returns, so every agent stays until the clock ends the episode for all."""

    metadata = METADATA | {"name": "palpilot_ships_v0"}

    def __init__(
        self, ships: int = 2, teams: int | None = None, enemies: int = 0, **options: Any
    ) -> None:
        chosen = EnvOptions(ships=ships, enemies=enemies, **options)
        ships = chosen.conditions.ships
        self.metadata, self.render_mode = self.metadata | chosen.metadata, chosen.render_mode
        self.possible_agents = [f"ship_{index}" for index in range(ships)]
        self.agents: list[str] = []
        self.observation_spaces = {agent: observation_space() for agent in self.possible_agents}
        self.action_spaces = {agent: chosen.action_space() for agent in self.possible_agents}
        self.state_space = observation_space(ships)
        self._episodes = chosen.episodes(1, ships if teams is None else teams)
        # Made at the first reset, so that copies of a new environment play different games.
        self._rng: np.random.Generator | None = None

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        if seed is not None or self._rng is None:
            self._rng = np.random.default_rng(seed)
        self._episodes.begin(0, game_seed(self._rng))
        self.agents = list(self.possible_agents)
        return self._by_agent(self.state()), {agent: {} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        agents = self.agents
        if actions.keys() != set(agents):
            odd = min(map(str, actions.keys() ^ set(agents)))
            raise ValueError(f"each of env.agents needs one action, and {odd} is not in both")
        if not agents:
            return {}, {}, {}, {}, {}
        rewards = self._episodes.step([[actions[agent] for agent in agents]])[0]
        over = self._episodes.over.item()
        measures = self._episodes.measures(0) if over else {}
        infos = [
            {name: measures[name].item(ship) for name in measures} for ship in range(len(agents))
        ]
        self.agents = [] if over else agents
        return (
            self._by_agent(self.state()),
            self._by_agent(rewards.tolist()),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, over),
            self._by_agent(infos),
        )

    def state(self) -> Observation:
        """Every learning ship's observation, for a critic that sees them all."""
        observations: Observation = self._episodes.observe()[0]
        return observations

    def render(self) -> NDArray[np.uint8] | None:
        return self._episodes.picture(0) if self.render_mode else None

    def close(self) -> None:
        self._episodes.stop()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))
