"""Reads a repository, and checks what was said against it."""
