"""Pilots against each other."""
