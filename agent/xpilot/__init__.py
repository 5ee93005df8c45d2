"""An ordinary player on an unmodified Xpilot 4.5.5 server."""
