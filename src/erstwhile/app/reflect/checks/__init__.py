"""The checks of `reflect`. Importing a module registers those that it holds.

Findings of equal weight come in the order in which their checks were registered.
"""

from erstwhile.app.reflect.checks import (  # noqa: F401
    conflicts,
    duplicates,
    housekeeping,
    inferences,
    intent,
    names,
    signals,
    sources,
    topics,
)
