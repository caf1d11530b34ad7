"""Talks to a memory on another machine."""
