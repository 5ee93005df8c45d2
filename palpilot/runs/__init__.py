"""A run: one experiment, kept in a directory.

experiment    sets what a start is given against what the directory keeps
learner       starts its learner, alone or with agents on this machine
agent         starts an agent
status        reads where it stands, and pauses its live play
export        writes its results as CSV
coevolution   takes two runs in turns
"""
