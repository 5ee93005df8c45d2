"""The Xpilot game as a task."""
