"""The dashboard: its pages, templates and scripts."""
