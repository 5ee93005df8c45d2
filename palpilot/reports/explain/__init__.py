"""How a pilot lives and dies: what `palpilot explain` prints, and a run's report shows."""
