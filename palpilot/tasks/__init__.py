"""Tasks: the Xpilot game, or a user's file in its place."""
