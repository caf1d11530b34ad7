"""The parts of jobs that ask a language model. Importing a module registers its part."""

from erstwhile.app.dream.llm import (
    captures,  # noqa: F401
    claims,  # noqa: F401
    lessons,  # noqa: F401
    successions,  # noqa: F401
    summaries,  # noqa: F401
)
