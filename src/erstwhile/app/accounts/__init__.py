"""Users, passphrases, tokens and sessions, and their backups."""
