"""The real game: Xpilot servers as live arenas."""
