"""Dates, periods, succession, and the times that a text mentions."""
