"""Importing a module registers its checks."""

from erstwhile.reflection.checks import fading, gaps, intent, names, signals, sources, topics  # noqa: F401

from erstwhile.reflection.checks import conflicts, duplicates, inferences  # noqa: F401
