"""Turns text into vectors, with a local model or a service."""

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
