"""Xpilot's .xp maps: reading them, and the tables that kernels use."""
