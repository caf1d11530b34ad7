"""Checks that find what may need tending, and the verdicts that answer their findings."""
