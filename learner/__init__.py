"""Evolution, fitness biasing, rounds and the store of a run."""
