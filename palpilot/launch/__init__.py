"""Starting a learner, an agent or both, and how their processes log and stop."""
