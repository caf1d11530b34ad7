"""Importing a module registers its checks."""

from erstwhile.app.reflect.checks import (
    conflicts,  # noqa: F401
    duplicates,  # noqa: F401
    housekeeping,  # noqa: F401
    intent,  # noqa: F401
    topics,  # noqa: F401
)
