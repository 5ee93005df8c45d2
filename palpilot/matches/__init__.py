"""Pilots that play and learn nothing: duels, tournaments, evaluation and explanation."""
