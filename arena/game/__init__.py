"""Whole games: conditions, pilots in ships, scores and batches of trials."""
