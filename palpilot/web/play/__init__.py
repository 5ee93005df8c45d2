"""`palpilot play`: a person at the keys."""
