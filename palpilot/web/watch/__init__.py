"""The page of `palpilot watch`."""
