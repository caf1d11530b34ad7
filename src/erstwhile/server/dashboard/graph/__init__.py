"""Lays out and draws the graph page."""
