"""Writes a space to a file, and restores one from it."""
