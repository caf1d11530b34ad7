"""Finds files, has them read, and stores what they hold."""
