"""Importing a module registers its checks."""

from erstwhile.reflection.checks import fading, sources  # noqa: F401
