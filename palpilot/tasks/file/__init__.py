"""A task in a user's own file, in place of the Xpilot game."""
