"""Measuring gene values, the fleet under load, and the arena beside the real game."""
