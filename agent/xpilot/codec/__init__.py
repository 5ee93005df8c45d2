"""Xpilot's packets, to and from bytes."""
