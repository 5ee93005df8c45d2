"""What all the environments share: their options, spaces and pictures.

Games point into their own memory, so a copy or a pickle makes new games from the same options,
and gives them a snapshot of the old ones.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from arena.episodes import USUAL_REWARDS, Episodes
from arena.game.conditions import Conditions
from arena.game.setups import Lineup, Setup, rules_of
from arena.maps.world import build_world
from arena.pilots.loading import Flyer, load_pilot, observing_pilot
from arena.pilots.net.layout import INPUT_COUNT, INPUT_LIMIT
from arena.pilots.policy import CONTINUOUS_SIZE, DISCRETE_ACTIONS
from arena.units import FPS
from palpilot import __version__
from palpilot.logs import logging_to
from palpilot.settings import refuse_unknown, validated
from palpilot.tasks.xpilot.games import new_game
from protocol.plumbing.errors import InputError

METADATA = {"render_modes": ["rgb_array"], "render_fps": FPS}
_OWN_OPTIONS = ("render_mode", "actions", "rewards", "trial_seconds")


class EnvOptions:
    """Any option but the four that are named here is a condition, as in the `sim` settings."""

    def __init__(
        self,
        render_mode: str | None = None,
        actions: str = "continuous",
        rewards: Mapping[str, float] = USUAL_REWARDS,
        trial_seconds: float = 120,
        **conditions: Any,
    ) -> None:
        refuse_unknown(conditions, [*Conditions.model_fields, *_OWN_OPTIONS])
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode is 'rgb_array' or None, not {render_mode!r}")
        if actions not in ("continuous", "discrete"):
            raise InputError(f"actions is 'continuous' or 'discrete', not {actions!r}")
        self.render_mode, self._discrete = render_mode, actions == "discrete"
        self._rewards = dict(rewards)
        settings = validated({"trial_seconds": trial_seconds})
        game = new_game(observing_pilot(), settings, "sim", conditions)
        self.conditions, self._rules = game.conditions, game.rules
        with logging_to(None):
            self._setup = game.in_arena()
            self._map = replace(self._setup.map, rules=rules_of(self.conditions))
        self.metadata = METADATA | {"render_fps": FPS / self.conditions.every}

    def __deepcopy__(self, _: object) -> Self:
        return self  # nothing in it changes

    def __getstate__(self) -> dict[str, Any]:
        """It holds the map and the opponent's genes, but only the name of the opponent's code."""
        pilot, values = self._setup.opponent
        name = str(pilot.source) if pilot.fingerprint else pilot.name
        return vars(self) | {"_setup": (name, pilot.fingerprint, values), "version": __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("version")) != __version__:
            raise InputError(f"this environment was pickled by palpilot {version}, not this one")
        vars(self).update(state)
        name, fingerprint, values = state["_setup"]
        opponent, world = Flyer(load_pilot(name), values), build_world(self._map, keep_rules=True)
        if opponent.pilot.fingerprint != fingerprint:
            raise InputError(f"{name} has changed since this environment was pickled")
        self._setup = Setup(
            observing_pilot(), self.conditions, self._rules, world, opponent, self._map
        )

    def episodes(self, count: int, teams: int | None = None) -> "EnvEpisodes":
        lineup = self._setup.lineup(self._setup.pilot.genes.defaults)
        lineup = lineup if teams is None else self._in_teams(lineup, teams)
        learners = self.conditions.ships
        with logging_to(None):
            episodes = EnvEpisodes(lineup, learners, count, self._rewards, self._discrete)
        episodes.made_from = self, count, teams
        return episodes

    def for_one_ship(self) -> "EnvOptions":
        if self.conditions.ships != 1:
            raise InputError("one ship learns here; for more, use palpilot.envs.parallel_env()")
        return self

    def _in_teams(self, lineup: Lineup, teams: int) -> Lineup:
        """The learning ships dealt among teams, on a clock that no death shortens."""
        learners = self.conditions.ships
        if not isinstance(teams, int | np.integer) or not 1 <= teams <= learners:
            raise InputError(f"teams is a whole number from 1 to ships = {learners}, not {teams!r}")
        ships = [
            replace(ship, team=index % teams, timed=False, name=f"ship_{index}")
            if index < learners
            else replace(ship, team=teams + ship.team)
            for index, ship in enumerate(lineup.ships)
        ]
        return replace(lineup, ships=tuple(ships))

    def action_space(self) -> spaces.Space[Any]:
        if self._discrete:
            return spaces.Discrete(len(DISCRETE_ACTIONS))
        return spaces.Box(-1, 1, (CONTINUOUS_SIZE,), np.float32)


class EnvEpisodes(Episodes):
    made_from: tuple[EnvOptions, int, int | None]
    _painter: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return EnvOptions.episodes, self.made_from, self.__getstate__()

    def picture(self, game: int) -> NDArray[np.uint8]:
        from palpilot.web.pictures import ScenePainter

        scene = self.scene(game)
        if self._painter is None:
            ours, *others = scene.ships
            rivals = [ship.name for ship in others if ship.team != ours.team]
            names = ours.name, rivals[0] if len(set(rivals)) == 1 else "others"
            self._painter = ScenePainter(scene.wall_map, names)
        return np.array(self._painter.paint([scene]))


def observation_space(*shape: int) -> spaces.Space[Any]:
    return spaces.Box(-INPUT_LIMIT, INPUT_LIMIT, (*shape, INPUT_COUNT), np.float32)


def game_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
