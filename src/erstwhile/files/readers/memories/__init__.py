"""Readers of other memory systems' exports."""
