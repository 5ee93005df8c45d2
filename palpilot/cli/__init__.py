"""The `palpilot` command."""
