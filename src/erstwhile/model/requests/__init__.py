"""The tools' arguments, and how they are validated."""
