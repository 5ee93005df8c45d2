"""The web pages: watching a run, and playing against a pilot."""
