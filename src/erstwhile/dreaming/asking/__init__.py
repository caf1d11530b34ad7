"""The parts of jobs that ask a language model. Importing a module registers its part."""

from erstwhile.dreaming.asking import captures, claims, lessons, successions, summaries  # noqa: F401
