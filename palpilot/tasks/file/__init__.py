"""A task in a user's own file, in place of the Xpilot game.

The learner and the agents import the file only to read its declarations. Its functions run in
worker processes, so that no crash or hang of theirs can take a run with it.
"""
