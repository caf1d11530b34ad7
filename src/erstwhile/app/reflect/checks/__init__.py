"""The checks of `reflect`. Importing a module registers those that it holds.

Findings of equal weight come in the order in which their checks were registered.
"""

from erstwhile.app.reflect.checks import (
    code,  # noqa: F401
    conflicts,  # noqa: F401
    duplicates,  # noqa: F401
    housekeeping,  # noqa: F401
    inferences,  # noqa: F401
    intent,  # noqa: F401
    names,  # noqa: F401
    questions,  # noqa: F401
    signals,  # noqa: F401
    sources,  # noqa: F401
    topics,  # noqa: F401
)
