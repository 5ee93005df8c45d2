"""The learner's conversation with its agents, without sockets."""
