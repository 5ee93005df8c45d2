"""Punctuated Anytime Learning for Xpilot."""
