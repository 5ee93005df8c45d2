"""The game as reinforcement learning sees it. `palpilot.envs` fits this to the usual libraries."""
