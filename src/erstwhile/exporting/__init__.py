"""A space as a file: JSON Lines that restore it whole, and its graph for other tools. See docs/export.md."""
