"""The game for reinforcement learning. Importing this registers `palpilot/Duel-v0` with Gymnasium.

docs/guides/environments.md describes the observations, the actions and the options.
"""

from typing import TYPE_CHECKING, Any

try:
    import gymnasium
except ModuleNotFoundError:
    raise ModuleNotFoundError("palpilot.envs needs: pip install 'palpilot[envs]'") from None

from arena.pilots.net.layout import Input

if TYPE_CHECKING:
    from palpilot.envs.parallel import ShipsEnv

__all__ = ["Input", "parallel_env"]

gymnasium.register(
    "palpilot/Duel-v0",
    entry_point="palpilot.envs.duels:DuelEnv",
    vector_entry_point="palpilot.envs.duels:DuelVectorEnv",
)


def parallel_env(**options: Any) -> "ShipsEnv":
    """A PettingZoo environment in which several ships learn at once."""
    try:
        from palpilot.envs.parallel import ShipsEnv
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}: pip install 'palpilot[envs]'") from None
    return ShipsEnv(**options)
