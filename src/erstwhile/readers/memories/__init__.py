"""Readers of other memory systems. Each yields `Holdings`."""
