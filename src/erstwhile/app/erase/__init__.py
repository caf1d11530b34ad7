"""Removes text for good, from a space and from every copy of it."""
