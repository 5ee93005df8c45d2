"""Independent jobs: where they are played, and the folders that keep their results."""
