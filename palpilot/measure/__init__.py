"""Measuring palpilot itself: its speed, its fleet and its likeness to the real game."""
