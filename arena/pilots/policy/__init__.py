"""A plain Python function as a pilot, with the observations and actions of the environments."""
