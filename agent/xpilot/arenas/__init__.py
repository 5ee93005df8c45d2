"""Arenas on real Xpilot servers."""
