"""The one change path: every write is planned, checked and committed here."""
