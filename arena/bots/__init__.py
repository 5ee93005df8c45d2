"""Bots written for Xpilot-AI's `libpyAI`, each in a process of its own."""
